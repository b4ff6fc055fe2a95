package e2e_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/routegate/internal/simfleet"
	"example.com/routegate/internal/testbed/stockfleet"
)

// auditSection mirrors the public JSON, as report does.
type auditSection struct {
	Right, Missing, Unknown, Running, Hosts int
	Confirmed                               int `json:"confirmed_orphans"`
	Presumed                                int `json:"presumed_orphans"`
	Complete                                bool
	Routes                                  []struct {
		Sandbox string `json:"sandbox_id"`
		State   string
		RunsOn  string `json:"runs_on"`
	}
}

func (o outcome) audited() auditSection {
	var parsed struct{ Audit auditSection }
	check(o.t, json.Unmarshal([]byte(o.stdout), &parsed))
	return parsed.Audit
}

// routeStates has the state of each route that is wrong, by sandbox.
type routeStates map[string]string

func (a auditSection) states() routeStates {
	states := routeStates{}
	for _, found := range a.Routes {
		states[found.Sandbox] = found.State
	}
	return states
}

// findsRoutes requires an audit to name exactly these routes.
func (o outcome) findsRoutes(want routeStates) outcome {
	o.t.Helper()
	if !maps.Equal(o.audited().states(), want) {
		o.fail("want the routes %v", want)
	}
	return o
}

// auditedFleet has a listed publisher of each release, each with two sandboxes. Other hosts are found by their records.
func auditedFleet(w *world, releases ...stockfleet.Release) (*stockWorld, []*stockfleet.Publisher) {
	s := withStockFleet(w)
	s.probeKeys, s.publisherKeys = ", timeout: 10s", []string{"owner_networks: [127.0.5.0/24]"}
	s.stock.IdleConnections = 1
	var publishers []*stockfleet.Publisher
	for i, release := range releases {
		p := s.stock.Publisher(insideHost(i), release)
		s.list(p)
		startOldSandboxes(p, 2)
		publishers = append(publishers, p)
	}
	return s, publishers
}

// startOldSandboxes starts sandboxes as if it had been long ago.
func startOldSandboxes(p *stockfleet.Publisher, count int) []stockfleet.VM {
	vms := make([]stockfleet.VM, count)
	for i := range vms {
		vms[i] = stockfleet.NewVM()
		p.Write(vms[i], longAgo)
	}
	return vms
}

// leakRoute leaves the route of a sandbox whose delete failed.
func leakRoute(p *stockfleet.Publisher) stockfleet.VM {
	vm := startOldSandboxes(p, 1)[0]
	p.Leave(vm)
	return vm
}

// loseRoute moves a sandbox away from an old publisher, whose late delete then removes the new route.
func loseRoute(t testing.TB, old, to *stockfleet.Publisher) stockfleet.VM {
	first := startOldSandboxes(old, 1)[0]
	second := first.Replacement()
	check(t, to.Start(second))
	check(t, old.Stop(first))
	return second
}

// misleadRoute moves a sandbox, and loses both the write and the delete.
func misleadRoute(t testing.TB, from, to *stockfleet.Publisher) stockfleet.VM {
	vm := leakRoute(from).Replacement()
	check(t, to.Enter(vm))
	return vm
}

func TestAuditNamesEachFaultInEveryFormat(t *testing.T) {
	t.Parallel()
	w, hosts := auditedFleet(standalone(t), stockfleet.Old, stockfleet.Fixed)
	old, fixed := hosts[0], hosts[1]
	ended := startOldSandboxes(fixed, 2)
	check(t, fixed.End(ended[0], true))
	check(t, fixed.End(ended[1], false))
	w.world = w.as("read")
	healthy := w.run("audit").exits(0).findsRoutes(nil)
	if a := healthy.audited(); len(healthy.Findings) > 0 || a.Right != 5 || a.Running != 4 || a.Hosts != 2 || !a.Complete {
		healthy.fail("want five right routes, and nothing else")
	}

	lost, misled, leaked := loseRoute(t, old, fixed), misleadRoute(t, fixed, old), leakRoute(fixed)
	before := w.snapshot()
	runs := map[string]*running{}
	for _, format := range formats {
		runs[format] = w.start("audit", "--format", format)
	}
	runs["json"].wait().exits(1, "fail record-absent", "fail records-orphaned").
		findsRoutes(routeStates{lost.Sandbox: "missing", misled.Sandbox: "elsewhere", leaked.Sandbox: "confirmed"})
	runs["text"].wait().exits(1).says(lost.Sandbox, misled.Sandbox, leaked.Sandbox, old.Endpoint.Addr(), fixed.Endpoint.Addr())
	runs["markdown"].wait().exits(1).says(lost.Sandbox, misled.Sandbox, leaked.Sandbox)
	runs["junit"].wait().exits(1).says("<failure", old.Endpoint.Addr(), fixed.Endpoint.Addr(), "1 orphaned record")
	runs["prometheus"].wait().exits(1).says(`routegate_missing_routes{command="audit",plan="test"} 2`, `routegate_orphaned_records{command="audit",plan="test"} 1`)
	if changed := before.Changed(w.snapshot(), 0); changed > 0 {
		t.Errorf("the audits changed %d records", changed)
	}
}

