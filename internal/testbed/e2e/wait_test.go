package e2e_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/simfleet"
	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/routetest"
	"example.com/routegate/internal/testbed/stockfleet"
)

// roundStart is in one of the first requests of each round, and in no later one.
var roundStart = word(gate.HistoryKey)

func TestWaitEndsWithAPassOrTheLastVerdict(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion, oldVersion)
	w.run("verify", "--only", w.fleet[0].Addr()).exits(0)
	w.run("verify", "--wait", "200ms").exits(1, "fail publisher-outdated")
	waiting := w.start("apply", "--wait", "1m")
	waiting.await("Waiting: 1 of 2 current")
	w.upgrade(w.fleet[1], 4)
	waiting.wait().exits(0).gate(true, 1)
}

func TestThePassingRoundRestsOnAFreshScan(t *testing.T) {
	t.Parallel()
	w := standalone(t).intercept().publishers(oldVersion)
	// A slow scan stands for a large keyspace.
	var scans, rounds atomic.Int32
	w.hook(func(request []byte) redistest.Action {
		if strings.Contains(string(request), word("scan")) && scans.Add(1) == 1 {
			time.Sleep(3 * time.Second)
		}
		if strings.Contains(string(request), roundStart) {
			rounds.Add(1)
		}
		return redistest.Forward
	})
	waiting := w.start("apply", "--wait", "1m")
	testbed.Eventually(t, "three rounds", func() bool { return rounds.Load() >= 3 })
	if scans.Load() != 1 {
		t.Errorf("%d scans in three rounds", scans.Load())
	}

	// Only a new scan can find this one.
	straggler := w.unlisted("127.0.0.2:0", oldVersion)
	records := w.own(straggler, 0, 1)
	w.upgrade(w.fleet[0], 4)
	testbed.Eventually(t, "a second scan", func() bool { return scans.Load() > 1 })
	seen := rounds.Load()
	testbed.Eventually(t, "a further round", func() bool { return rounds.Load() > seen })
	if w.run("status").Gate.Enabled {
		t.Fatal("the gate opened on an old scan")
	}
	w.own(w.fleet[0], 1, 0)
	w.server.Do("DEL", records.Key(0))
	waiting.wait().exits(0).gate(true, 1)
}

func TestStableFor(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion)
	w.publisherKeys = []string{"stable_for: 1h"}
	flapping := w.start("apply")
	flapping.await("Waiting: 1 of 1 current")
	w.fleet[0].Update(func(info *simfleet.Info) { info.Version = oldVersion })
	flapping.wait().exits(1, "fail publisher-outdated").gate(false, 0)

	w.upgrade(w.fleet[0], 0)
	w.publisherKeys = []string{"stable_for: 1500ms"}
	began := time.Now()
	w.run("apply").exits(0).gate(true, 1)
	if time.Since(began) < 1500*time.Millisecond {
		t.Error("the gate opened before stable_for had passed")
	}
}

func TestAStragglerIsFollowedUntilItStops(t *testing.T) {
	t.Parallel()
	w := standalone(t).intercept()
	current, draining := w.unlisted("127.0.0.1:0", newVersion), w.unlisted("127.0.0.2:0", oldVersion)
	w.own(current, 1, 0)
	hosts := file(t, "hosts.txt", current.Addr()+"\n"+draining.Addr())
	w.publisherKeys = []string{"inventory: [file: " + hosts + "]"}
	delist := func() { check(t, os.WriteFile(hosts, []byte(current.Addr()), 0o600)) }
	w.meanwhile([]string{"apply", "--wait", "3s"}, roundStart, 2, delist).exits(1, "fail publisher-outdated").says("an earlier round")

	check(t, os.WriteFile(hosts, []byte(current.Addr()+"\n"+draining.Addr()), 0o600))
	w.meanwhile([]string{"apply", "--wait", "1m"}, roundStart, 2, func() {
		delist()
		draining.Stop()
	}).exits(0).gate(true, 1)
}

