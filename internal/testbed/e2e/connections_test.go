package e2e_test

import (
	"fmt"
	"slices"
	"testing"

	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/stockfleet"
)

func TestOtherClientsAreCountedAndDoNotBlock(t *testing.T) {
	t.Parallel()
	w, _ := upgraded(t)
	w.probeKeys = ", timeout: 3s"
	w.stock.Refuser(insideHost(1))
	w.stock.Mute(insideHost(2))
	w.stock.WebService(insideHost(3))
	w.stock.Builder(insideHost(4))
	// The fifth is this test.
	o := w.run("verify").exits(0).says(`"other_clients": 5`)
	expect.Equal(t, "publishers", len(o.Publishers), 1)
	w.run("apply", "--format", "text").exits(0).says("5 other Redis clients")
}

func TestOtherClientsAreNotAskedInEveryRound(t *testing.T) {
	t.Parallel()
	w, _ := upgraded(t)
	other := w.stock.WebService(insideHost(1))
	// A listed host is asked in every round, and so counts them.
	listed := w.stock.WebService(insideHost(2))
	w.fleet = nil
	w.publisherKeys = []string{fmt.Sprintf("inventory: [static: [%s]]", insideHost(2))}
	w.start("watch", "--interval", "1s")
	testbed.Eventually(t, "the first round", func() bool { return len(other.Authorizations()) > 0 })
	testbed.Eventually(t, "three rounds for each request to the other client", func() bool {
		return len(listed.Authorizations()) >= 3*len(other.Authorizations())
	})
}

func TestConnectedHostsAreAskedAtTheInventorysOnePort(t *testing.T) {
	t.Parallel()
	w, _ := upgraded(t)
	w.probe = "{type: grpc, timeout: 10s}"
	old := w.stock.Publisher(insideHost(1), stockfleet.Old)
	w.run("verify").exits(1).judges(old, "outdated", "connections")
}

func TestTheHTTPProbeSearchesConnectionsOnlyIfTold(t *testing.T) {
	t.Parallel()
	w, _ := upgraded(t)
	w.probe = fmt.Sprintf("{type: http, port: %d, commit_field: version, timeout: 10s}", w.stock.Port)
	w.publisherKeys = []string{"commits: [" + stockfleet.Fixed.Commit + "]"}
	w.stock.Publisher(insideHost(1), stockfleet.Old)
	service := w.stock.WebService(insideHost(2))
	w.run("verify").exits(0)
	expect.Equal(t, "requests", len(service.Authorizations()), 0)

	w.publisherKeys = append(w.publisherKeys, "find_by_connection: true")
	if o := w.run("verify").says(insideHost(1), `"connections"`); o.code == 0 {
		o.fail("want no pass")
	}
}

func TestOwnerNetworksLimitWhoIsAskedAndWhoGetsTheToken(t *testing.T) {
	t.Parallel()
	w, _ := upgraded(t)
	w.probeKeys += ", token_env: PROBE_TOKEN"
	w.env["PROBE_TOKEN"] = password
	inside, outside := w.stock.WebService(insideHost(1)), w.stock.WebService(outsideHost(1))
	sent := func(r *stockfleet.Requests) []string { return slices.Compact(r.Authorizations()) }

	w.run("verify").exits(0)
	expect.Equal(t, "sent inside", sent(inside), []string{""})
	expect.Equal(t, "sent outside", sent(outside), []string{""})

	before := len(outside.Authorizations())
	w.publisherKeys = []string{"owner_networks: [127.0.5.0/24]"}
	w.run("verify").exits(0)
	expect.Equal(t, "sent inside", sent(inside), []string{"", "Bearer " + password})
	expect.Equal(t, "requests outside", len(outside.Authorizations()), before)
}

func TestADeniedClientListIsSaidAndNeedsAnInventory(t *testing.T) {
	t.Parallel()
	w, _ := upgraded(t)
	w.server.Do("ACL", "SETUSER", "limited", "on", ">"+password, "~*", "+@all", "-client")
	w.redisKeys, w.env["ROUTES_PASSWORD"] = []string{"username: limited", "password_env: ROUTES_PASSWORD"}, password
	w.run("verify").exits(0, "warn redis-unseen").says("CLIENT LIST")
	w.fleet, w.publisherKeys = nil, []string{"owner_networks: [127.0.5.0/24]"}
	w.run("verify").exits(3, "unknown inventory-none", "warn redis-unseen")
}

func TestBehindNATConnectionsCountAsNotSeen(t *testing.T) {
	t.Parallel()
	w := withStockFleet(standalone(t))
	w.probeKeys, w.publisherKeys = ", timeout: 10s", []string{"owner_networks: [127.0.5.0/24]"}
	gateway := insideHost(200)
	current := w.stock.PublisherBehindNAT(insideHost(0), gateway, stockfleet.Fixed)
	current.Write(stockfleet.NewVM(), longAgo)
	idle := w.stock.PublisherBehindNAT(insideHost(1), gateway, stockfleet.Old)
	w.run("apply").exits(3, "unknown inventory-none", "warn redis-unseen").says("NAT").judges(current, "current").gate(false, 0)

	w.list(current)
	w.list(idle)
	w.run("apply").exits(1).judges(idle, "outdated")
	idle.Die()
	w.list(idle.Replace(stockfleet.Fixed))
	w.run("apply").exits(0, "warn redis-unseen").gate(true, 1)
}

func TestApplyMeetsBothProcessesOnOnePort(t *testing.T) {
	t.Parallel()
	w := standalone(t)
	current, old := w.unlisted("127.0.0.1:0", newVersion), w.unlisted("127.0.0.1:0", oldVersion)
	w.own(current, 1, 0)
	port := redistest.NewProxy(t, current.Addr(), 0)
	w.publisherKeys = []string{"inventory: [static: [" + port.Addr + "]]"}
	for _, command := range [][]string{{"apply", "--dry-run"}, {"apply"}} {
		// The old process gets only every eighth connection.
		port.Spread(append(slices.Repeat([]string{current.Addr()}, 7), old.Addr())...)
		w.run(command...).exits(1, "fail publisher-outdated").gate(false, 0)
	}
	port.Spread(current.Addr())
	w.run("apply").exits(0).gate(true, 1)
}
