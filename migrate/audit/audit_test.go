package audit

import (
	"context"
	"strings"
	"testing"
	"time"

	"example.com/routegate/internal/route"
	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/migrate/spool"
	"example.com/routegate/verify"
	"example.com/routegate/verify/probe"
)

// moment is what Redis and the hosts a and b say of the sandbox s.
type moment struct {
	// record is "owner/execution", or "" for none.
	record string
	// a and b are the execution that each lists, "" for none, or one of the constants.
	a, b string
}

const (
	silent = "(silent)"
	ended  = "(ended)"
)

func (m moment) read() scan.Record {
	owner, execution, exists := strings.Cut(m.record, "/")
	if !exists {
		return scan.Record{Key: "r:s"}
	}
	return scan.Record{Key: "r:s", Value: m.record, Record: route.Record{Class: route.Legacy, OrchestratorID: owner, ExecutionID: execution}}
}

func (m moment) lists(hosts []string) verify.Lists {
	lists := verify.Lists{}
	for _, host := range hosts {
		list := verify.List{Addr: host + ":1"}
		switch execution := map[string]string{"a": m.a, "b": m.b}[host]; execution {
		case silent:
			continue
		case "":
		case ended:
			list.Sandboxes = []probe.Sandbox{{ID: "s", Execution: "1", Ended: true}}
		default:
			list.Sandboxes = []probe.Sandbox{{ID: "s", Execution: execution}}
		}
		lists[host] = list
	}
	return lists
}

// jobOver has two further looks. Each fetch of lists moves on to the next moment, and the last one lasts.
func jobOver(t *testing.T, moments ...moment) Job {
	job := Job{
		Records: new(spool.Spool), Prefix: "r:", Pauses: []time.Duration{0, 0},
		Roster: verify.Roster{Complete: true, Lists: moments[0].lists([]string{"a", "b"}), Owners: map[route.Owner]verify.Standing{
			{ID: "a"}: {State: verify.Current, Reports: true, Lister: "a"}, {ID: "b"}: {State: verify.Current, Reports: true, Lister: "b"},
		}},
	}
	if record := moments[0].read(); !record.Gone() {
		expect.NoError(t, job.Records.Add(shards.Node{}, []scan.Record{record}))
	}
	now := min(1, len(moments)-1)
	job.Reread = func(_ []string, visit func(*scan.Record)) shards.Faults {
		visit(new(moments[now].read()))
		return nil
	}
	job.Relist = func(hosts []string) verify.Lists {
		lists := moments[now].lists(hosts)
		now = min(now+1, len(moments)-1)
		return lists
	}
	return job
}

func TestRun(t *testing.T) {
	orphan, missing, elsewhere := moment{record: "a/1"}, moment{a: "1"}, moment{record: "a/1", b: "1"}
	for name, c := range map[string]struct {
		moments    []moment
		want       Counts
		incomplete bool
	}{
		"right":                             {moments: []moment{{record: "a/1", a: "1"}}, want: Counts{Right: 1}},
		"listed by two hosts, in a move":    {moments: []moment{{record: "b/1", a: "1", b: "1"}}, want: Counts{Right: 1}},
		"ended, with its route":             {moments: []moment{{record: "a/1", a: ended}}, want: Counts{Right: 1}},
		"ended, with no route":              {moments: []moment{{a: ended}}},
		"an orphan":                         {moments: []moment{orphan}, want: Counts{Confirmed: 1, NeverExpire: 1}},
		"missing":                           {moments: []moment{missing}, want: Counts{Missing: 1}},
		"on another host":                   {moments: []moment{elsewhere}, want: Counts{Missing: 1}},
		"of another execution":              {moments: []moment{{record: "a/1", a: "2"}}, want: Counts{Missing: 1}},
		"starting":                          {moments: []moment{missing, {record: "a/1", a: "1"}}},
		"starting slowly":                   {moments: []moment{missing, missing, missing, {record: "a/1", a: "1"}}},
		"started and stopped":               {moments: []moment{missing, {}}},
		"ending":                            {moments: []moment{missing, {a: ended}}},
		"restarting":                        {moments: []moment{missing, {a: "2"}}},
		"stopping":                          {moments: []moment{orphan, {}}},
		"stopping slowly":                   {moments: []moment{orphan, orphan, orphan, {}}},
		"listed again at the last look":     {moments: []moment{orphan, orphan, {record: "a/1", a: "1"}}},
		"resumed on another host":           {moments: []moment{orphan, {record: "b/2", b: "2"}}},
		"moving":                            {moments: []moment{elsewhere, {record: "b/1", b: "1"}}},
		"moving back":                       {moments: []moment{elsewhere, {record: "a/1", a: "1", b: "1"}}},
		"an orphan whose host goes silent":  {moments: []moment{orphan, {record: "a/1", a: silent}}, want: Counts{NotKnown: 1}, incomplete: true},
		"missing, and its host goes silent": {moments: []moment{missing, {a: silent}}, incomplete: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := Run(t.Context(), jobOver(t, c.moments...))
			expect.Equal(t, "counts", r.Counts, c.want)
			expect.Equal(t, "routes", len(r.Routes), c.want.Missing+c.want.Confirmed)
			expect.Equal(t, "complete", r.Complete, !c.incomplete)
		})
	}
}

func TestAnOwnerThatStopsAnsweringIsNamed(t *testing.T) {
	r := Run(t.Context(), jobOver(t, moment{record: "a/1"}, moment{record: "a/1", a: silent}))
	expect.Equal(t, "owners whose records are kept", len(r.Kept("warn", "", func(route.Owner) bool { return true })), 1)
}

func TestAnOrphanWhoseExpiryMovesIsStillFound(t *testing.T) {
	orphan := moment{record: "a/1"}
	job := jobOver(t, orphan)
	job.Reread = func(_ []string, visit func(*scan.Record)) shards.Faults {
		record := orphan.read()
		record.Expires = time.Now().Add(time.Hour)
		visit(&record)
		return nil
	}
	expect.Equal(t, "orphans", Run(t.Context(), job).Confirmed, 1)
}

func TestRunUnderAShortenedPrefixFindsNoOrphan(t *testing.T) {
	job := jobOver(t, moment{record: "a/1", a: "1"})
	job.Prefix = "r"
	job.Reread = func([]string, func(*scan.Record)) shards.Faults { return nil }
	expect.Equal(t, "counts", Run(t.Context(), job).Counts, Counts{Missing: 1, Unchecked: 1})
}

func TestRunWithoutItsFurtherLooksIsNotSound(t *testing.T) {
	job := jobOver(t, moment{record: "a/1"})
	job.Reread = func([]string, func(*scan.Record)) shards.Faults {
		return shards.Faults{{Cause: shards.Unreachable}}
	}
	if r := Run(t.Context(), job); r.Sound() || r.Confirmed > 0 {
		t.Errorf("with no answer from Redis: %+v", r)
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if r := Run(ctx, jobOver(t, moment{record: "a/1"})); r.Sound() {
		t.Errorf("when interrupted: %+v", r)
	}
}
