package heal

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"example.com/routegate/internal/route"
	"example.com/routegate/internal/testbed/expect"
)

const prefix = "sandbox:routing:"

// noon is when the tests begin, and tomorrow the expiry of their records.
var (
	noon     = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
	tomorrow = noon.Add(24 * time.Hour).UnixMilli()
)

func second(n int) time.Time { return noon.Add(time.Duration(n) * time.Second) }

func written(sandbox, instance, execution string) reading {
	value := fmt.Sprintf(`{"orchestrator_id":%q,"orchestrator_ip":"127.0.0.1","execution_id":%q}`, instance, execution)
	return reading{key: prefix + sandbox, value: value, expiresAt: tomorrow}
}

func absent(sandbox string) reading { return reading{key: prefix + sandbox} }

func expiring(r reading, at int64) reading {
	r.expiresAt = at
	return r
}

func TestDecide(t *testing.T) {
	gone, healed := entry{goneAt: second(1)}, entry{healedAt: second(1)}
	for name, c := range map[string]struct {
		entry         entry
		listed, ended bool
		want          step
	}{
		"gone and running":              {gone, true, false, putBack},
		"gone and stopped":              {gone, false, false, forget},
		"gone and ended":                {gone, true, true, forget},
		"gone and expired":              {entry{goneAt: second(1), reading: reading{expiresAt: second(2).UnixMilli()}}, true, false, forget},
		"gone and about to expire":      {entry{goneAt: second(1), reading: reading{expiresAt: second(3).UnixMilli()}}, true, false, putBack},
		"gone after a list that has it": {entry{goneAt: second(3)}, true, false, wait},
		"gone after a list without it":  {entry{goneAt: second(3)}, false, false, wait},
		"healed and running":            {healed, true, false, confirm},
		"healed and ended":              {healed, true, true, confirm},
		"healed and stopped":            {healed, false, false, takeBack},
		"confirmed and stopped":         {entry{healedAt: second(1), confirmed: true}, false, false, takeBack},
		"healed after a list with it":   {entry{healedAt: second(3)}, true, false, wait},
		"healed after a list without":   {entry{healedAt: second(3)}, false, false, wait},
		"healed, gone again, running":   {entry{healedAt: second(0), goneAt: second(1)}, true, false, putBack},
		"healed, gone again, stopped":   {entry{healedAt: second(0), goneAt: second(1)}, false, false, takeBack},
		"healed, gone again, ended":     {entry{healedAt: second(0), goneAt: second(1)}, true, true, forget},
		"a publisher's write, running":  {entry{}, true, false, wait},
		"a publisher's write, stopped":  {entry{}, false, false, wait},
	} {
		t.Run(name, func(t *testing.T) {
			expect.Equal(t, "the step", c.entry.decide(c.listed, c.ended, second(2)), c.want)
		})
	}
}

func TestObserve(t *testing.T) {
	onA, onB, lost := written("s", "a", "run"), written("s", "b", "run"), absent("s")
	// state is the zero value for a key that is not remembered.
	type state struct {
		owner, sender string
		gone, urgent  bool
	}
	for name, c := range map[string]struct {
		readings []reading
		want     state
	}{
		"a new record":               {[]reading{onA}, state{owner: "a"}},
		"read twice":                 {[]reading{onA, onA}, state{owner: "a"}},
		"never seen":                 {[]reading{lost}, state{}},
		"a plain delete":             {[]reading{onA, lost}, state{owner: "a", gone: true}},
		"a move":                     {[]reading{onA, onB}, state{owner: "b", sender: "a"}},
		"a late delete":              {[]reading{onA, onB, lost}, state{"b", "a", true, true}},
		"a move while it was gone":   {[]reading{onA, lost, onB, lost}, state{"b", "a", true, true}},
		"the same bytes, later":      {[]reading{onA, expiring(onA, tomorrow+1000), lost}, state{"a", "a", true, true}},
		"another execution":          {[]reading{onA, written("s", "b", "next"), lost}, state{owner: "b", gone: true}},
		"another healer's write":     {[]reading{onA, onB, lost, onB}, state{owner: "b", sender: "a"}},
		"expired":                    {[]reading{expiring(onA, noon.UnixMilli()), lost}, state{}},
		"no expiry":                  {[]reading{expiring(onA, 0), lost}, state{owner: "a", gone: true}},
		"no owner":                   {[]reading{onA, written("s", "", "run")}, state{}},
		"no execution":               {[]reading{onA, written("s", "a", "")}, state{}},
		"overwritten by other bytes": {[]reading{onA, {key: onA.key, value: "not a route"}, lost}, state{}},
		"too large":                  {[]reading{onA, {key: onA.key, value: onA.value + strings.Repeat(" ", MaxValue)}}, state{}},
	} {
		t.Run(name, func(t *testing.T) {
			rs := newRecords()
			for i, r := range c.readings {
				rs.observe(r, second(i))
			}
			var got state
			size, open := 0, map[string]map[*entry]bool{}
			if e := rs.byKey[onA.key]; e != nil {
				got, size = state{owner: e.owner.ID, gone: !e.goneAt.IsZero(), urgent: e.urgent()}, e.size()
				if e.overwrote != nil {
					got.sender = e.sender().ID
				}
				if got.gone {
					open[got.owner] = map[*entry]bool{e: true}
				}
			}
			expect.Equal(t, "the entry", got, c.want)
			expect.Equal(t, "the bytes", rs.bytes, size)
			expect.Equal(t, "the open entries", rs.open, open)
		})
	}
}

