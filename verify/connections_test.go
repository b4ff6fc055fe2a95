package verify

import (
	"net/http"
	"net/netip"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/simfleet"
	"example.com/routegate/plans"
)

// connect gives hosts connections that have been idle for an hour.
func (f *fleet) connect(hosts ...int) {
	f.FindByConnection, f.ClientsSeen = true, true
	for _, n := range hosts {
		f.Clients = append(f.Clients, Client{IP: netip.MustParseAddr(f.ip(n)), Idle: time.Hour, NewestAge: time.Hour})
	}
}

func TestPermit(t *testing.T) {
	networks := []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")}
	for _, c := range []struct {
		from     origin
		ip       string
		networks []netip.Prefix
		want     permission
	}{
		{operator, "192.0.2.1", networks, dialWithToken},
		{textInRedis, "10.1.0.1", networks, dialWithToken},
		{textInRedis, "10.1.0.1", nil, noDial},
		{textInRedis, "127.0.0.1", nil, noDial},
		{peerOfRedis, "10.1.0.1", networks, dialWithToken},
		{peerOfRedis, "10.2.0.1", networks, noDial},
		{peerOfRedis, "10.2.0.1", nil, dialWithoutToken},
		{peerOfRedis, "::1", nil, dialWithoutToken},
		{peerOfRedis, "192.0.2.1", nil, noDial},
		{peerOfRedis, "169.254.1.1", nil, noDial},
		{peerOfRedis, "fe80::1", nil, noDial},
	} {
		if got := permit(c.from, netip.MustParseAddr(c.ip), c.networks); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestAnIdlePublisherIsFoundByItsConnections(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.start(1, newBuild("a"))
	f.list(f.addr(1))
	f.Probe.Port = 0
	builder := oldBuild("builder")
	builder.BuildsOnly = true
	f.start(2, builder)
	f.serve(3, http.NotFound)
	f.connect(1, 2, 3, 4)
	if got := f.expect(pass, "1 current").OtherClients; got != 3 {
		t.Errorf("%d other clients", got)
	}
	f.start(4, oldBuild("idle"))
	found := f.expect(fail, "1 current, 1 outdated", finding.PublisherOutdated).Publishers[1]
	if !slices.Equal(found.Sources, []string{sourceConnections}) {
		t.Errorf("%+v", found)
	}
	f.FindByConnection = false
	f.expect(pass, "1 current")
}

func TestAClientGetsTheTokenOnlyInOwnerNetworks(t *testing.T) {
	f := parallelFleet(t, plans.ProbeHTTP)
	f.Probe.Token, f.env["TOKEN"] = plans.Secret{Env: "TOKEN"}, "hunter2"
	var gotToken atomic.Bool
	f.serve(1, func(w http.ResponseWriter, r *http.Request) {
		gotToken.Store(r.Header.Get("Authorization") != "")
		_, _ = w.Write([]byte(`{"version":"` + newCommit + `"}`))
	})
	f.connect(1)
	f.then(pass, "1 current")
	f.then(pass, "1 current")
	if gotToken.Load() {
		t.Error("it was sent the token")
	}
	f.allowOwners()
	f.then(pass, "1 current")
	if !gotToken.Load() {
		t.Error("it was sent no token")
	}
}

func TestOtherClientsAreAskedAgainAfterANewConnection(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.start(1, newBuild("a"))
	f.connect(1, 2)
	f.then(pass, "1 current")
	f.start(2, oldBuild("back"))
	f.Earlier.otherClients[f.Clients[1].IP] = time.Now().Add(-askAgainFrom)
	f.then(pass, "1 current")
	// It connected before it was last asked, and opened its port after.
	f.Clients[1].NewestAge = 2 * askAgainFrom
	f.then(fail, "1 current, 1 outdated", finding.PublisherOutdated)
}

func TestAFrozenPublisherBecomesAnotherClientOnlyIfItWasCurrent(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.Probe.Timeout = time.Second
	f.start(1, newBuild("a"))
	frozen := f.start(2, newBuild("b"))
	freeze := func() { frozen.Update(func(info *simfleet.Info) { info.Hang = true }) }
	f.connect(1, 2)
	f.AskEveryClient = true
	f.then(pass, "2 current")
	freeze()
	f.then(pass, "1 current")

	frozen.Update(func(info *simfleet.Info) { *info = oldBuild("c") })
	f.then(fail, "1 current, 1 outdated", finding.PublisherOutdated)
	freeze()
	f.then(unknown, "1 current, 1 unknown", finding.PublisherUnreachable)
	frozen.Stop()
	f.then(pass, "1 current")
}

func TestWithoutAnInventoryConnectionsMustBeSearched(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.heartbeat(newBuild("a"), "", true)
	f.expect(pass, "1 current")
	f.Inventory = nil
	f.expect(unknown, "1 current", finding.InventoryNone)
	f.connect()
	f.expect(pass, "1 current")
	f.ClientsSeen = false
	f.expect(unknown, "1 current", finding.InventoryNone)
}

func TestRefusedDeletes(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	p := f.start(1, oldBuild("a"))
	f.Refusals = []Refusal{{IP: netip.MustParseAddr(f.ip(1)), Count: 3, At: time.Now().Add(-30 * time.Second)}}
	f.expect(fail, "1 outdated", finding.PublisherOutdated, finding.PublisherRefused)

	p.Update(func(info *simfleet.Info) { info.Version, info.Started = newVersion, time.Now() })
	f.expect(pass, "1 current", finding.PublisherRefused)
	p.Update(func(info *simfleet.Info) { info.Started = time.Now().Add(-time.Hour) })
	f.expect(fail, "1 current", finding.PublisherRefused)
	p.Stop()
	f.expect(unknown, "", finding.RosterEmpty, finding.PublisherRefused)
}

func TestAWaiverNeverStandsInForAsking(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.start(1, newBuild("a"))
	f.list(f.ip(1))
	old := f.start(2, oldBuild("b"))
	f.owner("b", f.ip(2), 1)
	f.waive("b")
	f.expect(unknown, "1 current, 1 unknown", finding.PublisherNotDialled, finding.WaiverUnused)
	f.waive(f.ip(2))
	f.expect(fail, "1 current, 1 outdated", finding.PublisherOutdated, finding.WaiverUnused)
	old.Stop()
	f.connect(2, 1)
	f.expect(pass, "1 current, 1 waived", finding.PublisherWaived)
	f.Clients[0].Idle = time.Second
	f.list(f.ip(2))
	f.expect(unknown, "1 current, 1 unknown", finding.PublisherStillWriting)

	f.Clients = f.Clients[1:]
	f.waive("b")
	f.expect(unknown, "1 current, 1 unknown", finding.PublisherUnreachable)
}

func TestTheAPIsPrefixNeverPasses(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.list(f.start(1, newBuild("a")).Addr())
	for _, prefix := range []string{"sandbox:catalog:", "sandbox:catalog:i", "sandbox:catalog", "sandbox:"} {
		f.plan.Records.Prefix = prefix
		f.expect(unknown, "1 current", finding.RosterWrongPrefix)
	}
}

func TestATrailingDotReachesTheResolver(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.start(1, newBuild("in the search domain"))
	f.start(2, oldBuild("meant"))
	f.dns["node"], f.dns["node."] = []string{f.ip(1)}, []string{f.ip(2)}
	f.list("node.")
	f.expect(fail, "1 outdated", finding.PublisherOutdated)
}

func TestAClientOfRedisThatIsNoPublisherDoesNotBlock(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.list(f.start(1, newBuild("a")).Addr())
	f.connect(2, 1)
	f.waive(f.ip(2))
	f.Clients[0].Idle = QuietTime
	f.expect(pass, "1 current", finding.WaiverUnused)
	f.waive()
	f.Clients[0].Idle = time.Second
	f.expect(pass, "1 current")
}
