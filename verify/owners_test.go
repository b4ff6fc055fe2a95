package verify

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/routegate/internal/finding"
	"example.com/routegate/plans"
)

func TestAnOwnerMissingFromTheInventoryIsFound(t *testing.T) {
	eachProbe(t, func(_ *testing.T, f *fleet) {
		f.start(1, newBuild("a"))
		f.start(2, oldBuild("forgotten"))
		f.list(f.ip(1))
		f.owner("forgotten", f.ip(2), 4)
		f.expect(unknown, "1 current, 1 unknown", finding.PublisherNotDialled)
		f.allowOwners()
		f.expect(fail, "1 current, 1 outdated", finding.PublisherOutdated)
	})
}

func TestAddressesFromRedisAreDialledOnlyInOwnerNetworks(t *testing.T) {
	f := parallelFleet(t, plans.ProbeHTTP)
	f.start(1, newBuild("a"))
	f.serve(2, func(http.ResponseWriter, *http.Request) { t.Error("dialled outside owner_networks") })
	f.OwnerNetworks = []netip.Prefix{netip.MustParsePrefix(f.ip(1) + "/32")}
	f.dns["both"] = []string{f.ip(1), f.ip(2)}
	f.owner("x", f.ip(2), 1)
	f.owner("y", "::ffff:"+f.ip(2), 1)
	f.owner("z", "both", 1)
	f.heartbeat(newBuild("quiet"), f.addr(2), false)
	f.expect(unknown, "1 current, 2 unknown", finding.PublisherNotDialled)
}

func TestTheIPThatWasCheckedIsTheIPThatIsDialled(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.start(1, newBuild("b"))
	f.serve(2, func(http.ResponseWriter, *http.Request) { t.Error("followed a second lookup") })
	f.allowOwners()
	f.owner("a", "moving", 1)
	v := f.verifier()
	var lookups atomic.Int32
	v.lookupIP = func(context.Context, string, string) ([]netip.Addr, error) {
		return []netip.Addr{netip.MustParseAddr(f.ip(int(lookups.Add(1))))}, nil
	}
	if got := tally(v.Round(t.Context(), f.Evidence)); got != "1 current, 1 replaced" || lookups.Load() != 1 {
		t.Errorf("%s after %d lookups", got, lookups.Load())
	}
}

func TestOwnersAreAccountedFor(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.start(1, newBuild("a"))
	f.list(f.ip(1))
	f.owner("a", f.ip(77), 1)
	f.owner("a", "", 2)
	f.owner("", f.ip(1), 4)
	if got := f.expect(pass, "1 current").Publishers[0].Records; got != 7 {
		t.Errorf("%d records", got)
	}
	f.owner("before", f.ip(1), 9)
	if got := f.expect(pass, "1 current, 1 replaced", finding.PublisherReplaced).Publishers[1]; got.Instance != "before" || got.Records != 9 {
		t.Errorf("%+v", got)
	}
}

func TestOwnersWithNoUsableAddress(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.start(1, newBuild("a"))
	f.list(f.ip(1))
	f.allowOwners()
	var ids []string
	for i, ip := range []string{"", "0.0.0.0", "::", "0x7f000001", "http://" + f.ip(1), "\x1b[2J", strings.Repeat("a ", 50_000)} {
		ids = append(ids, fmt.Sprint("id-", i))
		f.owner(ids[i], ip, 1)
	}
	for _, found := range f.expect(unknown, "1 current, 7 unknown", finding.PublisherNoAddress).Findings("") {
		if len(found.Message) > 1000 {
			t.Errorf("a message of %d bytes", len(found.Message))
		}
	}
	f.waive(ids...)
	f.expect(pass, "1 current, 7 waived", finding.PublisherWaived)
}

func TestTwoPublishersOnOneHost(t *testing.T) {
	eachProbe(t, func(_ *testing.T, f *fleet) {
		f.start(1, oldBuild("old"))
		f.list(f.startAt(f.ip(1)+":0", newBuild("new")).Addr())
		f.owner("old", f.ip(1), 1)
		f.expect(unknown, "1 current, 1 unknown", finding.PublisherNotDialled)
		f.allowOwners()
		f.expect(fail, "1 current, 1 outdated", finding.PublisherOutdated)
	})
}

func TestAnOwnerOnAHostWithSeveralPortsIsNotAssumedGone(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.Probe.Port = 0
	f.list(f.startAt(f.ip(1)+":0", newBuild("a")).Addr())
	f.owner("x", f.ip(1), 1)
	f.expect(pass, "1 current, 1 replaced", finding.PublisherReplaced)
	f.list(f.startAt(f.ip(1)+":0", newBuild("b")).Addr())
	f.expect(unknown, "2 current, 1 unknown", finding.PublisherAmbiguous)
	f.waive("x")
	f.expect(pass, "2 current, 1 waived", finding.PublisherWaived)
}

func TestAMemberWithNoPortIsUnknown(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.Probe.Port = 0
	f.list(f.ip(1))
	f.expect(unknown, "1 unknown", finding.PublisherNoAddress)
}
