package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/simfleet"
	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/stockfleet"
	"example.com/routegate/internal/testbed/stockscripts"
)

const (
	runbookWave        = 20
	runbookRecordsEach = 10
	runbookFence       = "fence:\n  users: [default]\n"
)

// runbook acts out docs/runbook.md: its commands in their order, on the plan that it shows.
type runbook struct {
	*world
	stock *stockfleet.Fleet
	dir   string
	plan  string
	// blocks are the page's YAML blocks: the plan, a waiver, the final limits and the next script.
	blocks []string
	// steps are the commands that have not been run yet.
	steps []consoleStep

	hosts           []*runbookHost
	straggler, dead *runbookHost
	watch           *running
	listen          string
}

// runbookHost is a machine's present publisher, with the sandboxes that it runs.
type runbookHost struct {
	*stockfleet.Publisher
	vms []stockfleet.VM
}

// With -v it prints every report.
func TestRunbook(t *testing.T) {
	t.Parallel()
	r := newRunbook(t)
	r.takeBaseline()
	r.startHealer()
	r.upgradeFleet()
	r.openAndRollBack()
	r.clearOrphans()
	r.nextRollout()
	r.retire()
	if len(r.steps) > 0 {
		t.Errorf("the test does not run %s", r.steps[0].command)
	}
}

func newRunbook(t *testing.T) *runbook {
	page := read(t, repository+"docs/runbook.md")
	r := &runbook{world: clustered(t, 1, redistest.Options{}), dir: t.TempDir(), steps: consoleSteps(page)}
	r.stock = stockfleet.New(t, r.server)
	r.stock.IdleConnections, r.listen = 0, nowhere()
	for i := range 3 * runbookWave {
		host := &runbookHost{}
		r.boot(host, fmt.Sprintf("127.0.%d.%d", 1+i/runbookWave, 1+i%runbookWave), stockfleet.Old)
		r.hosts = append(r.hosts, host)
	}
	r.straggler, r.dead = r.hosts[runbookWave+13], r.hosts[2*runbookWave+2]
	r.listAllBut(nil)
	r.write("catalog_redis.go", stockscripts.Newest().GoFile())

	// The long timeout is for a busy machine.
	adapt := strings.NewReplacer("port: 5008", fmt.Sprintf("port: %d, timeout: 30s", r.stock.Port), "2027-02-01", "2127-02-01")
	for _, block := range codeBlocks(page, "yaml") {
		r.blocks = append(r.blocks, adapt.Replace(block))
	}
	r.plan = strings.Replace(r.blocks[0], "FILL_IN", scriptWithFix.SHA1(), 1)
	if ancient(r.server) {
		r.edit(runbookFence, "")
	}
	return r
}

func (r *runbook) boot(host *runbookHost, ip string, release stockfleet.Release) {
	*host = runbookHost{Publisher: r.stock.Publisher(ip, release)}
	for range runbookRecordsEach {
		host.start(stockfleet.NewVM())
	}
}

func (h *runbookHost) start(vm stockfleet.VM) {
	h.Write(vm, longAgo)
	h.vms = append(h.vms, vm)
}

// upgradeHost lets a host's sandboxes end, and starts another release there.
func (r *runbook) upgradeHost(host *runbookHost, release stockfleet.Release) {
	for _, vm := range host.vms {
		stopSandbox(r.t, host.Publisher, vm)
	}
	host.Die()
	r.boot(host, host.Endpoint.IP(), release)
}

func (r *runbook) deployWave(wave int) {
	for _, host := range r.hosts[(wave-1)*runbookWave : wave*runbookWave] {
		if host != r.straggler && host != r.dead {
			r.upgradeHost(host, stockfleet.Fixed)
		}
	}
}

