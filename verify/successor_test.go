package verify

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/route"
	"example.com/routegate/internal/simfleet"
	"example.com/routegate/plans"
)

func TestAnotherAnswerDoesNotAlwaysReplaceAnOwner(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	p := f.start(1, newBuild("new"))
	f.list(f.ip(1))
	f.wrote("old", f.ip(1), 2*time.Hour)
	wrote := ago(2 * time.Hour)

	p.Update(func(info *simfleet.Info) { info.Started = wrote.Add(-3 * time.Hour) })
	f.expect(unknown, "1 current, 1 unknown", finding.PublisherAmbiguous)
	f.waive("old")
	f.expect(pass, "1 current, 1 waived", finding.PublisherWaived)
	f.waive()

	p.Update(func(info *simfleet.Info) { info.Started = wrote.Add(-clockSlack / 2) })
	f.expect(pass, "1 current, 1 replaced", finding.PublisherReplaced)

	p.Update(func(info *simfleet.Info) { info.BuildsOnly = true })
	f.expect(unknown, "1 current, 1 unknown", finding.PublisherAmbiguous)
	p.Update(func(info *simfleet.Info) { info.BuildsOnly = false })

	stopped := f.startAt(f.ip(1)+":0", newBuild("old"))
	stopped.Stop()
	f.list(stopped.Addr())
	f.expect(unknown, "1 current, 2 unknown", finding.PublisherAmbiguous, finding.PublisherUnreachable)
}

func TestASurplusWorkloadMayBeTheOwner(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.start(1, newBuild("new"))
	f.list(f.ip(1))
	f.owner("old", f.ip(1), 1)
	v := f.verifier()
	seen := v.collect(t.Context(), f.Evidence)
	seen.addresses[0].workloads = []string{"e2b/orch-old", "e2b/orch-new"}
	if got := tally(judge(v.rules, seen, time.Now())); got != "1 current, 2 unknown" {
		t.Error(got)
	}
}

func TestALoadBalancerIsAskedOftenBeforeRecordsAreOrphans(t *testing.T) {
	f := parallelFleet(t, plans.ProbeHTTP)
	f.Probe.InstanceField = "id"
	var asked atomic.Int32
	f.serve(1, func(w http.ResponseWriter, _ *http.Request) {
		id := "other"
		if asked.Add(1) == thoroughAsks {
			id = "owner"
		}
		fmt.Fprintf(w, `{"id":%q,"version":%q}`, id, newCommit)
	})
	f.list(f.ip(1))
	f.owner("owner", f.ip(1), 1)
	f.WithLists = true
	if got := tally(f.verifier().Round(t.Context(), f.Evidence)); got != "2 current" {
		t.Error(got)
	}
}

func TestASilentHeartbeatCanBeWaivedOrReplaced(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.list(f.start(1, newBuild("a")).Addr())
	f.heartbeat(newBuild("crashed"), f.addr(2), false)
	f.owner("crashed", f.ip(2), 3)
	f.waive("crashed")
	for _, found := range f.expect(pass, "1 current, 1 silent", finding.PublisherSilent, finding.WaiverUnused).Findings("") {
		if found.Code == finding.WaiverUnused && !strings.Contains(found.Message, "not dialled") {
			t.Errorf("no reason in %q", found.Message)
		}
	}
	f.allowOwners()
	f.expect(pass, "1 current, 1 waived", finding.PublisherWaived)

	f.waive()
	f.start(2, newBuild("restarted"))
	f.expect(pass, "2 current, 1 replaced", finding.PublisherReplaced)
	f.Heartbeats[0].Seen = time.Now().Add(-20 * time.Second)
	f.expect(pass, "2 current, 1 silent", finding.PublisherSilent)
}

func TestAnInstanceThatRanBesideAnOwnerHasNotReplacedIt(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.list(f.start(1, startedAt(newBuild("new"), ago(11*time.Minute))).Addr())
	f.wroteLegacy("old", f.ip(1), 10*time.Minute)
	old, successor := route.Owner{ID: "old", IP: f.ip(1)}, route.Owner{ID: "new", IP: f.ip(1)}

	f.Owners[successor] = route.Holdings{Records: 1, FirstWrite: ago(9 * time.Minute)}
	roster := f.expect(pass, "1 current, 1 replaced", finding.PublisherReplaced)
	if heir := roster.Owners[old].Successor; heir != "" {
		t.Errorf("only a slow clock explains the order, and yet the list of %q would delete routes", heir)
	}

	f.Owners[successor] = route.Holdings{Records: 1, FirstWrite: ago(10*time.Minute + 30*time.Second)}
	f.expect(unknown, "1 current, 1 unknown", finding.PublisherAmbiguous)
}
