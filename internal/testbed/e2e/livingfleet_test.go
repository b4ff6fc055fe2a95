//go:build chaos

package e2e_test

import (
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"example.com/routegate/internal/testbed/kubetest"
	"example.com/routegate/internal/testbed/routetest"
	"example.com/routegate/internal/testbed/stockfleet"
)

const (
	livingTick = 100 * time.Millisecond
	// trafficGap is how often each host starts or stops a sandbox, on average.
	trafficGap = 10 * time.Second
	// downTime is how long a process takes to restart, and bootTime how long a pod is Pending and then again without a process.
	downTime, bootTime = 3 * time.Second, 5 * time.Second
	// stallTime outlasts a heartbeat.
	stallTime = 15 * time.Second
	// noticeTime is how long a lost host stays listed.
	noticeTime = 20 * time.Second
)

// livingFleet is fixed publishers whose hosts come and go. Only the test's goroutine touches it, in live.
type livingFleet struct {
	*stockWorld
	size    int
	library bool
	random  *rand.Rand
	pods    *podList
	// serving are the hosts that no event is busy with.
	serving []*livingHost
	// stillListed are the lost hosts that the inventory has not dropped.
	stillListed []*livingHost
	ipsUsed     int
	agenda      []livingStep

	// eventGap is the mean time between events, or 0 for none. deck has the kinds that are yet to have their turn.
	eventGap  time.Duration
	nextEvent time.Time
	deck      []livingEvent
	events    int
}

type livingHost struct {
	ip      string
	process livingProcess
	vms     []stockfleet.VM
	slow    time.Duration
}

func (h *livingHost) pod() string { return "orchestrator-" + h.ip }

type livingStep struct {
	due time.Time
	do  func()
}

// newLivingFleet has an open gate and the runbook's plan, with an at_least that leaves room for the raised rate of events.
func newLivingFleet(t *testing.T, size int, library bool, random *rand.Rand) *livingFleet {
	f := &livingFleet{stockWorld: withStockFleet(standalone(t)), size: size, library: library, random: random, pods: &podList{hostIPs: map[string]string{}}}
	api := httptest.NewServer(f.pods)
	t.Cleanup(api.Close)
	f.topKeys = []string{"fence: {users: [default]}"}
	f.publisherKeys = []string{
		fmt.Sprint("at_least: ", size-20), "owner_networks: [127.0.0.0/16]",
		fmt.Sprintf("inventory: [kubernetes: {selector: app=orchestrator, kubeconfig: %q}]", kubetest.WriteKubeconfig(t, api.URL, "", "unchecked")),
	}
	if library {
		f.probe, f.scripts = "{type: heartbeat}", pins()
	}
	for range size {
		h := &livingHost{ip: f.newIP()}
		f.pods.set(h.pod(), h.ip)
		f.serve(h)
	}
	f.run("apply", "--wait", "1m").exits(0).gate(true, 1)
	// The gate has been open for long enough that no sandbox is older.
	for _, h := range f.serving {
		for range len(h.vms) {
			f.startVM(h)
			f.stopVM(h)
		}
	}
	return f
}

func (f *livingFleet) newIP() string {
	f.ipsUsed++
	return fmt.Sprintf("127.0.%d.%d", 16+f.ipsUsed/250, 1+f.ipsUsed%250)
}

// live lets the fleet run until done reports true.
func (f *livingFleet) live(done func() bool) {
	for ; !done(); time.Sleep(livingTick) {
		now := time.Now()
		if f.eventGap > 0 && now.After(f.nextEvent) {
			f.nextEvent = now.Add(time.Duration(f.random.ExpFloat64() * float64(f.eventGap)))
			f.dealEvent()
		}
		steps := f.agenda
		f.agenda = nil
		for _, step := range steps {
			if now.After(step.due) {
				step.do()
			} else {
				f.agenda = append(f.agenda, step)
			}
		}
		f.traffic()
	}
}

func (f *livingFleet) liveFor(span time.Duration) {
	end := time.Now().Add(span)
	f.live(func() bool { return time.Now().After(end) })
}

// run lets the fleet live while a command runs.
func (f *livingFleet) run(args ...string) outcome {
	command := f.start(args...)
	f.live(command.ended)
	return command.wait()
}

func (r *running) ended() bool { return isClosed(r.done) }

func (f *livingFleet) after(span time.Duration, do func()) {
	f.agenda = append(f.agenda, livingStep{time.Now().Add(span), do})
}

// traffic keeps one to seven sandboxes on each host. It draws no numbers from the seed, so that the events do not depend on how many ticks have passed.
func (f *livingFleet) traffic() {
	for _, h := range f.serving {
		switch {
		case rand.N(trafficGap) >= livingTick:
		case len(h.vms) > 1+rand.IntN(6):
			f.stopVM(h)
		default:
			f.startVM(h)
		}
	}
}

func (f *livingFleet) startVM(h *livingHost) {
	vm := stockfleet.NewVM()
	vm.RanFor = h.slow
	check(f.t, h.process.Start(vm))
	h.vms = append(h.vms, vm)
}

func (f *livingFleet) stopVM(h *livingHost) {
	check(f.t, h.process.Stop(h.vms[0]))
	h.vms = h.vms[1:]
}

