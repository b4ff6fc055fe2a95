package verify

import (
	"fmt"
	"net/http"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/route"
	"example.com/routegate/internal/simfleet"
	"example.com/routegate/internal/testbed/certtest"
	"example.com/routegate/plans"
)

func TestAnOldPublisherBlocksWhateverItsStatus(t *testing.T) {
	eachProbe(t, func(t *testing.T, f *fleet) {
		f.start(1, newBuild("a"))
		old := f.start(2, oldBuild("b"))
		f.list(f.ip(1), f.ip(2))
		for status := simfleet.Healthy; status <= simfleet.NotReady+1; status++ {
			old.Update(func(i *simfleet.Info) { i.Status = status })
			f.expect(fail, "1 current, 1 outdated", finding.PublisherOutdated)
		}
		old.Update(func(i *simfleet.Info) { *i = newBuild("c") })
		if err := old.Restart(); err != nil {
			t.Fatal(err)
		}
		f.expect(pass, "2 current")
	})
}

func TestFindingsReadAsSentencesAndFold(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	draining := oldBuild("a")
	draining.Status = simfleet.Draining
	f.start(1, draining)
	f.dns["node-14"] = []string{f.ip(1)}
	f.list("node-14", f.ip(2))
	f.owner("a", f.ip(1), 3)
	f.owner("b", f.ip(2), 41)
	result := f.expect(fail, "1 outdated, 1 unknown", finding.PublisherOutdated, finding.PublisherUnreachable)

	name := fmt.Sprint("node-14:", f.port)
	var got []string
	for _, found := range result.Findings("") {
		got = append(got, found.Message, found.Group, found.Note)
	}
	want := []string{
		name + " (draining) runs 0.16.1, below 0.17.0", "publishers run 0.16.1, below 0.17.0", "draining",
		f.addr(2) + " (instance b) did not answer (connection refused), and owns 41 records", "publishers did not answer", "connection refused, 41 records",
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	publisher := Publisher{
		Addr: name, Instance: "a", Version: oldVersion, Commit: oldCommit, State: Outdated, Status: "draining",
		Sources: []string{"records", "static"}, Records: 3, Aliases: []string{f.addr(1)},
		Reports: true, probed: true, Owners: []route.Owner{{ID: "a", IP: f.ip(1)}}, IPs: []netip.Addr{netip.MustParseAddr(f.ip(1))},
	}
	shown := result.Publishers[1]
	shown.builds, shown.problem = nil, problem{}
	if !reflect.DeepEqual(shown, publisher) {
		t.Errorf("got %+v, want %+v", shown, publisher)
	}
}

func TestVersionsAndCommits(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		min, version, commit string
		commits              []string
		want                 State
	}{
		{min: "0.2.10", version: "v0.11.0", want: Current},
		{min: "0.2.10", version: "garbage", want: Unknown},
		{min: "1.10", version: "1.9.0", want: Outdated},
		{min: "0.17.0", want: Unknown},
		{min: "0.16.5", version: "v0.16.202609130627-59497eb9134", want: Unknown},
		{min: "0.17.0", version: "v0.16.202609130627-59497eb9134", want: Outdated},
		{min: "0.17.0", version: "0.2.0", commit: "9f3c2ab11", commits: []string{"9f3c2ab"}, want: Current},
		{version: "0.2.0", commits: []string{"9f3c2ab"}, want: Unknown},
	} {
		f := newFleet(t, plans.ProbeGRPC)
		f.MinVersion, f.Commits = c.min, c.commits
		f.start(1, simfleet.Info{Instance: "a", Version: c.version, Commit: c.commit})
		f.list(f.ip(1))
		switch c.want {
		case Current:
			f.expect(pass, "1 current")
		case Outdated:
			f.expect(fail, "1 outdated", finding.PublisherOutdated)
		default:
			f.expect(unknown, "1 unknown", finding.PublisherUndecided)
		}
	}
}

func TestEveryProbeErring(t *testing.T) {
	eachProbe(t, func(_ *testing.T, f *fleet) {
		f.list(f.ip(1), f.ip(2), "gone.invalid")
		f.AtLeast = 3
		f.expect(unknown, "3 unknown", finding.PublisherUnreachable, finding.RosterTooFew)
	})
}

