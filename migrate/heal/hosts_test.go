package heal

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/plans/connect"
	"example.com/routegate/verify"
	"example.com/routegate/verify/probe"
)

func listOf(sandboxes ...probe.Sandbox) verify.List {
	return verify.List{Addr: "127.0.0.1:5008", List: probe.List{Sandboxes: sandboxes}}
}

// healerOf follows no node, and so never writes. It has taken in the readings at noon.
func healerOf(readings ...reading) (*Healer, *host) {
	h, a := New(prefix, nil), &host{instance: "a", addr: "127.0.0.1:5008", wake: make(chan struct{}, 1)}
	h.hosts["a"], h.covered = a, true
	for _, r := range readings {
		h.records.observe(r, noon)
	}
	return h, a
}

func TestListCallsInAMinute(t *testing.T) {
	for name, c := range map[string]struct {
		readings []reading
		want     int64
	}{
		"nothing is lost":         {[]reading{written("s", "b", "run"), written("s", "a", "run")}, 3},
		"a plain loss":            {[]reading{written("s", "a", "run"), absent("s")}, 3},
		"a late delete":           {[]reading{written("s", "b", "run"), written("s", "a", "run"), absent("s")}, 60},
		"a late delete elsewhere": {[]reading{written("s", "a", "run"), written("s", "b", "run"), absent("s")}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				time.Sleep(time.Until(noon))
				h, a := healerOf(c.readings...)
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute-time.Millisecond)
				defer cancel()
				go func() {
					for ctx.Err() == nil {
						signal(a.wake)
						time.Sleep(100 * time.Millisecond)
					}
				}()
				var calls atomic.Int64
				h.keepAsking(ctx, a, func(context.Context, verify.Roster, []string) verify.Lists {
					calls.Add(1)
					return verify.Lists{"a": listOf(probe.Sandbox{ID: "s", Execution: "run"})}
				})
				expect.Equal(t, "list calls", calls.Load(), c.want)
				time.Sleep(time.Second)
			})
		})
	}
}

func TestOnlyAWholeListWithTheExecutionPutsBack(t *testing.T) {
	running := probe.Sandbox{ID: "s", Execution: "run"}
	cutShort := listOf(running)
	cutShort.Problem = "it stopped midway"
	for name, c := range map[string]struct {
		list                           verify.List
		putBacks, remembered, findings int
	}{
		"listed":            {listOf(running), 1, 1, 0},
		"another execution": {listOf(probe.Sandbox{ID: "s", Execution: "next"}), 0, 0, 0},
		"another sandbox":   {listOf(probe.Sandbox{ID: "other", Execution: "run"}), 0, 0, 0},
		"no answer":         {verify.List{}, 0, 1, 0},
		"cut short":         {cutShort, 0, 1, 1},
		"no list call":      {verify.List{Addr: "127.0.0.1:5008", List: probe.List{Unsupported: true}}, 0, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			h, a := healerOf(written("s", "a", "run"), absent("s"))
			putBacks, _ := h.weigh(a, c.list, c.list.Addr != "", second(1))
			expect.Equal(t, "put back", len(putBacks), c.putBacks)
			expect.Equal(t, "remembered", h.Summary().Remembered, c.remembered)
			expect.Equal(t, "findings", len(h.Summary().Findings()), c.findings)
		})
	}
}

func TestMissing(t *testing.T) {
	running := probe.Sandbox{ID: "s", Execution: "run"}
	for name, c := range map[string]struct {
		readings []reading
		sandbox  probe.Sandbox
		apart    time.Duration
		covered  bool
		want     int
	}{
		"never seen":                            {nil, running, askEvery, true, 1},
		"only just started":                     {nil, running, time.Second, true, 0},
		"ended":                                 {nil, probe.Sandbox{ID: "s", Execution: "run", Ended: true}, askEvery, true, 0},
		"a node is not followed":                {nil, running, askEvery, false, 0},
		"routed":                                {[]reading{written("s", "a", "run")}, running, askEvery, true, 0},
		"about to be put back":                  {[]reading{written("s", "a", "run"), absent("s")}, running, askEvery, true, 0},
		"on its way here":                       {[]reading{written("s", "b", "run")}, running, askEvery, true, 0},
		"its record is of an earlier execution": {[]reading{written("s", "a", "earlier")}, running, askEvery, true, 1},
		"only a silent host's was seen":         {[]reading{written("s", "b", "run"), absent("s")}, running, askEvery, true, 1},
	} {
		t.Run(name, func(t *testing.T) {
			h, a := healerOf(c.readings...)
			h.covered = c.covered
			h.weigh(a, listOf(c.sandbox), true, second(1))
			h.weigh(a, listOf(c.sandbox), true, second(1).Add(c.apart))
			expect.Equal(t, "missing", h.Summary().Missing, c.want)
		})
	}
}