// write replaces a file in one step, since watch reads it.
func (r *runbook) write(name, text string) {
	path := filepath.Join(r.dir, name)
	check(r.t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(r.t, os.WriteFile(path+".new", []byte(text), 0o600))
	check(r.t, os.Rename(path+".new", path))
}

func (r *runbook) listAllBut(missing *runbookHost) {
	var hosts strings.Builder
	for _, host := range r.hosts {
		if host != missing {
			hosts.WriteString(host.Endpoint.IP() + "\n")
		}
	}
	r.write("hosts.txt", hosts.String())
}

func (r *runbook) edit(old, text string) {
	r.t.Helper()
	if !strings.Contains(r.plan, old) {
		r.t.Fatalf("the plan lacks %q:\n%s", old, r.plan)
	}
	r.plan = strings.Replace(r.plan, old, text, 1)
}

// begin starts a command on the plan as it is now.
func (r *runbook) begin(command string) *running {
	r.write("routegate.yaml", r.plan)
	local := strings.NewReplacer("127.0.0.1:9464", r.listen, "INSTANCE", r.dead.Instance, "markdown=", "markdown="+r.dir+"/", "--backup ", "--backup "+r.dir+"/")
	args := shellWords(local.Replace(command))[1:]
	args = append(args, "-f", filepath.Join(r.dir, "routegate.yaml"))
	return start(r.t, variables{"REDIS_CLUSTER_URL": r.server.Addr, "USER": "oncall"}, args...)
}

// next takes the page's next step, which must begin as given.
func (r *runbook) next(beginning string) consoleStep {
	r.t.Helper()
	if len(r.steps) == 0 || !strings.HasPrefix(r.steps[0].command, beginning) {
		r.t.Fatalf("want %q next, but the page goes on with %q", beginning, r.steps)
	}
	step := r.steps[0]
	r.steps = r.steps[1:]
	return step
}

// finish requires the lines that the page shows.
func (r *runbook) finish(step consoleStep, command *running) outcome {
	r.t.Helper()
	o := command.wait()
	r.t.Logf("$ %s\n%s", step.command, o.stdout)
	for _, line := range step.shown {
		if !showsLine(o.stdout, strings.Replace(line, ":5008", fmt.Sprint(":", r.stock.Port), 1)) {
			o.fail("the page shows %q", line)
		}
	}
	return o
}

func (r *runbook) step(beginning string) outcome {
	r.t.Helper()
	step := r.next("routegate " + beginning)
	return r.finish(step, r.begin(step.command))
}

// aside runs a command that the page only speaks of.
func (r *runbook) aside(command string) outcome { return r.begin("routegate " + command).wait() }

func (r *runbook) takeBaseline() {
	lost := r.hosts[5].vms[:2]
	for _, vm := range lost {
		check(r.t, r.client.Del(r.t.Context(), vm.Key()).Err())
	}
	r.step("validate").exits(0)
	r.step("audit").exits(1).says(lost[0].Sandbox, lost[1].Sandbox)
	r.step("pin").exits(0)
	r.step("preflight --before-deploy").exits(0)
}

func (r *runbook) startHealer() {
	step := r.next("routegate watch --heal")
	r.watch = r.begin(step.command)
	remembers := func(records int) {
		text := fmt.Sprintf("; %d records remembered", records)
		testbed.Eventually(r.t, text, func() bool { return strings.Contains(servedPage(r.listen, "/"), text) })
	}
	routes := len(r.hosts)*runbookRecordsEach - 2
	remembers(routes)

	old, destination := r.straggler.vms[0], r.hosts[0]
	r.straggler.vms = r.straggler.vms[1:]
	destination.start(old.Replacement())
	// A node's writes are seen in order, so a later one on the same node shows that the move has been seen.
	destination.start(r.newVMBeside(old))
	remembers(routes + 1)
	stopSandbox(r.t, r.straggler.Publisher, old)
	testbed.Eventually(r.t, step.shown[0], func() bool { return showsLine(r.watch.stdout.String(), step.shown[0]) })
	r.aside("explain " + old.Sandbox).exits(0)
}

// newVMBeside returns a new sandbox whose route is on the same node as that of vm.
func (r *runbook) newVMBeside(vm stockfleet.VM) stockfleet.VM {
	nodeOf := func(vm stockfleet.VM) string {
		node, err := r.cluster.Client.MasterForKey(r.t.Context(), vm.Key())
		check(r.t, err)
		return node.Options().Addr
	}
	for {
		if other := stockfleet.NewVM(); nodeOf(other) == nodeOf(vm) {
			return other
		}
	}
}

func (r *runbook) upgradeFleet() {
	step := r.next("routegate verify --only 127.0.1.0/24")
	waiting := r.begin(step.command)
	waiting.await("Waiting: 0 of 20 current")
	r.deployWave(1)
	r.finish(step, waiting).exits(0)

	r.straggler.Drain()
	r.listAllBut(r.straggler)
	r.deployWave(2)
	r.step("verify --only 127.0.2.0/24").exits(1)

	r.dead.Die()
	r.deployWave(3)
	r.upgradeHost(r.straggler, stockfleet.Fixed)
	r.step("apply").exits(3)
	r.plan += r.blocks[1]
}

func (r *runbook) openAndRollBack() {
	stopDeleting := keepDeleting(r.t, r.hosts[0].Publisher)
	r.step("apply --dry-run").exits(0).says("59 current, 1 waived")
	r.step("apply --reason").exits(0)
	ticket := read(r.t, filepath.Join(r.dir, "change-1234.md"))
	for _, evidence := range []string{"change 1234", "oncall", "powered off", scriptWithFix.SHA1(), r.hosts[59].Endpoint.Addr(), r.cluster.Nodes[5].Addr} {
		if !strings.Contains(ticket, evidence) {
			r.t.Errorf("the ticket lacks %s", evidence)
		}
	}
	r.step("rollback").exits(0)
	r.step("status").exits(0).says("1 waiver: change 1234", "going back")
	r.aside("apply").exits(1).says("going back")
	r.step("apply --after-rollback").exits(0)
	stopDeleting()
}

func (r *runbook) routesOf(vms ...stockfleet.VM) int {
	routes := 0
	for _, vm := range vms {
		exists, err := r.client.Exists(r.t.Context(), vm.Key()).Result()
		check(r.t, err)
		routes += int(exists)
	}
	return routes
}

func (r *runbook) clearOrphans() {
	leaked := r.hosts[1].vms[0]
	r.hosts[1].Leave(leaked)
	if o := r.step("prune").exits(0); r.routesOf(leaked) != 1 {
		o.fail("want nothing deleted")
	}
	if o := r.step("prune --yes").exits(0).says("--dead " + r.dead.Instance); r.routesOf(leaked) != 0 || r.routesOf(r.dead.vms...) != runbookRecordsEach {
		o.fail("want only the confirmed orphan deleted")
	}
	if o := r.step("prune --dead").exits(0); r.routesOf(r.dead.vms...) != 0 {
		o.fail("want the dead host's routes deleted")
	}
	r.listAllBut(r.dead)
	r.edit(r.blocks[1], r.blocks[2])
	r.steps[0].command += " --timeout 2m" // a failure must not take 25 hours
	r.step("preflight --wait 25h").exits(0)
}

func (r *runbook) nextRollout() {
	r.write("next/catalog_redis.go", stockscripts.Release{{Name: "deleteIfSameOwner", Source: changedScript.Source}}.GoFile())
	oldPin := regexp.MustCompile(`(?s)  - contract.*?sha1:[^\n]*\n`).FindString(r.plan)
	firstPlan := r.plan
	var endpoints []*simfleet.Publisher
	for _, host := range r.hosts {
		endpoints = append(endpoints, host.Endpoint)
	}
	load := startReplacing(r.world, endpoints[:4], scriptWithFix)

	r.edit(oldPin, oldPin+strings.Replace(r.blocks[3], "FILL_IN", changedScript.SHA1(), 1))
	if !ancient(r.server) {
		r.aside("preflight --before-deploy").exits(1).says("the fence would refuse")
	}
	r.step("apply").exits(0)

	r.edit("min_version: 0.17.0", "min_version: 0.18.0")
	r.step("preflight --before-deploy").exits(0)
	for i, p := range endpoints {
		r.runs(p, "0.18.0")
		load.switchScript(p, changedScript)
		if i == 1 {
			r.step("preflight").exits(1)
		}
	}
	r.upgradeHost(r.straggler, stockfleet.Release{Version: "0.18.0", Fixed: true, Script: changedScript.Source})
	stopDeleting := keepDeleting(r.t, r.straggler.Publisher)
	r.edit(oldPin, "")
	r.step("apply").exits(0)
	stopDeleting()
	load.stop()

	lastPlan := r.plan
	r.plan = firstPlan
	r.aside("apply").exits(1).says("--downgrade")
	r.plan = lastPlan
}

func (r *runbook) retire() {
	r.plan = strings.Replace(r.plan, runbookFence, "", 1)
	r.step("apply --downgrade").exits(0)
	r.step("status").exits(0).says("open, epoch")
	check(r.t, r.watch.process.Signal(syscall.SIGTERM))
	r.t.Log(r.watch.wait().exits(0).stdout)

	keys := shellWords(r.next("redis-cli -c DEL ").command)[3:]
	check(r.t, r.client.Del(r.t.Context(), keys...).Err())
	for _, node := range r.cluster.Primaries() {
		left, err := node.Client.Keys(r.t.Context(), gate.KeyPrefix+"*").Result()
		if err != nil || len(left) > 0 {
			r.t.Errorf("%s still has %q (%v)", node.Addr, left, err)
		}
	}
	for _, node := range r.nodes() {
		if users := node.Do("ACL", "LIST"); strings.Contains(users, "evalsha") {
			r.t.Errorf("%s is still fenced: %s", node.Addr, users)
		}
	}
}
