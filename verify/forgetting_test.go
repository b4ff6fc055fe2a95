package verify

import (
	"net"
	"net/http"
	"testing"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/plans"
)

func TestAnOverwrittenRecordStillCountsForItsMinute(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.list(f.start(1, newBuild("a")).Addr())
	f.wroteLegacy("before", f.ip(1), time.Second)
	f.then(unknown, "1 current, 1 unknown", finding.PublisherStillWriting)
	clear(f.Owners)
	f.then(unknown, "1 current, 1 unknown", finding.PublisherStillWriting)
	f.idle()
	f.then(pass, "1 current")
}

func TestALegacyWriterIsRememberedWhileItAnswers(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.LifecycleWrites = plans.OnUpgrade
	f.list(f.start(1, newBuild("a")).Addr())
	f.wroteLegacy("a", f.ip(1), time.Hour)
	f.then(unknown, "1 unknown", finding.PublisherUndecided)
	clear(f.Owners)
	f.then(unknown, "1 unknown", finding.PublisherUndecided)
}

func TestAnOwnerThatCannotBeAskedIsRememberedForItsMinute(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.list(f.start(1, newBuild("a")).Addr())
	f.connect(2)
	f.FindByConnection = false
	f.wroteLegacy("b", f.ip(2), time.Hour)
	f.then(unknown, "1 current, 1 unknown", finding.PublisherNotDialled)
	clear(f.Owners)
	f.then(pass, "1 current")

	f.wroteLegacy("b", f.ip(2), time.Second)
	f.then(unknown, "1 current, 1 unknown", finding.PublisherNotDialled)
	clear(f.Owners)
	f.then(unknown, "1 current, 1 unknown", finding.PublisherNotDialled)
	f.Clients = nil
	f.idle()
	f.then(unknown, "1 current, 1 unknown", finding.PublisherNotDialled)
	f.then(pass, "1 current")
}

func TestAnOutdatedPublisherThatClosesItsPortAndStillDeletes(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.start(1, newBuild("a"))
	old := f.start(2, oldBuild("b"))
	f.connect(1, 2)
	f.Clients[1].Idle = time.Second
	f.then(fail, "1 current, 1 outdated", finding.PublisherOutdated)
	old.Stop()
	f.then(unknown, "1 current, 1 unknown", finding.PublisherUnreachable)
	f.then(unknown, "1 current, 1 unknown", finding.PublisherUnreachable)
	f.Clients[1].Idle = QuietTime
	f.then(pass, "1 current")
}

func TestTheDecidingRoundAsksEveryClient(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.start(1, newBuild("a"))
	f.connect(1, 2)
	f.then(pass, "1 current")
	f.start(2, oldBuild("b"))
	f.then(pass, "1 current")
	f.AskEveryClient = true
	f.then(fail, "1 current, 1 outdated", finding.PublisherOutdated)
}

func TestAListedHostIsAlsoAskedAtTheProbesPort(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.list(f.startAt(net.JoinHostPort(f.ip(1), "0"), newBuild("a")).Addr())
	f.start(1, oldBuild("b"))
	f.connect(1)
	f.expect(fail, "1 current, 1 outdated", finding.PublisherOutdated)
}

func TestTwoWritersBehindOneAnswerWithoutAnInstanceID(t *testing.T) {
	f := parallelFleet(t, plans.ProbeHTTP)
	f.list(f.start(1, newBuild("a")).Addr())
	f.wroteLegacy("a", f.ip(1), time.Second)
	f.wroteLegacy("before", f.ip(1), 2*time.Second)
	f.expect(unknown, "1 current, 1 unknown", finding.PublisherStillWriting)
	f.wroteLegacy("before", f.ip(1), 2*QuietTime)
	f.expect(pass, "1 current")
}

func TestATLSProbeDoesNotOverlookAPlaintextPublisher(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.Probe.TLS = new(plans.TLS)
	f.heartbeat(newBuild("a"), "", true)
	f.serve(1, http.NotFound)
	f.connect(1)
	f.expect(pass, "1 current")
	f.start(2, oldBuild("b"))
	f.connect(2)
	f.expect(unknown, "1 current, 1 unknown", finding.PublisherUnreadable)
}
