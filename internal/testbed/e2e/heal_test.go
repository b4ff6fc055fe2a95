package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/routegate/internal/simfleet"
	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/stockfleet"
)

// The gate is closed in all of these tests, and an outdated publisher is present.

func TestHealPutsBackALateDelete(t *testing.T) {
	t.Parallel()
	w := midDeploy(clustered(t, 0, redistest.Options{Config: []string{`rename-command ACL ""`}}))
	h := w.healer()
	for i, to := range []*stockfleet.Publisher{w.fixed, w.old} { // a move, and a replacement on the same host
		m := w.move(to, h)
		m.deleteLate()
		h.awaitRoute(m.next, m.route)
		h.await("put back the route of " + m.next.Sandbox + " to " + to.Endpoint.IP())
		h.awaitMetric("healed_routes_total", i+1)
	}
	check(t, h.process.Signal(syscall.SIGTERM))
	o := h.wait().exits(0)
	sender := fmt.Sprintf("a late delete, it likely came from %s (instance %s)", w.old.Endpoint.IP(), w.old.Instance)
	if strings.Count(o.stdout, sender) != 2 || strings.Contains(o.stdout+o.stderr, simfleet.Secret) {
		o.fail("want the sender named twice, and no secret")
	}
	w.run("status").gate(false, 0)
}

func TestHealPrintsItsLastRepairsWhenItIsStopped(t *testing.T) {
	t.Parallel()
	w := midDeploy(standalone(t))
	h := w.healer()
	m, next := w.move(w.fixed, h), w.move(w.fixed, h)
	// Every later round waits for this host.
	w.old.Freeze()
	m.deleteLate()
	h.awaitRoute(m.next, m.route)
	// A host's repairs are made in turn, so the first is over when the next one shows.
	next.deleteLate()
	h.awaitRoute(next.next, next.route)
	check(t, h.process.Signal(syscall.SIGTERM))
	h.wait().exits(0).says("put back the route of " + m.next.Sandbox)
}

func TestHealRaisesNoAlarmInAFinishedRollout(t *testing.T) {
	t.Parallel()
	stock, p := upgraded(t)
	w := &healWorld{stockWorld: stock}
	w.run("apply").exits(0)
	w.backdateGate(time.Minute)
	h, vm := w.healer(), stockfleet.NewVM()
	w.launch(p, vm, h)
	route := w.launch(p, vm.Replacement(), h)
	w.server.Do("DEL", vm.Key())
	h.awaitRoute(vm, route)
	h.awaitMetric("healed_routes_total", 1)
	h.until("a pass", func() bool {
		o, _ := h.round()
		return o.Verdict == "pass"
	})
	w.run("verify").exits(0)
}

func TestHealGoesOnWithoutThePlansNode(t *testing.T) {
	t.Parallel()
	w := midDeploy(clustered(t, 1, redistest.Options{}))
	first := stockfleet.NewVM()
	for w.cluster.PrimaryOf(first.Key()) != w.server {
		first = stockfleet.NewVM()
	}
	h := w.healer()
	w.launch(w.old, first, h)
	w.old.Leave(first)
	next := first.Replacement()
	route := w.launch(w.fixed, next, h)

	promoted := w.cluster.Failover(w.server)
	w.server.Kill()
	h.until("the record to reach the new primary", func() bool { return promoted.Do("GET", next.Key()) == route.value })
	promoted.Do("DEL", next.Key())
	h.await("put back the route of " + next.Sandbox)
	expect.Equal(t, "the route", promoted.Do("GET", next.Key()), route.value)
}

func TestHealWithAPrefixThatHasAHashTag(t *testing.T) {
	t.Parallel()
	w := midDeploy(clustered(t, 0, redistest.Options{}))
	w.publisherKeys = []string{fmt.Sprintf("probe: {type: grpc, port: %d, timeout: 10s}", w.stock.Port)}
	plan := strings.Replace(read(t, w.plan()), "sandbox:routing:", "{routes}:", 1)
	watch := start(t, nil, "watch", "--heal", "--plan", file(t, "plan.yaml", plan))
	for _, node := range w.primaries() {
		testbed.Eventually(t, "the healer to follow "+node.Addr, func() bool { return node.Info("tracking_clients") == "2" })
	}
	check(t, watch.process.Signal(syscall.SIGTERM))
	watch.wait().exits(0)
}