// serve starts a new process on a host, and its first sandbox.
func (f *livingFleet) serve(h *livingHost) {
	h.process, h.vms = f.startProcess(h.ip, h.slow), nil
	f.startVM(h)
	f.serving = append(f.serving, h)
}

// take picks a host for an event.
func (f *livingFleet) take() *livingHost {
	n := f.random.IntN(len(f.serving))
	h := f.serving[n]
	f.serving = slices.Delete(f.serving, n, n+1)
	return h
}

func (f *livingFleet) stopCleanly(h *livingHost) {
	for range len(h.vms) {
		f.stopVM(h)
	}
	check(f.t, h.process.quit())
}

// livingEvent starts something that happens to a healthy fleet. A host that leaves is made up for by one that boots.
type livingEvent func(*livingFleet)

var livingEvents = []livingEvent{
	(*livingFleet).loseHost, (*livingFleet).loseHostThatStaysListed, (*livingFleet).loseHostAndReuseIP, (*livingFleet).leaveOneRoute,
	(*livingFleet).crash, (*livingFleet).crashWithSlowClock, (*livingFleet).crashForGoodAndReuseIP, (*livingFleet).findRoutesOfAnOldCrash,
	(*livingFleet).scaleDown, (*livingFleet).scaleDownAndReuseIP, (*livingFleet).boot, (*livingFleet).stall, (*livingFleet).deploy,
}

// dealEvent gives every kind its turn before any has another.
func (f *livingFleet) dealEvent() {
	if len(f.deck) == 0 {
		f.deck = slices.Clone(livingEvents)
		f.random.Shuffle(len(f.deck), func(i, j int) { f.deck[i], f.deck[j] = f.deck[j], f.deck[i] })
	}
	event := f.deck[0]
	f.deck, f.events = f.deck[1:], f.events+1
	event(f)
}

func (f *livingFleet) boot() {
	h := &livingHost{ip: f.newIP()}
	f.pods.set(h.pod(), "")
	f.after(bootTime, func() { f.pods.set(h.pod(), h.ip) })
	f.after(2*bootTime, func() { f.serve(h) })
}

// lose cuts a host's power: its port goes silent, and Redis is not told that its connections have ended.
func (f *livingFleet) lose() *livingHost {
	h := f.take()
	h.process.Freeze()
	f.boot()
	return h
}

func (f *livingFleet) loseHost() {
	h := f.lose()
	f.after(noticeTime, func() { f.pods.remove(h.pod()) })
}

func (f *livingFleet) loseHostThatStaysListed() { f.stillListed = append(f.stillListed, f.lose()) }

// loseHostAndReuseIP gives the address to a client of Redis whose firewall drops the probe.
func (f *livingFleet) loseHostAndReuseIP() {
	h := f.lose()
	f.after(noticeTime, func() { f.pods.remove(h.pod()) })
	f.after(noticeTime+downTime, func() { f.stock.Refuser(h.ip) })
}

func (f *livingFleet) crashForGoodAndReuseIP() {
	h := f.take()
	h.process.Die()
	f.boot()
	f.after(noticeTime, func() {
		f.pods.remove(h.pod())
		f.reuseIP(h)
	})
}

// reuseIP gives a host's address to another client of Redis, with or without a server on the publishers' port.
func (f *livingFleet) reuseIP(h *livingHost) {
	webService := func(ip string) { f.stock.WebService(ip) }
	startService := oneOf(f.random, f.stock.Refuser, webService)
	f.after(downTime, func() { startService(h.ip) })
}

func (f *livingFleet) retire(h *livingHost) {
	f.stopCleanly(h)
	f.after(time.Second, func() { f.pods.remove(h.pod()) })
	f.boot()
}

func (f *livingFleet) scaleDown() { f.retire(f.take()) }

func (f *livingFleet) scaleDownAndReuseIP() {
	h := f.take()
	f.retire(h)
	f.reuseIP(h)
}

func (f *livingFleet) leaveOneRoute() {
	h := f.take()
	check(f.t, h.process.Start(stockfleet.NewVM()))
	f.retire(h)
}

func (f *livingFleet) crash() { f.crashAndRestart(f.take()) }

func (f *livingFleet) crashWithSlowClock() {
	h := f.take()
	h.slow = 2 * time.Minute
	f.crashAndRestart(h)
}

func (f *livingFleet) crashAndRestart(h *livingHost) {
	h.process.Die()
	f.after(downTime, func() { f.serve(h) })
}

// findRoutesOfAnOldCrash adds what is left of two processes that crashed an hour ago, and have no heartbeat.
// One was restarted, and the other's host is gone.
func (f *livingFleet) findRoutesOfAnOldCrash() {
	for _, ip := range []string{oneOf(f.random, f.serving...).ip, f.newIP()} {
		instance := stockfleet.NewID()
		routetest.Set{Name: instance, Owner: instance, IP: ip, Lifecycle: 2, Age: time.Hour}.Write(f.t, f.client)
	}
}

func (f *livingFleet) stall() {
	h := f.take()
	h.process.Freeze()
	f.after(stallTime, func() {
		h.process.Reconnect()
		f.serving = append(f.serving, h)
	})
}

// deploy restarts ten hosts, one a second.
func (f *livingFleet) deploy() {
	for n := range 10 {
		f.after(time.Duration(n)*time.Second, func() {
			h := f.take()
			f.stopCleanly(h)
			f.after(downTime, func() { f.serve(h) })
		})
	}
}
