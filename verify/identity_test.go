package verify

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/simfleet"
	"example.com/routegate/internal/testbed/certtest"
	"example.com/routegate/plans"
)

func serverTLS(ca *certtest.CA, t *testing.T, name string) *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{ca.Issue(t, name).TLS}}
}

// readInstances makes the HTTP probe read {"id": ..., "version": ...}.
func (f *fleet) readInstances() { f.Probe.InstanceField = "id" }

func answerAs(w http.ResponseWriter, info simfleet.Info) {
	fmt.Fprintf(w, `{"id": %q, "version": %q}`, info.Instance, info.Commit)
}

func TestANameAnIPAndARecordCountOnce(t *testing.T) {
	eachProbe(t, func(t *testing.T, f *fleet) {
		p := f.startAt("127.0.0.1:0", newBuild("a"))
		f.Probe.Port = p.Port()
		f.list("localhost", "LOCALHOST.")
		f.list(p.Addr(), "::ffff:127.0.0.1")
		f.owner("a", "localhost", 2)
		f.owner("a", "127.0.0.1", 3)
		if got := f.expect(pass, "1 current").Publishers[0]; got.Records != 5 || !slices.Equal(got.Sources, []string{"records", "static"}) {
			t.Errorf("%+v", got)
		}
		f.AtLeast = 2
		f.expect(fail, "1 current", finding.RosterTooFew)
	})
}

func TestBothHalvesOfLocalhostAreAsked(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.list("localhost")
	f.startAt(fmt.Sprint("127.0.0.1:", f.port), newBuild("a"))
	twin, err := simfleet.Start(fmt.Sprint("[::1]:", f.port), newBuild("a"))
	f.expect(pass, "1 current")
	if err != nil {
		t.Skip("the other half needs IPv6 on loopback: ", err)
	}
	defer twin.Stop()
	twin.Update(func(i *simfleet.Info) { *i = oldBuild("b") })
	f.expect(fail, "1 current, 1 outdated", finding.PublisherOutdated)
}

func TestEveryIPOfANameIsAsked(t *testing.T) {
	eachProbe(t, func(_ *testing.T, f *fleet) {
		f.dns["pool"] = []string{f.ip(1), f.ip(2), f.ip(3)}
		f.start(1, newBuild("a"))
		f.start(2, oldBuild("b"))
		f.list("pool")
		f.expect(fail, "1 current, 1 outdated, 1 unknown", finding.PublisherOutdated, finding.PublisherUnreachable)
	})
}

func TestTheIPsOfOneNameCountOnceWithoutInstanceIDs(t *testing.T) {
	f := parallelFleet(t, plans.ProbeHTTP)
	f.dns["node"] = []string{f.ip(1), f.ip(2)}
	f.start(1, newBuild("a"))
	f.start(2, newBuild("a"))
	f.list("node")
	f.AtLeast = 2
	f.expect(fail, "2 current", finding.RosterTooFew)
}

func TestAddressesThatAnswerAsOneInstanceCountOnce(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.start(1, newBuild("a"))
	second := f.start(2, newBuild("a"))
	f.list(f.ip(1), f.ip(2))
	f.expect(pass, "1 current", finding.PublisherDuplicate)

	f.AtLeast = 2
	f.expect(fail, "1 current", finding.PublisherDuplicate, finding.RosterTooFew)

	f.AtLeast = 1
	f.owner("behind", f.ip(2), 1)
	f.expect(unknown, "1 current, 1 unknown", finding.PublisherDuplicate, finding.PublisherAmbiguous)

	clear(f.Owners)
	second.Update(func(i *simfleet.Info) { *i = oldBuild("a") })
	f.expect(fail, "1 outdated", finding.PublisherDuplicate, finding.PublisherOutdated)
}

func TestNamesOnOneIPAreEachAsked(t *testing.T) {
	f := parallelFleet(t, plans.ProbeHTTP)
	f.dns["new"], f.dns["old"] = []string{f.ip(1)}, []string{f.ip(1)}
	f.serve(1, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.Host, "old:") {
			answerAs(w, oldBuild("b"))
		} else {
			answerAs(w, newBuild("a"))
		}
	})
	f.list("new", "old")
	f.expect(fail, "1 outdated", finding.PublisherOutdated)
	f.readInstances()
	f.expect(fail, "1 current, 1 outdated", finding.PublisherOutdated)
}

func TestALoadBalancerReplacesNobody(t *testing.T) {
	f := parallelFleet(t, plans.ProbeHTTP)
	f.readInstances()
	var turn atomic.Int32
	f.serve(1, func(w http.ResponseWriter, _ *http.Request) { answerAs(w, newBuild(fmt.Sprint(turn.Add(1)))) })
	f.list(f.ip(1))
	f.owner("behind", f.ip(1), 1)
	f.expect(unknown, "2 current, 1 unknown", finding.PublisherAmbiguous)
}

func TestTheCertificateMustNameTheListedHost(t *testing.T) {
	eachProbe(t, func(t *testing.T, f *fleet) {
		ca := certtest.NewCA(t)
		p, err := simfleet.StartTLS(f.addr(1), newBuild("a"), serverTLS(ca, t, "node-1"))
		if err != nil {
			t.Fatal(err)
		}
		defer p.Stop()
		f.Probe.TLS = &plans.TLS{CAFile: ca.CertFile}
		f.dns["node-1"], f.dns["node-2"] = []string{f.ip(1)}, []string{f.ip(1)}
		f.list("node-1")
		f.owner("a", f.ip(1), 1)
		f.expect(pass, "1 current")
		f.list("node-2")
		f.expect(unknown, "1 current, 1 unknown", finding.PublisherUnreadable)
	})
}