// atPutBack calls strike between the host's answer and the healer's write.
func (w *healWorld) atPutBack(strike func() error) {
	w.hook(redistest.Once(word("nx"), 1, func() redistest.Action {
		if err := strike(); err != nil {
			w.t.Error(err)
		}
		return redistest.Forward
	}))
}

// requireTakeBack stops a sandbox just before its route is put back.
func (w *healWorld) requireTakeBack(h *healWatch) {
	w.t.Helper()
	m := w.move(w.fixed, h)
	w.atPutBack(func() error { return w.fixed.Stop(m.next) })
	m.deleteLate()
	h.await("took back the route of " + m.next.Sandbox)
	h.awaitMetric("taken_back_routes_total", 1)
	expect.Equal(w.t, "the route", w.route(m.next), stored{})
}

func TestHealHarmsNoNewerRecord(t *testing.T) {
	t.Parallel()
	w := midDeploy(standalone(t).intercept())
	third := w.host(stockfleet.Fixed)
	h := w.healer()
	// The sandbox moves on just before the healer's write, and then just before it takes a write back.
	for _, takingBack := range []bool{false, true} {
		m, movedOn := w.move(w.fixed, h), make(chan struct{})
		before := word("nx")
		if takingBack {
			before = word("evalsha")
		}
		leave := redistest.Once(word("nx"), 1, func() redistest.Action {
			w.fixed.Leave(m.next)
			return redistest.Forward
		})
		moveOn := redistest.Once(before, 1, func() redistest.Action {
			defer close(movedOn)
			if err := third.Start(m.next.Replacement()); err != nil {
				t.Error(err)
			}
			return redistest.Forward
		})
		w.hook(func(request []byte) redistest.Action {
			leave(request)
			return moveOn(request)
		})
		m.deleteLate()
		h.until("the healer's request", func() bool { return isClosed(movedOn) })

		// A host's repairs are made in turn, so the request is over when the next one shows.
		later := w.move(w.fixed, h)
		later.deleteLate()
		h.awaitRoute(later.next, later.route)
		if got := w.route(m.next).value; !strings.Contains(got, third.Instance) {
			t.Fatalf("the newer record has become %q", got)
		}
	}
	h.awaitMetric("healed_routes_total", 3)
	h.awaitMetric("taken_back_routes_total", 0)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestHealWritesNothingIntoAFullNode(t *testing.T) {
	t.Parallel()
	w := midDeploy(standalone(t, "maxmemory-policy allkeys-lru"))
	h := w.healer()
	m := w.move(w.fixed, h)
	w.server.Do("CONFIG", "SET", "maxmemory", "1")
	h.until("the eviction", func() bool { return w.server.Do("EXISTS", m.next.Key()) == "0" })
	h.await("cannot be healed, since it has too little memory")
	w.server.Do("CONFIG", "RESETSTAT")
	asked := w.fixed.Endpoint.ListCalls()
	h.until("two more tries", func() bool { return w.fixed.Endpoint.ListCalls() >= asked+2 })
	expect.Equal(t, "SET commands", w.server.Info("cmdstat_set"), "")

	w.server.Do("CONFIG", "SET", "maxmemory", "0")
	h.awaitRoute(m.next, m.route)
}

func TestHealNeedsTheGRPCProbe(t *testing.T) {
	t.Parallel()
	w := midDeploy(standalone(t))
	w.probe = "{type: http}"
	w.publisherKeys = []string{"commits: [" + stockfleet.Fixed.Commit + "]"}
	w.run("watch", "--heal").exits(2).says("takes the grpc probe", "leave --heal out")
}

// asHealer makes the plan log in as the manual's healer, less some rules.
func (w *healWorld) asHealer(without ...string) *healWorld {
	w.world = w.as("heal", without...)
	return w
}

func TestHealTakesBackUnderTheLeastACL(t *testing.T) {
	t.Parallel()
	w := midDeploy(clustered(t, 0, redistest.Options{}).intercept()).asHealer()
	h := w.healer()
	w.requireTakeBack(h)
	h.awaitMetric("healed_routes_total", 1)
	if o, _ := h.round(); o.has("unknown redis-denied") || o.has("warn redis-unseen") {
		o.fail("want nothing denied")
	}
}

func TestHealSaysWhichCommandItLacks(t *testing.T) {
	t.Parallel()
	worlds := map[string]func(t *testing.T) *healWorld{
		"a disabled command": func(t *testing.T) *healWorld { return midDeploy(standalone(t, `rename-command DEL ""`)) },
	}
	for _, rule := range []string{"+set", "+del", "+script|load", "+evalsha", "+getrange"} {
		worlds[rule] = func(t *testing.T) *healWorld { return midDeploy(standalone(t)).asHealer(rule) }
	}
	for name, build := range worlds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := build(t)
			check(t, w.old.Start(stockfleet.NewVM()))
			h := w.healer()
			h.await("cannot be healed, since it ")
			h.awaitRemembered(0)
		})
	}
}

