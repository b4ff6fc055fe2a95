package verify

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/route"
	"example.com/routegate/internal/simfleet"
	"example.com/routegate/internal/testbed"
	"example.com/routegate/lua"
	"example.com/routegate/plans"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	oldVersion, oldCommit = "0.16.1", "0ddc0de"
	newVersion, newCommit = "0.17.0", "9f3c2ab"
)

var fleets atomic.Int32

// fleet is a test's own loopback network, with a plan and evidence to fill in.
type fleet struct {
	*plans.Publishers
	Evidence
	t       testing.TB
	plan    *plans.Plan
	opts    Options
	env     map[string]string
	network string
	port    int
	dns     map[string][]string
}

func newFleet(t testing.TB, probe plans.ProbeType) *fleet {
	f := &fleet{
		t: t, port: testbed.FreePort(), dns: map[string][]string{}, env: map[string]string{},
		network: fmt.Sprintf("127.%d.%d.", 100+os.Getpid()%100, fleets.Add(1)%256),
	}
	f.plan = &plans.Plan{Scripts: lua.Builtins(), Publishers: plans.Publishers{
		MinVersion: newVersion, AtLeast: 1, Inventory: []plans.Source{}, Probe: plans.Probe{Type: probe, Port: f.port, Timeout: 30 * time.Second},
	}}
	f.plan.Records.Prefix = "sandbox:routing:"
	f.Publishers = &f.plan.Publishers
	f.Owners = map[route.Owner]route.Holdings{}
	if probe == plans.ProbeHTTP {
		f.MinVersion, f.Commits = "", []string{newCommit}
		f.Probe.Path, f.Probe.CommitField = "/health", "version"
	}
	return f
}

func parallelFleet(t *testing.T, probe plans.ProbeType) *fleet {
	t.Parallel()
	return newFleet(t, probe)
}

func eachProbe(t *testing.T, test func(t *testing.T, f *fleet)) {
	t.Parallel()
	for _, probe := range []plans.ProbeType{plans.ProbeGRPC, plans.ProbeHTTP} {
		t.Run(string(probe), func(t *testing.T) { test(t, parallelFleet(t, probe)) })
	}
}

func (f *fleet) ip(n int) string   { return fmt.Sprint(f.network, n) }
func (f *fleet) addr(n int) string { return fmt.Sprint(f.ip(n), ":", f.port) }

func newBuild(id string) simfleet.Info {
	return simfleet.Info{Instance: id, Version: newVersion, Commit: newCommit}
}

func oldBuild(id string) simfleet.Info {
	return simfleet.Info{Instance: id, Version: oldVersion, Commit: oldCommit}
}

func (f *fleet) start(n int, info simfleet.Info) *simfleet.Publisher {
	return f.startAt(f.addr(n), info)
}

func (f *fleet) startAt(addr string, info simfleet.Info) *simfleet.Publisher {
	p, err := simfleet.Start(addr, info)
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(p.Stop)
	return p
}

// serve puts a plain HTTP server on host n.
func (f *fleet) serve(n int, handler http.HandlerFunc) {
	listener, err := net.Listen("tcp", f.addr(n))
	if err != nil {
		f.t.Fatal(err)
	}
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()
	f.t.Cleanup(func() { server.Close() })
}

func (f *fleet) list(addrs ...string) {
	f.Inventory = append(f.Inventory, plans.Source{Static: addrs})
}

func (f *fleet) allowOwners() {
	f.OwnerNetworks = []netip.Prefix{netip.MustParsePrefix(f.ip(0) + "/24")}
}

func (f *fleet) owner(id, ip string, records int) {
	f.Owners[route.Owner{ID: id, IP: ip}] = route.Holdings{Records: records}
}

// wrote gives an owner one record, of which nothing is known but its age.
func (f *fleet) wrote(id, ip string, age time.Duration) {
	f.Owners[route.Owner{ID: id, IP: ip}] = route.Holdings{Records: 1, Writes: route.Writes{LastWrite: ago(age)}}
}