func TestAuditNeedsAPlanAndEveryList(t *testing.T) {
	t.Parallel()
	noList := stockfleet.Fixed
	noList.NoList = true
	for name, c := range map[string]struct {
		release stockfleet.Release
		spoil   func(*stockfleet.Publisher)
		says    string
	}{
		"no such call":        {noList, func(*stockfleet.Publisher) {}, "no call for that"},
		"a closed port":       {stockfleet.Fixed, (*stockfleet.Publisher).ClosePort, "--dead"},
		"an entry with no ID": {stockfleet.Fixed, func(p *stockfleet.Publisher) { p.Endpoint.Enter(simfleet.Sandbox{Execution: "e"}) }, "no sandbox ID"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, hosts := auditedFleet(standalone(t), stockfleet.Fixed, c.release)
			leakRoute(hosts[1])
			c.spoil(hosts[1])
			if o := w.run("audit").exits(3).findsRoutes(nil).says(c.says); o.audited().Complete {
				o.fail("want an audit that is not complete")
			}
			w.run("prune", "--yes", "--backup", newBackup(t)).exits(0)
			w.holds(5)
			run(t, nil, "audit", "--redis", w.server.Addr).exits(2).says("plan")
		})
	}
}

func TestAuditIgnoresWhatChangesDuringTheRun(t *testing.T) {
	t.Parallel()
	w, hosts := auditedFleet(standalone(t).intercept(), stockfleet.Fixed, stockfleet.Fixed)
	from, to := hosts[0], hosts[1]
	vms := startOldSandboxes(from, 2)
	// The heartbeats are read between the scan and the lists.
	o := w.inMidRun([]string{"audit"}, "hgetall", func() {
		check(t, from.Start(stockfleet.NewVM()))
		check(t, from.Stop(vms[0]))
		check(t, to.Start(vms[1].Replacement()))
		check(t, from.Stop(vms[1]))
	}).exits(0).findsRoutes(nil)
	if len(o.Findings) > 0 {
		o.fail("want no finding")
	}
}

func TestAuditAndPreflightHoldOrphansToTheLimit(t *testing.T) {
	t.Parallel()
	w, hosts := auditedFleet(standalone(t), stockfleet.Fixed)
	w.run("apply").exits(0)
	leakRoute(hosts[0])
	leakRoute(hosts[0])
	const done = "The migration is done"
	neverSaysDone := func(o outcome) {
		t.Helper()
		if strings.Contains(o.stdout, done) {
			o.fail("it is not known to be done")
		}
	}
	neverSaysDone(w.run("preflight", "--format", "text").exits(0).says("routegate audit"))

	w.recordKeys = []string{"max_orphaned: 2"}
	within := []*running{w.start("audit"), w.start("preflight", "--format", "text")}
	w.recordKeys = []string{"max_orphaned: 1"}
	over := []*running{w.start("audit"), w.start("preflight")}
	within[0].wait().exits(0, "warn records-orphaned")
	neverSaysDone(within[1].wait().exits(0).says("2 orphaned"))
	for _, r := range over {
		r.wait().exits(1, "fail records-orphaned").says(`"orphaned": 2`)
	}

	w.run("prune", "--yes", "--backup", newBackup(t)).exits(0)
	w.run("preflight", "--format", "text").exits(0).says(done)
	hosts[0].Endpoint.Update(func(info *simfleet.Info) { info.NoList = true })
	neverSaysDone(w.run("preflight", "--format", "text").exits(0).says("max_orphaned leaves out"))
}

func TestAuditLimitUnderAProbeWithNoInstanceID(t *testing.T) {
	t.Parallel()
	w, hosts := auditedFleet(standalone(t), stockfleet.Fixed)
	hosts[0].Die()
	startOldSandboxes(hosts[0].Replace(stockfleet.Fixed), 1)
	w.probe = fmt.Sprintf("{type: http, port: %d, path: /health, commit_field: version, timeout: 10s}", w.stock.Port)
	w.publisherKeys = append(w.publisherKeys, "commits: ["+stockfleet.Fixed.Commit+"]")
	w.run("preflight").exits(0)
	w.recordKeys = []string{"max_orphaned: 0"}
	w.run("preflight").exits(3, "unknown records-orphaned").says("no instance ID")
	w.run("audit").exits(3).findsRoutes(nil)
	w.run("prune", "--yes", "--backup", newBackup(t)).exits(0, "warn prune-kept")
	w.holds(3)
	w.run("prune", "--yes", "--dead", hosts[0].Instance, "--reason", "crashed", "--backup", newBackup(t)).exits(0)
	w.holds(1)
}