func TestHealWithoutPEXPIRETIME(t *testing.T) {
	t.Parallel()
	w := midDeploy(standalone(t).intercept()).asHealer("+pexpiretime")
	w.requireTakeBack(w.healer())
}

func TestTwoHealersDoNoHarm(t *testing.T) {
	t.Parallel()
	w := midDeploy(standalone(t).intercept())
	one, other := w.healer(), w.healer()
	count := func(text string) int { return strings.Count(one.stdout.String()+other.stdout.String(), text) }
	running := w.move(w.fixed, one, other)
	running.deleteLate()
	one.awaitRoute(running.next, running.route)

	stopping := w.move(w.fixed, one, other)
	w.atPutBack(func() error { return w.fixed.Stop(stopping.next) })
	stopping.deleteLate()
	one.until("the take-back", func() bool { return count("took back the route of "+stopping.next.Sandbox) > 0 })
	w.launch(w.fixed, stockfleet.NewVM(), one, other) // both have forgotten it
	expect.Equal(t, "the stopped sandbox's route", w.route(stopping.next), stored{})
	one.awaitRoute(running.next, running.route)
	expect.Equal(t, "repairs of the running sandbox", count("the route of "+running.next.Sandbox), 1)
}

func TestHealIsNotHeldUpByAHangingHost(t *testing.T) {
	t.Parallel()
	w := midDeploy(standalone(t))
	w.probeKeys = ", timeout: 2m" // longer than any wait of this test
	hanging := w.host(stockfleet.Fixed)
	h := w.healer()
	stuck, free := w.move(hanging, h), w.move(w.fixed, h)
	hanging.Freeze()
	stuck.deleteLate()
	free.deleteLate()
	h.awaitRoute(free.next, free.route)
	expect.Equal(t, "the silent host's route", w.route(stuck.next), stored{})
}

func TestHealKeepsItsRecordsThroughAReload(t *testing.T) {
	t.Parallel()
	w := midDeploy(standalone(t))
	w.publisherKeys = []string{fmt.Sprintf("probe: {type: grpc, port: %d, timeout: 10s}", w.stock.Port)}
	plan := w.plan()
	h := &healWatch{w: w, saved: filepath.Join(t.TempDir(), "report.json")}
	h.running = start(t, nil, "watch", "--heal", "--plan", plan, "--interval", "250ms", "--report", "json="+h.saved)
	h.await("Publishers  ")
	m := w.move(w.fixed, h)
	// The route is lost before the reload, and its host answers only after it.
	w.fixed.ClosePort()
	m.deleteLate()
	w.minVersion = "0.18.0"
	check(t, os.Rename(w.plan(), plan))
	h.await("the plan has changed")
	check(t, w.fixed.Endpoint.Restart())
	h.awaitRoute(m.next, m.route)
	h.await("a late delete, it likely came from " + w.old.Endpoint.IP())
}

// A host is asked only every 20 s about a loss that is no late delete. So each case is set up in turn, and all share one wait.
func TestHealAtTheSlowPace(t *testing.T) {
	t.Parallel()
	var checks []func()
	for _, begin := range []func(*testing.T) func(){
		healsAFailoverThatLostWrites, reportsAnUnseenRecord, healsByScansAlone, healsAFlush, healsAnEmptyRestart, healsAnEviction,
		writesNothingWithoutTheFlag,
	} {
		checks = append(checks, begin(t))
	}
	for _, finish := range checks {
		finish()
	}
}

