package e2e_test

import (
	"regexp"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/testbed/routetest"
	"example.com/routegate/internal/testbed/stockfleet"
	"example.com/routegate/internal/testbed/stockscripts"
)

func TestAnIdleUnlistedPublisherIsFoundByItsConnections(t *testing.T) {
	t.Parallel()
	w, _ := upgraded(t)
	old := w.stock.Publisher(insideHost(1), stockfleet.Old)
	for _, command := range []string{"verify", "preflight", "apply"} {
		w.run(command).exits(1, "fail publisher-outdated").judges(old, "outdated", "connections")
	}
	old.Die()
	w.run("apply").exits(0).gate(true, 1)
}

func TestAFreshApplyFindsADrainingPublisherAgain(t *testing.T) {
	t.Parallel()
	w, _ := upgraded(t)
	old, vm := w.stock.Publisher(insideHost(1), stockfleet.Old), stockfleet.NewVM()
	w.list(old)
	old.Write(vm, longAgo)
	old.Drain()
	w.run("verify").exits(1).judges(old, "outdated", "records")

	// It leaves the inventory, and its last sandbox moves to another node.
	w.fleet = w.fleet[:1]
	w.stock.Publisher(insideHost(2), stockfleet.Fixed).Write(vm.Replacement(), 0)
	w.run("apply").exits(1, "fail publisher-outdated").judges(old, "outdated", "connections").gate(false, 0)
}

func TestLegacyRecordsShowThatTheMinimumIsTooLow(t *testing.T) {
	t.Parallel()
	w, _ := upgraded(t)
	w.minVersion = "0.16.0"
	old := w.stock.Publisher(insideHost(1), stockfleet.Old)
	w.list(old)
	old.Write(stockfleet.NewVM(), longAgo)
	w.run("apply").exits(3, "unknown publisher-undecided").says("min_version", "probably wrong").gate(false, 0)
}

// backdateOpening makes the gate look as if it had opened an hour ago.
func (w *stockWorld) backdateOpening() {
	anHourAgo := time.Now().Add(-time.Hour).UTC().Format(time.RFC3339Nano)
	times := regexp.MustCompile(`"(changed_at|opened_at)":"[^"]*"`)
	w.server.Do("SET", gate.StateKey, times.ReplaceAllString(w.server.Do("GET", gate.StateKey), `"$1":"`+anHourAgo+`"`))
}

func TestLegacyWritesUnderTheOpenGate(t *testing.T) {
	t.Parallel()
	for name, mend := range map[string]func(*stockWorld, *stockfleet.Publisher){
		"it switches": func(w *stockWorld, p *stockfleet.Publisher) {
			routetest.Set{Owner: p.Instance, IP: p.Endpoint.IP(), Lifecycle: 1, Age: routetest.JustWritten}.Write(w.t, w.client)
		},
		"it is gone": func(_ *stockWorld, p *stockfleet.Publisher) {
			p.Replace(stockfleet.Fixed)
			p.Die()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, _ := upgraded(t)
			w.publisherKeys = []string{"lifecycle_writes: after_gate"}
			neverSwitches := stockfleet.Old
			neverSwitches.Version = newVersion
			p := w.stock.Publisher(insideHost(1), neverSwitches)
			w.list(p)
			w.run("apply").exits(0)
			p.Write(stockfleet.NewVM(), 0)
			w.run("preflight").exits(0) // it has ten seconds to switch

			w.server.Do("FLUSHDB")
			p.Write(stockfleet.NewVM(), longAgo)
			w.run("apply").exits(0)
			w.backdateOpening()
			w.run("preflight").exits(1, "fail records-legacy-after-open")
			watch := w.start("watch", "--interval", "1s")
			watch.await("records-legacy-after-open")

			mend(w, p)
			w.run("preflight").exits(0)
			watch.await(`"verdict":"pass"`)
		})
	}
}

func TestAProcessThatGaveUpItsPortIsNotReplacedWhileItWrites(t *testing.T) {
	t.Parallel()
	w, _ := upgraded(t)
	old, vm := w.stock.Publisher(insideHost(1), stockfleet.Old), stockfleet.NewVM()
	w.list(old.Replace(stockfleet.Fixed))
	vm.RanFor = time.Hour
	old.Write(vm, 0)
	w.run("apply").exits(3, "unknown publisher-still-writing").judges(old, "unknown").gate(false, 0)

	// A falling count of records is no sign that it has stopped.
	stopping := stockfleet.NewVM()
	old.Write(stopping, longAgo)
	w.publisherKeys = []string{"stable_for: 1s"}
	waiting := w.start("apply", "--wait", "3s")
	waiting.await("Waiting")
	stopSandbox(t, old, stopping)
	waiting.wait().exits(3, "unknown publisher-still-writing").gate(false, 0)

	old.Write(vm, 62*time.Second)
	w.run("apply", "--wait", "30s").exits(0).judges(old, "replaced")
}

