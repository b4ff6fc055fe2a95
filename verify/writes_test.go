package verify

import (
	"slices"
	"testing"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/route"
	"example.com/routegate/plans"
)

func TestAnOwnerIsGoneOnlyAfterAQuietMinute(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.list(f.start(1, newBuild("a")).Addr())
	f.owner("", "", 0)
	f.wrote("before", f.ip(1), 30*time.Second)
	f.expect(unknown, "1 current, 1 unknown", finding.PublisherStillWriting)

	f.wrote("before", f.ip(1), 2*time.Minute)
	replaced := f.expect(pass, "1 current, 1 replaced", finding.PublisherReplaced).Publishers[1]
	if !slices.Equal(replaced.Owners, []route.Owner{{ID: "before", IP: f.ip(1)}}) {
		t.Errorf("%+v", replaced)
	}
	f.ScannedAt = ago(90 * time.Second)
	f.expect(unknown, "1 current, 1 unknown", finding.PublisherStillWriting)
}

func TestOneAnswerDoesNotReplaceAnOwner(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	successor := f.start(1, newBuild("a"))
	f.list(successor.Addr())
	f.owner("before", f.ip(1), 1)
	f.opts.Progress = func(int, int) { successor.Stop() }
	f.expect(unknown, "1 current, 2 unknown", finding.PublisherAmbiguous, finding.PublisherUnreachable)
}

func TestACurrentStockPublisherOwnsNoLegacyRecords(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.list(f.start(1, newBuild("a")).Addr())
	f.Owners[route.Owner{ID: "a", IP: f.ip(1)}] = route.Holdings{Records: 1, Legacy: 1}
	f.LifecycleWrites = plans.AfterGate
	f.expect(pass, "1 current")
	f.LifecycleWrites = plans.OnUpgrade
	f.expect(unknown, "1 unknown", finding.PublisherUndecided)
	f.heartbeat(newBuild("a"), f.addr(1), true)
	f.expect(pass, "1 current")
}

func TestLegacyWritesUnderAnOpenGate(t *testing.T) {
	opened := ago(time.Hour)
	early, late, now := opened.Add(5*time.Second), opened.Add(time.Minute), time.Now()
	for name, c := range map[string]struct {
		owner        string
		writes       route.Writes
		acknowledged bool
		fails        bool
	}{
		"while it was switching":  {owner: "a", writes: route.Writes{LastLegacyWrite: early, LastWrite: early}},
		"later":                   {owner: "a", writes: route.Writes{LastLegacyWrite: late, LastWrite: late}, fails: true},
		"then a lifecycle record": {owner: "a", writes: route.Writes{LastLegacyWrite: late, ShowsFix: true, LastFixWrite: now}},
		"then a placed record":    {owner: "a", writes: route.Writes{LastLegacyWrite: late, LastWrite: now}, fails: true},
		"then acknowledged":       {owner: "a", writes: route.Writes{LastLegacyWrite: late, LastWrite: late}, acknowledged: true},
		"despite acknowledging":   {owner: "a", writes: route.Writes{LastLegacyWrite: now, LastWrite: now}, acknowledged: true, fails: true},
		"no owner, now":           {writes: route.Writes{LastLegacyWrite: now}, fails: true},
		"no owner, long ago":      {writes: route.Writes{LastLegacyWrite: late}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, plans.ProbeHeartbeat)
			f.heartbeat(newBuild("a"), "", true)
			f.Heartbeats[0].Enabled = c.acknowledged
			f.Owners[route.Owner{ID: c.owner}] = route.Holdings{Writes: c.writes}
			f.OpenSince, f.ScannedAt = opened, now
			if c.fails {
				f.expect(fail, "1 current", finding.RecordsLegacyAfterOpen)
			} else {
				f.expect(pass, "1 current")
			}
		})
	}
}
