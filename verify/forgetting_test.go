package verify

import (
	"net"
	"net/http"
	"testing"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/route"
	"example.com/routegate/plans"
)

func wrote(id, ip string, age time.Duration) Owner {
	return Owner{ID: id, IP: ip, Records: 1, Legacy: 1, Writes: route.Writes{LastWrite: ago(age), LastLegacyWrite: ago(age)}}
}

func TestAnOverwrittenRecordStillCountsForItsMinute(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.list(f.start(1, current("a")).Addr())
	f.Owners = []Owner{wrote("before", f.ip(1), time.Second)}
	f.then(unknown, "1 current, 1 unknown", finding.PublisherStillWriting)
	f.Owners = nil
	f.then(unknown, "1 current, 1 unknown", finding.PublisherStillWriting)
	f.Earlier.memory.owners[0].LastWrite = ago(2 * quietTime)
	f.then(pass, "1 current, 1 replaced", finding.PublisherReplaced)
	f.then(pass, "1 current")
}

func TestALegacyWriterIsRememberedWhileItAnswers(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.LifecycleWrites = plans.OnUpgrade
	f.list(f.start(1, current("a")).Addr())
	f.Owners = []Owner{wrote("a", f.ip(1), time.Hour)}
	f.then(unknown, "1 unknown", finding.PublisherUndecided)
	f.Owners = nil
	f.then(unknown, "1 unknown", finding.PublisherUndecided)
}

func TestAnOwnerThatCannotBeAskedIsRememberedWhileConnected(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.list(f.start(1, current("a")).Addr())
	f.connect(2)
	f.FindByConnection = false
	f.Owners = []Owner{wrote("b", f.ip(2), time.Hour)}
	f.then(unknown, "1 current, 1 unknown", finding.PublisherNotDialled)
	f.Owners = nil
	f.then(unknown, "1 current, 1 unknown", finding.PublisherNotDialled)
	f.Clients = nil
	f.then(unknown, "1 current, 1 unknown", finding.PublisherNotDialled)
	f.then(pass, "1 current")
}

func TestAnOutdatedPublisherThatClosesItsPortAndStillDeletes(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.start(1, current("a"))
	old := f.start(2, outdated("b"))
	f.connect(1, 2)
	f.Clients[1].Idle = time.Second
	f.then(fail, "1 current, 1 outdated", finding.PublisherOutdated)
	old.Stop()
	f.then(unknown, "1 current, 1 unknown", finding.PublisherUnreachable)
	f.then(unknown, "1 current, 1 unknown", finding.PublisherUnreachable)
	f.Clients[1].Idle = quietTime
	f.then(pass, "1 current")
}

func TestTheDecidingRoundAsksEveryClient(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.start(1, current("a"))
	f.connect(1, 2)
	f.then(pass, "1 current")
	f.start(2, outdated("b"))
	f.then(pass, "1 current")
	f.AskEveryClient = true
	f.then(fail, "1 current, 1 outdated", finding.PublisherOutdated)
}

func TestAListedHostIsAlsoAskedAtTheProbesPort(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.list(f.startAt(net.JoinHostPort(f.ip(1), "0"), current("a")).Addr())
	f.start(1, outdated("b"))
	f.connect(1)
	f.expect(fail, "1 current, 1 outdated", finding.PublisherOutdated)
}

func TestTwoWritersBehindOneAnswerWithoutAnInstanceID(t *testing.T) {
	f := parallelFleet(t, plans.ProbeHTTP)
	f.list(f.start(1, current("a")).Addr())
	f.Owners = []Owner{wrote("a", f.ip(1), time.Second), wrote("before", f.ip(1), time.Second)}
	f.expect(unknown, "1 unknown", finding.PublisherStillWriting)
	f.Owners[1] = wrote("before", f.ip(1), 2*quietTime)
	f.expect(pass, "1 current")
}

func TestATLSProbeDoesNotOverlookAPlaintextPublisher(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.Probe.TLS = new(plans.TLS)
	f.heartbeat(current("a"), "", true)
	f.serve(1, http.NotFound)
	f.connect(1)
	f.expect(pass, "1 current")
	f.start(2, outdated("b"))
	f.connect(2)
	f.expect(unknown, "1 current, 1 unknown", finding.PublisherUnreadable)
}