// healsLoss loses the routes of a running sandbox, of one that never expires, and of one that has stopped.
func healsLoss(w *healWorld, lose func()) func() {
	running, endless, stopped := stockfleet.NewVM(), stockfleet.NewVM(), stockfleet.NewVM()
	endless.MaxHours = 0
	for _, vm := range []stockfleet.VM{running, endless, stopped} {
		w.fixed.Write(vm, time.Hour)
	}
	w.fixed.Leave(stopped)
	route, endlessValue := w.route(running), w.route(endless).value
	began, h := time.Now(), w.healer()
	h.awaitRemembered(3)
	lose()
	return func() {
		w.t.Helper()
		h.awaitRoute(running, route)
		h.awaitMetric("healed_routes_total", 2)
		h.awaitRemembered(2)
		expect.Equal(w.t, "the endless route", w.route(endless).value, endlessValue)
		expect.Equal(w.t, "its TTL", w.client.PTTL(w.t.Context(), endless.Key()).Val(), time.Duration(-1))
		expect.Equal(w.t, "the stopped sandbox's route", w.route(stopped), stored{})
		expect.Equal(w.t, "a sender is named", strings.Contains(h.stdout.String(), "likely came from"), false)
		for _, p := range w.fleet {
			if calls, took := p.ListCalls(), time.Since(began); calls > 1+int(took/(20*time.Second)) {
				w.t.Errorf("%s was asked for its list %d times in %s", p.Addr(), calls, took)
			}
		}
	}
}

func healsAFlush(t *testing.T) func() {
	w := midDeploy(standalone(t))
	return healsLoss(w, func() { w.server.Do("FLUSHALL") })
}

func healsAnEmptyRestart(t *testing.T) func() {
	w := midDeploy(standalone(t))
	return healsLoss(w, func() { w.server.Restart() })
}

func healsAnEviction(t *testing.T) func() {
	w := midDeploy(standalone(t, "maxmemory-policy allkeys-lru"))
	return healsLoss(w, func() {
		w.server.Do("CONFIG", "SET", "maxmemory", "1")
		expect.Equal(t, "keys left", w.server.Do("DBSIZE"), "0")
		w.server.Do("CONFIG", "SET", "maxmemory", "0")
	})
}

func healsAFailoverThatLostWrites(t *testing.T) func() {
	w := midDeploy(clustered(t, 1, redistest.Options{}))
	h, vm := w.healer(), stockfleet.NewVM()
	replica := w.cluster.ReplicaOf(w.cluster.PrimaryOf(vm.Key()))
	replica.Do("CONFIG", "SET", "masterauth", "wrong")
	replica.Do("CLIENT", "KILL", "TYPE", "master")
	route := w.launch(w.fixed, vm, h)
	expect.Equal(t, "keys on the replica", replica.Do("DBSIZE"), "0")
	replica.Do("CLUSTER", "FAILOVER", "TAKEOVER")
	return func() {
		h.await("put back the route of " + vm.Sandbox)
		expect.Equal(t, "the route on the new primary", replica.Do("GET", vm.Key()), route.value)
	}
}

func healsByScansAlone(t *testing.T) func() {
	w := midDeploy(standalone(t)).asHealer("+client|tracking")
	vm := stockfleet.NewVM()
	route := w.launch(w.fixed, vm)
	h := w.healer()
	h.await("healing is slower")
	h.awaitRemembered(2)
	w.server.Do("DEL", vm.Key())
	return func() { h.awaitRoute(vm, route) }
}

func reportsAnUnseenRecord(t *testing.T) func() {
	w := midDeploy(standalone(t))
	unseen := stockfleet.NewVM()
	check(t, w.fixed.Enter(unseen))
	h := w.healer()
	// It takes two lists. A late delete brings the first one forward.
	m := w.move(w.fixed, h)
	m.deleteLate()
	return func() {
		h.await("that cannot be put back, such as that of " + unseen.Sandbox)
		h.awaitMetric("missing_routes", 1)
		expect.Equal(t, "its route", w.route(unseen), stored{})
	}
}

func writesNothingWithoutTheFlag(t *testing.T) func() {
	w := midDeploy(standalone(t))
	h := w.watch("--interval", "1s")
	m := w.move(w.fixed)
	m.deleteLate()
	w.server.Do("CONFIG", "RESETSTAT")
	return func() {
		expect.Equal(t, "writes", w.server.Info("cmdstat_set")+w.server.Info("cmdstat_del")+w.server.Info("cmdstat_evalsha"), "")
		expect.Equal(t, "the route", w.route(m.next), stored{})
		expect.Equal(t, "list calls", w.fixed.Endpoint.ListCalls(), 0)
		if o, _ := h.round(); isClosed(h.done) || strings.Contains(o.stdout, `"healing"`) {
			o.fail("want a watch that runs, and has no healer")
		}
	}
}