// wroteLegacy gives an owner one legacy record.
func (f *fleet) wroteLegacy(id, ip string, age time.Duration) {
	at := ago(age)
	f.Owners[route.Owner{ID: id, IP: ip}] = route.Holdings{Records: 1, Legacy: 1, Writes: route.Writes{LastWrite: at, LastLegacyWrite: at}}
}

// wroteFixed gives an owner one record that only a build with the fix writes.
func (f *fleet) wroteFixed(id, ip string, age time.Duration) {
	at := ago(age)
	f.Owners[route.Owner{ID: id, IP: ip}] = route.Holdings{Records: 1, Writes: route.Writes{LastWrite: at, ShowsFix: true, LastFixWrite: at}}
}

func ago(d time.Duration) time.Time { return time.Now().Add(-d) }

// openGate has the gate open since yesterday, with the plan's requirement.
func (f *fleet) openGate() { f.OpenSince, f.GateHasPlan = ago(24*time.Hour), true }

func (f *fleet) heartbeat(info simfleet.Info, addr string, live bool) {
	build := gate.Build{Version: info.Version, Commit: info.Commit}
	f.Heartbeats = append(f.Heartbeats, gate.Heartbeat{Instance: info.Instance, Addr: addr, Build: build, Live: live})
}

// waive replaces the plan's waivers.
func (f *fleet) waive(names ...string) {
	f.Waivers = nil
	for _, name := range names {
		f.Waivers = append(f.Waivers, plans.Waiver{Publisher: name, Reason: "powered off", Until: time.Now().Add(time.Hour)})
	}
}

// verifier resolves names from f.dns alone.
func (f *fleet) verifier() *Verifier {
	f.opts.Getenv = func(name string) string { return f.env[name] }
	v, err := New(f.plan, f.opts)
	if err != nil {
		f.t.Fatal(err)
	}
	v.lookupIP = func(_ context.Context, _, host string) (ips []netip.Addr, err error) {
		for _, ip := range f.dns[host] {
			ips = append(ips, netip.MustParseAddr(ip))
		}
		if ips == nil {
			err = &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
		}
		return ips, err
	}
	return v
}

// expect runs a round, and checks its verdict, how many publishers are in each
// state ("2 current, 1 unknown") and its distinct finding codes.
func (f *fleet) expect(verdict finding.Verdict, states string, codes ...finding.Code) Roster {
	f.t.Helper()
	result := f.verifier().Round(f.t.Context(), f.Evidence)
	var got []finding.Code
	for _, found := range result.Findings("") {
		got = with(got, found.Code)
		if found.Subject == "" || found.Hint == "" || found.Subject != subjectRoster && !strings.Contains(found.Message, found.Subject) {
			f.t.Errorf("the finding does not stand alone: %+v", found)
		}
	}
	if passes := finding.Judge(result.Findings("")) == pass; result.Ready() != passes {
		f.t.Errorf("Ready is %t, with the findings %+v", result.Ready(), result.Findings(""))
	}
	if passes := finding.Judge(result.GapFindings()) == pass; result.Complete != passes {
		f.t.Errorf("Complete is %t, with the gaps %+v", result.Complete, result.GapFindings())
	}
	slices.Sort(got)
	slices.Sort(codes)
	if finding.Judge(result.Findings("")) != verdict || tally(result) != states || !slices.Equal(got, codes) {
		f.t.Errorf("got %s, %q, %v; want %s, %q, %v\n%.3000s", finding.Judge(result.Findings("")), tally(result), got,
			verdict, states, codes, fmt.Sprintf("%+v", result.Findings("")))
	}
	return result
}

func tally(result Roster) string {
	counts := map[State]int{}
	for _, p := range result.Publishers {
		counts[p.State]++
	}
	var parts []string
	for _, state := range States() {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprint(counts[state], " ", state))
		}
	}
	return strings.Join(parts, ", ")
}

const (
	pass    = finding.Passed
	fail    = finding.Failed
	unknown = finding.Undecided
)