func TestTheLastOf300NeedsAWaiver(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	for i := range 299 {
		f.list(f.startAt(f.ip(1+i%200)+":0", newBuild(fmt.Sprint(i))).Addr())
	}
	f.list(f.ip(250))
	f.expect(unknown, "299 current, 1 unknown", finding.PublisherUnreachable)

	f.waive(f.ip(250))
	v := f.verifier()
	s := v.collect(t.Context(), f.Evidence)
	until := f.Waivers[0].Until
	if r := judge(v.rules, s, until.Add(-time.Second)); tally(r) != "299 current, 1 waived" || finding.Judge(r.Findings("")) != pass || !reflect.DeepEqual(r.Waivers, f.Waivers) {
		t.Errorf("before the waiver expires: %s, %+v", tally(r), r.Findings(""))
	}
	r := judge(v.rules, s, until.Add(time.Second))
	if tally(r) != "299 current, 1 unknown" || finding.Judge(r.Findings("")) != unknown || r.Waivers != nil || r.Findings("")[1].Code != finding.WaiverExpired {
		t.Errorf("after the waiver expires: %s, %+v", tally(r), r.Findings(""))
	}
}

func TestWhatAWaiverMayName(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.start(1, newBuild("a"))
	f.dns["node-9"] = []string{f.ip(9)}
	f.list(f.ip(1), "node-9")
	f.owner("x", f.ip(9), 1)
	f.owner("y", f.ip(9), 1)
	for _, names := range [][]string{{"Node-9."}, {fmt.Sprint("node-9:", f.port)}, {f.ip(9)}, {f.addr(9)}} {
		f.waive(names...)
		f.expect(pass, "1 current, 1 waived", finding.PublisherWaived)
	}
	f.waive("x", "y")
	f.expect(unknown, "1 current, 1 unknown", finding.PublisherUnreachable)
	for _, name := range []string{"node-9:1", "node", f.ip(90)} {
		f.waive(name)
		f.expect(unknown, "1 current, 1 unknown", finding.PublisherUnreachable, finding.WaiverUnused)
	}

	// Instance IDs cover an address that is not listed, if they name all its owners.
	f.Inventory = []plans.Source{{Static: []string{f.ip(1)}}}
	f.allowOwners()
	f.waive("x")
	f.expect(unknown, "1 current, 1 unknown", finding.PublisherUnreachable)
	f.waive("x", "y")
	f.expect(pass, "1 current, 1 waived", finding.PublisherWaived)
}

func TestAWaiverNeverCoversAPublisherThatAnswers(t *testing.T) {
	eachProbe(t, func(t *testing.T, f *fleet) {
		f.start(1, oldBuild("a"))
		f.start(2, simfleet.Info{Instance: "b", Version: "garbage", Commit: "garbage"})
		f.serve(3, http.NotFound)
		f.serve(4, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
		f.serve(5, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		secured, err := simfleet.StartTLS(f.addr(6), newBuild("f"), serverTLS(certtest.NewCA(t), t, f.ip(6)))
		if err != nil {
			t.Fatal(err)
		}
		defer secured.Stop()
		var names []string
		for n := 1; n <= 6; n++ {
			f.list(f.ip(n))
			f.owner(string(rune('a'+n-1)), f.ip(n), 1)
			names = append(names, f.ip(n), string(rune('a'+n-1)))
		}
		f.waive(names...)
		result := f.expect(fail, "1 outdated, 5 unknown",
			finding.PublisherOutdated, finding.PublisherUndecided, finding.PublisherUnreadable, finding.WaiverUnused)
		if result.Waivers != nil {
			t.Errorf("used %v", result.Waivers)
		}
	})
}

func TestAHungHostIsWaivable(t *testing.T) {
	eachProbe(t, func(t *testing.T, f *fleet) {
		f.Probe.Timeout = 50 * time.Millisecond
		f.start(1, simfleet.Info{Hang: true})
		f.list(f.ip(1))
		if got := f.expect(unknown, "1 unknown", finding.PublisherUnreachable).Findings("")[0].Message; got != f.addr(1)+" did not answer (nothing came in 50ms)" {
			t.Error(got)
		}
		f.waive(f.ip(1))
		f.expect(unknown, "1 waived", finding.PublisherWaived, finding.RosterTooFew)
	})
}

func TestAnEmptyRosterIsUnknown(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.AtLeast = 3
	f.expect(unknown, "", finding.RosterEmpty)
}

func TestAtLeast(t *testing.T) {
	eachProbe(t, func(_ *testing.T, f *fleet) {
		f.start(1, newBuild("a"))
		f.start(2, newBuild("b"))
		f.list(f.ip(1), f.ip(2), f.ip(3))
		f.waive(f.ip(3))
		f.AtLeast = 2
		f.expect(pass, "2 current, 1 waived", finding.PublisherWaived)
		f.AtLeast = 3
		f.expect(fail, "2 current, 1 waived", finding.PublisherWaived, finding.RosterTooFew)
	})
}