func TestAuditListsAreFetchedByFewCommandsAndNeverShown(t *testing.T) {
	t.Parallel()
	w, hosts := auditedFleet(standalone(t), stockfleet.Fixed)
	p, backup := hosts[0], newBackup(t)
	// The reply is then larger than gRPC's default limit.
	p.Endpoint.Update(func(info *simfleet.Info) { info.ConfigBytes = 3 << 20 })
	id := startOldSandboxes(p, 1)[0].Sandbox
	var seen strings.Builder
	try := func(fetches bool, args ...string) {
		t.Helper()
		before := p.Endpoint.ListCalls()
		o := w.run(args...).exits(0)
		if fetched := p.Endpoint.ListCalls() > before; fetched != fetches {
			o.fail("%v fetched the list: %v", args, fetched)
		}
		seen.WriteString(o.stdout + o.stderr)
	}
	for _, command := range []string{"validate", "scan", "pin", "verify", "preflight", "apply", "status"} {
		try(false, command)
	}
	try(false, "list", "--format", "csv")
	before := p.Endpoint.ListCalls()
	run(t, nil, "explain", id, "--redis", w.server.Addr).exits(0)
	watch := w.start("watch", "--format", "text")
	watch.await("PASS")
	check(t, watch.process.Kill())
	if watch.wait(); p.Endpoint.ListCalls() > before {
		t.Error("watch, or explain with no plan, fetched the list")
	}

	folder, audit := t.TempDir(), []string{"audit"}
	for _, format := range formats {
		audit = append(audit, "--report", format+"="+filepath.Join(folder, format))
	}
	try(true, audit...)
	try(true, "explain", id)
	leakRoute(p)
	try(true, "list", "--orphaned", "--format", "jsonl")
	try(true, "prune", "--yes", "--backup", backup)
	w.recordKeys = []string{"max_orphaned: 0"}
	try(true, "preflight")
	try(true, "apply")

	seen.WriteString(read(t, backup))
	for _, format := range formats {
		seen.WriteString(read(t, filepath.Join(folder, format)))
	}
	w.server.Do("CONFIG", "SET", "rdbcompression", "no")
	for _, key := range w.client.Keys(t.Context(), "*").Val() {
		seen.WriteString(key + w.client.Dump(t.Context(), key).Val())
	}
	if strings.Contains(seen.String(), simfleet.Secret) {
		t.Error("a customer's secret is in an output, the backup or Redis")
	}
}

func TestAuditCountsAWaivedOwnersRecordsAsPresumedOrphans(t *testing.T) {
	t.Parallel()
	w, _ := auditedFleet(standalone(t), stockfleet.Fixed)
	lost := w.stock.Publisher(insideHost(1), stockfleet.Old)
	vm := stockfleet.NewVM()
	vm.MaxHours = 0
	lost.Write(vm, time.Hour)
	lost.Die()
	w.run("audit").exits(3, "unknown publisher-unreachable").findsRoutes(nil)
	w.waive(lost.Instance)
	w.run("audit").exits(1, "fail records-orphaned").findsRoutes(routeStates{vm.Sandbox: "presumed"}).
		says("--dead "+lost.Instance, `"orphans_without_expiry": 1`)
	w.run("list", "--orphaned", "--format", "csv").exits(0).says(vm.Sandbox)
	w.run("explain", vm.Sandbox).exits(1).says("--dead " + lost.Instance)
}

func TestAuditAndExplainFindARecordThatLeadsToAnotherHost(t *testing.T) {
	t.Parallel()
	w, hosts := auditedFleet(standalone(t), stockfleet.Fixed, stockfleet.Fixed)
	vm := startOldSandboxes(hosts[0], 1)[0]
	leadTo := func(from, to string) {
		record := strings.Replace(w.client.Get(t.Context(), vm.Key()).Val(), from, to, 1)
		check(t, w.client.Set(t.Context(), vm.Key(), record, time.Hour).Err())
	}
	leadTo(insideHost(0), insideHost(1))
	w.run("audit").exits(1, "fail record-absent").findsRoutes(routeStates{vm.Sandbox: "elsewhere"})
	w.run("explain", vm.Sandbox).exits(1, "fail record-absent")
	w.run("prune", "--yes").exits(0)

	// This may be a second address of its own host.
	leadTo(insideHost(1), insideHost(9))
	if o := w.run("audit").exits(0); o.audited().Right != 5 {
		o.fail("want five right routes")
	}
}

func TestAuditDoesNotPassOverWhatNoListSpeaksFor(t *testing.T) {
	t.Parallel()
	w, _ := auditedFleet(standalone(t), stockfleet.Fixed)
	vm := stockfleet.NewVM()
	check(t, w.client.Set(t.Context(), vm.Key(), `{"execution_id":"e"}`, time.Hour).Err())
	w.run("audit").exits(3, "unknown records-unverifiable").says("no owner")
	check(t, w.client.Del(t.Context(), vm.Key()).Err())

	down := w.stock.Publisher(insideHost(1), stockfleet.Fixed)
	w.list(down)
	down.Die()
	w.run("audit").exits(3, "unknown publisher-unreachable").says(down.Endpoint.Addr(), "waive it")
	w.waive(insideHost(1))
	w.run("audit").exits(0, "warn publisher-waived").says(down.Endpoint.Addr())
}
