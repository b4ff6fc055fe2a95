package verify

import (
	"slices"
	"testing"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/route"
	"example.com/routegate/plans"
)

func ago(d time.Duration) time.Time { return time.Now().Add(-d) }

func TestAnOwnerIsGoneOnlyAfterAQuietMinute(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.list(f.start(1, current("a")).Addr())
	f.Owners = []Owner{{}, {ID: "before", IP: f.ip(1), Records: 1, Writes: route.Writes{LastWrite: ago(30 * time.Second)}}}
	f.expect(unknown, "1 current, 1 unknown", finding.PublisherStillWriting)

	f.Owners[1].LastWrite = ago(2 * time.Minute)
	replaced := f.expect(pass, "1 current, 1 replaced", finding.PublisherReplaced).Publishers[1]
	if !slices.Equal(replaced.Owners, []int{1}) {
		t.Errorf("%+v", replaced)
	}
	f.ScannedAt = ago(90 * time.Second)
	f.expect(unknown, "1 current, 1 unknown", finding.PublisherStillWriting)
}

func TestOneAnswerDoesNotReplaceAnOwner(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	successor := f.start(1, current("a"))
	f.list(successor.Addr())
	f.owner("before", f.ip(1), 1)
	f.opts.Progress = func(int, int) { successor.Stop() }
	f.expect(unknown, "1 current, 2 unknown", finding.PublisherAmbiguous, finding.PublisherUnreachable)
}

func TestACurrentStockPublisherOwnsNoLegacyRecords(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.list(f.start(1, current("a")).Addr())
	f.Owners = []Owner{{ID: "a", IP: f.ip(1), Records: 1, Legacy: 1}}
	f.LifecycleWrites = plans.AfterGate
	f.expect(pass, "1 current")
	f.LifecycleWrites = plans.OnUpgrade
	f.expect(unknown, "1 unknown", finding.PublisherUndecided)
	f.heartbeat(current("a"), f.addr(1), true)
	f.expect(pass, "1 current")
}

func TestLegacyWritesUnderAnOpenGate(t *testing.T) {
	opened := ago(time.Hour)
	early, late, now := opened.Add(5*time.Second), opened.Add(time.Minute), time.Now()
	for name, c := range map[string]struct {
		owner        Owner
		acknowledged bool
		fails        bool
	}{
		"while it was switching":  {owner: Owner{ID: "a", Writes: route.Writes{LastLegacyWrite: early, LastWrite: early}}},
		"later":                   {owner: Owner{ID: "a", Writes: route.Writes{LastLegacyWrite: late, LastWrite: late}}, fails: true},
		"then a lifecycle record": {owner: Owner{ID: "a", Writes: route.Writes{LastLegacyWrite: late, LastSwitchedWrite: now}}},
		"then a placed record":    {owner: Owner{ID: "a", Writes: route.Writes{LastLegacyWrite: late, LastWrite: now}}, fails: true},
		"then acknowledged":       {owner: Owner{ID: "a", Writes: route.Writes{LastLegacyWrite: late, LastWrite: late}}, acknowledged: true},
		"despite acknowledging":   {owner: Owner{ID: "a", Writes: route.Writes{LastLegacyWrite: now, LastWrite: now}}, acknowledged: true, fails: true},
		"no owner, now":           {owner: Owner{Writes: route.Writes{LastLegacyWrite: now}}, fails: true},
		"no owner, long ago":      {owner: Owner{Writes: route.Writes{LastLegacyWrite: late}}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, plans.ProbeHeartbeat)
			f.heartbeat(current("a"), "", true)
			f.Heartbeats[0].Enabled = c.acknowledged
			f.Owners, f.OpenSince, f.ScannedAt = []Owner{c.owner}, opened, now
			if c.fails {
				f.expect(fail, "1 current", finding.RecordsLegacyAfterOpen)
			} else {
				f.expect(pass, "1 current")
			}
		})
	}
}