func TestSameWrite(t *testing.T) {
	exact := reading{value: "v", expiresAt: 1000}
	for name, c := range map[string]struct {
		other reading
		want  bool
	}{
		"the same":                  {exact, true},
		"other bytes":               {reading{value: "w", expiresAt: 1000}, false},
		"a millisecond later":       {reading{value: "v", expiresAt: 1001}, false},
		"no expiry":                 {reading{value: "v"}, false},
		"from a TTL on a slow node": {reading{value: "v", expiresAt: 900, slack: 100}, true},
		"from a TTL, and too early": {reading{value: "v", expiresAt: 900, slack: 99}, false},
		"from a TTL, and too late":  {reading{value: "v", expiresAt: 1001, slack: 100}, false},
	} {
		expect.Equal(t, name, exact.sameWrite(c.other), c.want)
		expect.Equal(t, name+", reversed", c.other.sameWrite(exact), c.want)
	}
}

func TestALossIsNewsOnce(t *testing.T) {
	rs := newRecords()
	rs.observe(written("s", "a", "run"), second(0))
	e := rs.observe(absent("s"), second(1))
	expect.Equal(t, "the second reading is news", rs.observe(absent("s"), second(2)) != nil, false)
	expect.Equal(t, "gone at", e.goneAt, second(1))
}

func TestRecordsPastTheLimitAreLeftOut(t *testing.T) {
	h := New(prefix, nil)
	h.records.observe(written("kept", "a", "run"), time.Now())
	h.records.bytes = MaxBytes
	h.records.observe(written("left", "a", "run"), time.Now())
	h.records.observe(written("kept", "b", "run"), time.Now())
	expect.Equal(t, "the owner", h.records.byKey[prefix+"kept"].owner, route.Owner{ID: "b", IP: "127.0.0.1"})
	s := h.Summary()
	expect.Equal(t, "remembered", s.Remembered, 1)
	expect.Equal(t, "the warning", s.Findings()[0].Message, "the records take more than 512 MiB, so new ones are not remembered and cannot be healed")
}

func TestSweepForgetsOnlyWhatHasLongBeenGone(t *testing.T) {
	rs := newRecords()
	for _, sandbox := range []string{"present", "long gone", "just gone"} {
		rs.observe(written(sandbox, "a", "run"), noon)
	}
	rs.observe(absent("long gone"), second(1))
	rs.observe(absent("just gone"), second(3))
	rs.sweep(second(2).Add(waitsFor))
	for sandbox, want := range map[string]bool{"present": true, "long gone": false, "just gone": true} {
		expect.Equal(t, sandbox+" is remembered", rs.byKey[prefix+sandbox] != nil, want)
	}
}

// BenchmarkMemory compares the heap that a stock record takes with what it counts for against MaxBytes.
func BenchmarkMemory(b *testing.B) {
	const (
		count = 100_000
		stock = `{"orchestrator_id":"%036[1]d","orchestrator_ip":"127.0.5.100","execution_id":"%036[1]d","lifecycle_id":"%036[1]d",` +
			`"sandbox_started_at":"2027-01-01T12:00:00.123456789Z","sandbox_max_length_in_hours":24}`
	)
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for b.Loop() {
		before, rs := heap(), newRecords()
		for i := range count {
			rs.observe(reading{key: fmt.Sprintf("%si%020d", prefix, i), value: fmt.Sprintf(stock, i), expiresAt: tomorrow}, noon)
		}
		used := heap() - before
		b.ReportMetric(used/float64(len(rs.byKey)), "B/record")
		b.ReportMetric(used/float64(rs.bytes), "heap/counted")
	}
}