func TestAStalledStragglerIsNotGone(t *testing.T) {
	t.Parallel()
	w := standalone(t).intercept().publishers(newVersion)
	old := w.unlisted("127.0.0.2:0", oldVersion)
	records := w.own(old, 0, 1)
	w.publisherKeys = []string{fmt.Sprintf("probe: {type: grpc, port: %d, timeout: 1s}", old.Port()), "owner_networks: [127.0.0.2]"}
	w.meanwhile([]string{"apply", "--wait", "6s"}, roundStart, 2, func() {
		w.server.Do("DEL", records.Key(0))
		old.Update(func(info *simfleet.Info) { info.Hang = true })
	}).exits(3, "unknown publisher-unreachable").gate(false, 0)
}

func TestAReplacedOwnerThatStillWrites(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion)
	w.upgrade(w.fleet[0], 4)
	ghost := routetest.Set{Name: "ghost", Owner: "ghost", IP: w.fleet[0].IP(), Legacy: 2}
	ghost.Write(t, w.client)
	watch := w.start("watch")
	watch.awaitLast(passes, "publisher-replaced")

	// Its count falls, and it writes all the same.
	w.server.Do("DEL", ghost.Key(1))
	ghost.Legacy, ghost.Age = 1, routetest.JustWritten
	ghost.Write(t, w.client)
	watch.awaitLast(undecided, "publisher-still-writing")
	w.run("preflight").exits(3, "unknown publisher-still-writing")
}

func TestWaitCountsARestartedHostOnce(t *testing.T) {
	t.Parallel()
	w := withStockFleet(standalone(t))
	w.probeKeys, w.stock.IdleConnections = ", timeout: 10s", 1
	for i := range 58 {
		p := w.stock.Publisher(insideHost(i), stockfleet.Old)
		// Some predecessors count as replaced, and others have written too recently for that.
		p.Write(stockfleet.NewVM(), time.Duration(i%2)*longAgo)
		if i < 55 {
			p.Die()
			p = p.Replace(stockfleet.Fixed)
		}
		w.list(p)
	}
	waiting := w.start("apply", "--wait", "1m")
	waiting.await("Waiting: ")
	if progress := waiting.stderr.String(); !strings.Contains(progress, "Waiting: 55 of 58 current") {
		t.Errorf("want 55 of 58 in %q", progress)
	}
}

// crashedFollower leaves the heartbeat of a library publisher that crashed some time ago.
func (w *world) crashedFollower(instance, addr string, ago time.Duration) {
	client := redis.NewClient(&redis.Options{Addr: w.server.Addr})
	config := catalog.Config{Instance: instance, Addr: addr, Version: newVersion, FollowGate: true, Timeout: time.Minute}
	p, err := catalog.NewPublisher(w.t.Context(), client, config)
	check(w.t, err)
	check(w.t, client.Close())
	_ = p.Close() // without its client it cannot remove the heartbeat
	seen := fmt.Sprint(`"seen_ms":`, time.Now().Add(-ago).UnixMilli())
	stored := w.server.Do("HGET", gate.HeartbeatsKey, instance)
	w.server.Do("HSET", gate.HeartbeatsKey, instance, regexp.MustCompile(`"seen_ms":\d+`).ReplaceAllString(stored, seen))
}

func TestAWaiverByAddressSatisfiesApplyWithWait(t *testing.T) {
	t.Parallel()
	w, _ := upgraded(t)
	w.scripts = pins()
	host := w.unlisted(w.stock.Addr(insideHost(1)), newVersion)
	host.Stop()
	w.fleet = append(w.fleet, host)
	w.crashedFollower("crashed", host.Addr(), time.Hour)
	w.run("apply").exits(3, "unknown publisher-unreachable").gate(false, 0)
	w.waive(insideHost(1))
	w.run("apply", "--wait", "5s").exits(0, "warn publisher-waived").gate(true, 1)

	// Now it seems to have been live when the gate opened, and to have died before it could acknowledge.
	w.backdateOpening()
	w.run("preflight").exits(0, "warn publisher-waived")
	w.run("apply", "--wait", "5s").exits(0, "warn publisher-waived").gate(true, 1)
}
