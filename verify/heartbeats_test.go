package verify

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/simfleet"
	"example.com/routegate/lua"
	"example.com/routegate/plans"
)

func TestALiveHeartbeatIsAnAnswer(t *testing.T) {
	f := parallelFleet(t, plans.ProbeHeartbeat)
	f.Probe.Port = 0
	f.serve(1, func(http.ResponseWriter, *http.Request) { t.Error("the heartbeat probe dialled") })
	f.allowOwners()
	f.dns["node-2"] = []string{f.ip(2)}
	f.list(f.ip(1), "node-2", "unresolved:1")
	f.heartbeat(newBuild("a"), f.addr(1), true)
	f.heartbeat(newBuild("b"), f.ip(2), true)
	f.heartbeat(newBuild("c"), "Unresolved", true)
	f.heartbeat(newBuild("d"), "", true)
	f.owner("d", f.ip(4), 1)
	f.AtLeast = 4
	f.expect(pass, "4 current")

	f.heartbeat(oldBuild("e"), f.addr(1), true)
	f.waive("e")
	f.expect(fail, "4 current, 1 outdated", finding.PublisherOutdated, finding.WaiverUnused)
}

func TestOwnersAndMembersNeedAHeartbeat(t *testing.T) {
	f := parallelFleet(t, plans.ProbeHeartbeat)
	f.heartbeat(newBuild("new"), f.addr(1), true)
	f.list(f.ip(1), f.ip(2))
	f.owner("draining", f.ip(1), 1)
	f.owner("unlisted", f.ip(3), 1)
	f.expect(unknown, "1 current, 3 unknown", finding.PublisherNoHeartbeat)
	f.waive("draining", f.ip(2), "unlisted")
	f.expect(pass, "1 current, 3 waived", finding.PublisherWaived)
}

func TestAHeartbeatAnswersForOnePublisherOnly(t *testing.T) {
	f := parallelFleet(t, plans.ProbeHeartbeat)
	f.Probe.Port = 0
	f.dns["pool"] = []string{f.ip(3), f.ip(4)}
	f.list(f.ip(1)+":1", f.ip(1)+":2", f.ip(2)+":1", f.ip(2)+":2", "pool")
	f.heartbeat(newBuild("a"), f.ip(1), true)
	f.heartbeat(newBuild("b"), f.ip(2)+":1", true)
	f.heartbeat(newBuild("c"), "pool", true)
	f.expect(unknown, "3 current, 5 unknown", finding.PublisherNoHeartbeat)
}

func TestSilentHeartbeats(t *testing.T) {
	t.Parallel()
	for _, probe := range []plans.ProbeType{plans.ProbeHeartbeat, plans.ProbeGRPC} {
		f := newFleet(t, probe)
		f.allowOwners()
		f.heartbeat(newBuild("a"), f.addr(1), true)
		f.heartbeat(newBuild("b"), f.addr(2), false)
		f.owner("b", f.ip(2), 1)
		f.expect(pass, "1 current, 1 silent", finding.PublisherSilent)

		f.AtLeast = 2
		f.expect(unknown, "1 current, 1 silent", finding.PublisherSilent, finding.RosterTooFew)

		f.AtLeast = 1
		f.heartbeat(oldBuild("c"), f.addr(1), false)
		f.heartbeat(simfleet.Info{Instance: "d", Version: "dev"}, f.addr(4), false)
		f.expect(unknown, "1 current, 2 unknown, 1 silent", finding.PublisherSilent)
		f.waive("c", f.ip(4))
		f.expect(pass, "1 current, 1 silent, 2 waived", finding.PublisherSilent, finding.PublisherWaived)
	}
}

func TestASilentHeartbeatNeverVouchesForAMember(t *testing.T) {
	f := parallelFleet(t, plans.ProbeHeartbeat)
	f.heartbeat(newBuild("a"), f.addr(1), true)
	f.heartbeat(newBuild("b"), f.addr(2), false)
	f.list(f.ip(1), f.ip(2))
	f.expect(unknown, "1 current, 1 unknown", finding.PublisherNoHeartbeat)
	f.waive("b")
	f.expect(unknown, "1 current, 1 unknown", finding.PublisherNoHeartbeat)
	f.waive(f.ip(2))
	f.expect(pass, "1 current, 1 waived", finding.PublisherWaived)
}

func TestAnOldBinaryAtASilentHeartbeatsAddressIsFound(t *testing.T) {
	eachProbe(t, func(_ *testing.T, f *fleet) {
		f.allowOwners()
		f.start(1, oldBuild("rolled-back"))
		f.heartbeat(newBuild("a"), f.addr(1), false)
		f.expect(fail, "1 outdated", finding.PublisherOutdated)
	})
}

func TestAProbeAndAHeartbeatOfOnePublisherAreBothJudged(t *testing.T) {
	eachProbe(t, func(_ *testing.T, f *fleet) {
		f.start(1, newBuild("a"))
		f.list(f.ip(1))
		f.heartbeat(newBuild("a"), f.addr(1), true)
		f.Heartbeats[0].Scripts = Requirement(f.plan).Scripts
		f.expect(pass, "1 current")
		f.Heartbeats[0].Scripts[lua.OwnerDelete] = strings.Repeat("0", 40)
		f.expect(fail, "1 outdated", finding.PublisherOutdated)
	})
}

func TestALiveHeartbeatAnswersForASilentPortButNotAGarbledOne(t *testing.T) {
	eachProbe(t, func(_ *testing.T, f *fleet) {
		f.list(f.ip(1))
		f.heartbeat(newBuild("a"), f.addr(1), true)
		f.expect(pass, "1 current")
		f.serve(1, http.NotFound)
		f.expect(unknown, "1 current, 1 unknown", finding.PublisherUnreadable)
	})
}

func TestAnOldProcessDrainingBesideTheOneThatAnswers(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.start(1, newBuild("new"))
	f.list(f.ip(1))
	f.owner("old", f.ip(1), 1)
	f.heartbeat(oldBuild("old"), f.addr(1), true)
	f.expect(fail, "1 current, 1 outdated", finding.PublisherOutdated)
}

func TestHeartbeatsDoNotInflateAtLeast(t *testing.T) {
	f := parallelFleet(t, plans.ProbeHTTP)
	f.AtLeast = 2
	f.heartbeat(newBuild("crashed"), f.addr(2), true)
	f.heartbeat(newBuild("a"), f.addr(2), true)
	f.expect(fail, "2 current", finding.RosterTooFew)

	f.start(1, newBuild("a"))
	f.list(f.ip(1))
	f.expect(fail, "3 current", finding.RosterTooFew)
}

func TestAnUnreadableHeartbeatIsUnknown(t *testing.T) {
	f := parallelFleet(t, plans.ProbeHeartbeat)
	f.heartbeat(newBuild("a"), f.addr(1), true)
	f.Heartbeats = append(f.Heartbeats, gate.Heartbeat{Instance: "b", Err: errors.New("format 2")})
	f.owner("b", f.ip(2), 1)
	f.waive("b")
	f.expect(unknown, "1 current, 1 unknown", finding.PublisherUnreadable, finding.WaiverUnused)
}