func TestAWaivedAddressOutsideOwnerNetworksIsAsked(t *testing.T) {
	t.Parallel()
	w, _ := upgraded(t)
	w.publisherKeys = []string{"owner_networks: [127.0.5.0/24]"}
	old := w.stock.Publisher(outsideHost(1), stockfleet.Old)
	old.Write(stockfleet.NewVM(), longAgo)

	w.waive(old.Instance)
	w.run("apply").exits(3, "unknown publisher-not-dialled")
	w.waive(outsideHost(1))
	w.run("apply").exits(1, "fail publisher-outdated").judges(old, "outdated")
	old.Die()
	w.run("apply").exits(0, "warn publisher-waived")
}

func TestAWaivedInstanceDoesNotCoverItsAddress(t *testing.T) {
	t.Parallel()
	w, _ := upgraded(t)
	w.probeKeys = ", timeout: 1s"
	// NAT hides its commands, which would prevent a pass by themselves.
	dead := w.stock.PublisherBehindNAT(insideHost(1), insideHost(2), stockfleet.Old)
	dead.Write(stockfleet.NewVM(), longAgo)
	dead.Die()
	frozen := dead.Replace(stockfleet.Old)
	frozen.Freeze()
	w.list(frozen)
	w.waive(dead.Instance)
	w.run("apply").exits(3, "unknown publisher-unreachable").says(frozen.Endpoint.Addr()).gate(false, 0)
}

func TestAWaiverDoesNotCoverASilentHostThatSendsCommands(t *testing.T) {
	t.Parallel()
	w, _ := upgraded(t)
	old := w.stock.Publisher(insideHost(1), stockfleet.Old)
	old.ClosePort()
	w.list(old)
	w.waive(insideHost(1))
	w.run("apply").exits(3, "unknown publisher-still-writing").gate(false, 0)
	old.Die()
	w.run("apply").exits(0, "warn publisher-waived")
}

func TestAWaiverDoesNotCoverAnUnlistedHostThatSendsCommands(t *testing.T) {
	t.Parallel()
	w, _ := upgraded(t)
	old := w.stock.Publisher(insideHost(1), stockfleet.Old)
	old.ClosePort()
	w.waive(insideHost(1))
	w.run("apply").exits(3, "unknown publisher-still-writing").says("the waivers").gate(false, 0)
	old.Die()
	w.run("apply").exits(0, "warn waiver-unused")
}

func TestAHeartbeatWithoutAPinnedScriptIsNotCurrent(t *testing.T) {
	t.Parallel()
	w, _ := upgraded(t)
	w.follower("follower", insideHost(1), newVersion)
	w.run("apply").exits(1, "fail publisher-outdated").says("follower").gate(false, 0)
	w.scripts = pins()
	w.run("apply").exits(0)
}

func TestAPlanWithoutAnInventoryNeedsTheConnections(t *testing.T) {
	t.Parallel()
	w, current := upgraded(t)
	w.fleet = nil
	w.run("verify").exits(0).judges(current, "current", "connections")
	w.publisherKeys = []string{"owner_networks: [127.0.5.0/24]", "find_by_connection: false"}
	w.run("verify").exits(3, "unknown inventory-none")
	w.publisherKeys = append(w.publisherKeys, "inventory: []")
	w.run("verify").exits(0)
}

// fenced opens the gate behind a fence. On Redis 6.2 it checks that apply refuses, and reports false.
func (w *stockWorld) fenced(deleter *stockfleet.Publisher) bool {
	w.t.Helper()
	w.topKeys = []string{"fence: {users: [default]}"}
	if ancient(w.server) {
		w.run("apply").exits(1, "fail fence-impossible")
		return false
	}
	stopDeleting := keepDeleting(w.t, deleter)
	w.run("apply").exits(0).gate(true, 1)
	stopDeleting()
	return true
}

func (w *stockWorld) requireRefusals(p *stockfleet.Publisher, deletes int) {
	w.t.Helper()
	for range deletes {
		_, err := p.Delete(stockfleet.NewVM())
		if !redis.HasErrorPrefix(err, "NOPERM") {
			w.t.Fatalf("want a refusal, got %v", err)
		}
	}
}

func TestRefusedDeletesNameTheirHostAndCount(t *testing.T) {
	t.Parallel()
	w, listed := upgraded(t)
	w.publisherKeys = []string{"find_by_connection: false"}
	if !w.fenced(listed) {
		return
	}
	returned := w.stock.Publisher(insideHost(1), stockfleet.Old)
	w.run("preflight").exits(0)
	w.requireRefusals(returned, 3)
	w.run("preflight").exits(1, "fail publisher-outdated", "warn publisher-refused").
		judges(returned, "outdated", "refusals").says("3 deletes from "+insideHost(1), "routegate prune")
	w.run("preflight", "--format", "prometheus").says(`routegate_fence_refused_deletes{command="preflight",plan="test"} 3`)
}

func TestARefusedCurrentPublisherFailsUntilTheRollback(t *testing.T) {
	t.Parallel()
	w, listed := upgraded(t)
	otherScript := stockfleet.Fixed
	otherScript.Script = stockscripts.NewestOwner + "\n"
	current := w.stock.Publisher(insideHost(1), otherScript)
	if !w.fenced(listed) {
		return
	}
	w.requireRefusals(current, 2)
	w.run("preflight").exits(1, "fail publisher-refused").says(insideHost(1), "add it to the plan", "routegate rollback")

	w.run("rollback", "--reason", "wrong pins").exits(0)
	_, err := current.Delete(stockfleet.NewVM())
	check(t, err)
}
