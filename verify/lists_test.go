package verify

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/route"
	"example.com/routegate/internal/simfleet"
	"example.com/routegate/plans"
)

// expectLists compares lists with a text such as "a: [s1 s2], b: unusable".
func expectLists(t *testing.T, lists Lists, want string) {
	t.Helper()
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(lists)) {
		ids := map[string]bool{}
		for _, sandbox := range lists[key].Sandboxes {
			ids[sandbox.ID] = true
		}
		if lists[key].Usable() {
			parts = append(parts, fmt.Sprint(key, ": ", slices.Sorted(maps.Keys(ids))))
		} else {
			parts = append(parts, key+": unusable")
		}
	}
	if got := strings.Join(parts, ", "); got != want {
		t.Errorf("got %q, want %q\n%+v", got, want, lists)
	}
}

func sandbox(id string) simfleet.Sandbox { return simfleet.Sandbox{ID: id, Execution: "e"} }

func TestListsAreAskedForOnlyWhenWanted(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	busy := f.start(1, newBuild("busy"))
	busy.Enter(sandbox("s1"))
	f.start(2, newBuild("empty"))
	f.start(3, newBuild("builder")).Update(func(info *simfleet.Info) { info.BuildsOnly = true })
	f.start(4, newBuild("library")).Update(func(info *simfleet.Info) { info.NoList = true })
	f.heartbeat(newBuild("unasked"), f.addr(5), true)
	f.list(f.ip(1), f.ip(2), f.ip(3), f.ip(4))
	expectLists(t, f.expect(pass, "5 current").Lists, "")

	f.WithLists, f.ChangesGate = true, true
	expectLists(t, f.expect(pass, "5 current").Lists, "busy: [s1], empty: [], library: unusable, unasked: unusable")
	if busy.ListCalls() != 1 {
		t.Errorf("%d calls for the list", busy.ListCalls())
	}
}

func TestAnHTTPProbeGivesNoList(t *testing.T) {
	f := parallelFleet(t, plans.ProbeHTTP)
	f.list(f.start(1, newBuild("a")).Addr())
	f.WithLists = true
	roster := f.expect(pass, "1 current")
	key := "@" + f.addr(1)
	expectLists(t, roster.Lists, key+": unusable")
	expectLists(t, f.verifier().Relist(t.Context(), roster, []string{key}), key+": unusable")
}

func TestRelistTakesAListOnlyFromTheSameInstance(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	stays, restarts, stops := f.start(1, newBuild("stays")), f.start(2, newBuild("restarts")), f.start(3, newBuild("stops"))
	unasked := f.start(4, newBuild("unasked"))
	f.list(f.ip(1), f.ip(2), f.ip(3), f.ip(4))
	f.WithLists = true
	roster := f.expect(pass, "4 current")

	stays.Enter(sandbox("s1"))
	restarts.Update(func(info *simfleet.Info) { info.Instance = "restarted" })
	stops.Stop()
	expectLists(t, f.verifier().Relist(t.Context(), roster, []string{"stays", "restarts", "stops", "never seen"}), "stays: [s1]")
	if unasked.ListCalls() != 1 {
		t.Errorf("%d calls for a list that was not wanted again", unasked.ListCalls())
	}
}

func TestAnInstanceAtSeveralAddressesHasAListOnlyIfEachGivesOne(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	first, second := f.start(1, newBuild("a")), f.start(2, newBuild("a"))
	first.Enter(sandbox("s1"))
	second.Enter(sandbox("s2"))
	f.list(f.ip(1), f.ip(2))
	f.WithLists = true
	roster := f.expect(pass, "1 current", finding.PublisherDuplicate)
	expectLists(t, roster.Lists, "a: [s1 s2]")

	second.Update(func(info *simfleet.Info) { info.NoList = true })
	expectLists(t, f.expect(pass, "1 current", finding.PublisherDuplicate).Lists, "a: unusable")
	second.Stop()
	expectLists(t, f.verifier().Relist(t.Context(), roster, []string{"a"}), "a: unusable")
}

func TestOnlyAStockSuccessorSpeaksForAStockOwner(t *testing.T) {
	for name, c := range map[string]struct {
		change    func(*fleet)
		state     State
		successor string
	}{
		"both are stock":            {func(*fleet) {}, Replaced, "new"},
		"the owner had a heartbeat": {func(f *fleet) { f.heartbeat(newBuild("old"), f.addr(1), false) }, Replaced, ""},
		"the successor has one":     {func(f *fleet) { f.heartbeat(newBuild("new"), f.addr(1), true) }, Replaced, ""},
		"the owner just wrote":      {func(f *fleet) { f.wroteFixed("old", f.ip(1), time.Second) }, Silent, ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := parallelFleet(t, plans.ProbeGRPC)
			f.list(f.start(1, newBuild("new")).Addr())
			f.wroteFixed("old", f.ip(1), time.Hour)
			f.WithLists = true
			c.change(f)
			roster := f.verifier().Round(t.Context(), f.Evidence)
			got := roster.Owners[route.Owner{ID: "old", IP: f.ip(1)}]
			if got.State != c.state || got.Successor != c.successor || got.Lister != "old" || got.Reports {
				t.Errorf("%+v", got)
			}
			expectLists(t, roster.Lists, "new: []")
		})
	}
}