func TestAWriteWhoseReplyWasLostIsTakenBack(t *testing.T) {
	record := written("s", "a", "run")
	for _, seen := range []string{"before the error", "after the error", "not yet"} {
		t.Run("seen "+seen, func(t *testing.T) {
			h, a := healerOf(record, absent("s"))
			e := h.records.byKey[record.key]
			e.goneAt, e.healedAt = time.Time{}, second(1)
			if seen == "before the error" {
				h.records.observe(record, second(2))
			}
			h.records.afterPutBack(e, false, io.EOF, noon, second(2))
			if seen == "after the error" {
				h.records.observe(record, second(2))
			}
			_, takeBacks := h.weigh(a, listOf(), true, second(3))
			expect.Equal(t, "taken back", takeBacks, []*entry{e})

			h.records.afterTakeBack(e, false, nil, second(3))
			expect.Equal(t, "remembered once its key is known not to hold it", h.Summary().Remembered, 0)
		})
	}
}

func TestAFailedWriteIsReportedUntilItIsNoLongerTried(t *testing.T) {
	pool := shards.Open(t.Context(), connect.Redis{Addr: redistest.Start(t).Addr})
	defer pool.Close()
	node := pool.Discover(t.Context(), shards.Primaries).Nodes[0]
	synctest.Test(t, func(t *testing.T) {
		h, _ := healerOf()
		h.tally(node, nil, nil, errors.New("OOM command not allowed"), nil)
		time.Sleep(askEvery)
		expect.Equal(t, "findings at the next try", len(h.Summary().Findings()), 1)
		time.Sleep(askEvery)
		expect.Equal(t, "findings later", len(h.Summary().Findings()), 0)
	})
}

func TestARecordOfAnotherHostIsRightOnlyWhileThatHostListsIt(t *testing.T) {
	running := listOf(probe.Sandbox{ID: "s", Execution: "run"})
	for name, c := range map[string]struct {
		listOfB verify.List
		missing int
	}{"a long move": {running, 0}, "a failover undid the move": {listOf(), 1}} {
		h, a := healerOf(written("s", "b", "run"))
		b := &host{instance: "b"}
		for turn := range 5 {
			at := noon.Add(time.Duration(turn) * askEvery)
			h.weigh(b, c.listOfB, true, at)
			h.weigh(a, running, true, at)
		}
		expect.Equal(t, name, h.Summary().Missing, c.missing)
	}
}

func TestAnOverwrittenRecordIsPutBackIfItsOwnerStillRunsTheSandbox(t *testing.T) {
	onA := written("s", "a", "run")
	h, a := healerOf(onA, written("s", "b", "run"), absent("s"))
	h.weigh(&host{instance: "b"}, listOf(), true, second(1))
	expect.Equal(t, "its host is asked at once", h.records.byKey[onA.key].urgent(), false)
	putBacks, _ := h.weigh(a, listOf(probe.Sandbox{ID: "s", Execution: "run"}), true, second(2))
	if len(putBacks) != 1 || putBacks[0].reading != onA {
		t.Errorf("put back %+v", putBacks)
	}

	h, a = healerOf(onA, expiring(onA, tomorrow+1000), absent("s"))
	h.weigh(a, listOf(), true, second(1))
	expect.Equal(t, "bytes remembered of a sandbox that was replaced on one host", h.records.bytes, 0)
}
