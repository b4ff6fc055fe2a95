package e2e_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/testbed/routetest"
)

// reportAs stores a heartbeat by hand, as a publisher in another language would.
func (w *world) reportAs(instance string, epoch int, enabled bool, age time.Duration) {
	w.server.Do("HSET", gate.HeartbeatsKey, instance, fmt.Sprintf(
		`{"format":1,"addr":"127.0.0.3","version":%q,"epoch":%d,"enabled":%t,"seen_ms":%d}`,
		newVersion, epoch, enabled, time.Now().Add(-age).UnixMilli()))
}

// backdateGate makes the gate's last change look older.
func (w *world) backdateGate(age time.Duration) {
	changedAt := fmt.Sprintf(`"changed_at":%q`, time.Now().Add(-age).UTC().Format(time.RFC3339Nano))
	stored := w.server.Do("GET", gate.StateKey)
	w.server.Do("SET", gate.StateKey, regexp.MustCompile(`"changed_at":"[^"]*"`).ReplaceAllString(stored, changedAt))
}

func TestALostGateFailsUntilApplyRepairsIt(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion)
	w.run("apply").exits(0)
	w.server.Do("DEL", gate.StateKey)
	w.run("preflight").exits(1, "fail gate-vanished")
	w.start("watch").await(`"verdict":"fail"`)
	w.run("status").exits(0, "warn gate-vanished")
	w.run("apply").exits(0).gate(true, 2)
	w.run("preflight").exits(0)

	// With the history gone too, only a heartbeat shows that the gate was open.
	w.follower("follower", "127.0.0.2", newVersion)
	w.server.Do("DEL", gate.StateKey, gate.HistoryKey)
	w.run("preflight").exits(1, "fail gate-vanished")
	w.run("apply", "--wait", "30s").exits(0).gate(true, 3)

	w.run("rollback", "--reason", "r", "--wait", "30s").exits(0)
	w.server.Do("DEL", gate.StateKey, gate.HistoryKey)
	w.run("apply").exits(1, "fail gate-rolled-back")
	w.run("apply", "--after-rollback").exits(0).gate(true, 5)
}

func TestAPublisherThatStallsAtTheChangeIsWaitedFor(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion)
	w.reportAs("long-gone", 0, false, time.Hour)
	for _, args := range [][]string{{"apply"}, {"rollback", "--reason", "r"}} {
		w.reportAs("stalled", 0, false, 0)
		waiting := w.start(append(args, "--wait", "4s")...)
		waiting.await("Waiting")
		// Half a minute passes, in which the publisher sends nothing.
		w.backdateGate(30 * time.Second)
		w.reportAs("stalled", 0, false, 31*time.Second)
		o := waiting.wait().exits(3, "unknown gate-unacknowledged").says("stalled", "and is silent")
		if strings.Contains(o.stdout, "publisher long-gone") {
			o.fail("want no wait for a publisher that was silent before the change")
		}
		if o.Gate.Enabled != (args[0] == "apply") {
			o.fail("want the change to stand")
		}
	}
}

func TestRepeatingARollbackDoesNotExcuseAStalledPublisher(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion)
	w.run("apply").exits(0)
	w.run("rollback", "--reason", "r").exits(0)
	// That rollback was half a minute ago, and the publisher stalled just before it.
	at := fmt.Sprintf(`"at":%q`, time.Now().Add(-30*time.Second).UTC().Format(time.RFC3339Nano))
	w.server.Do("LSET", gate.HistoryKey, "0", regexp.MustCompile(`"at":"[^"]*"`).ReplaceAllString(w.server.Do("LINDEX", gate.HistoryKey, "0"), at))
	w.reportAs("stalled", 1, true, 31*time.Second)
	w.run("rollback", "--reason", "r", "--wait", "1s").exits(3, "unknown gate-unacknowledged")
}

func TestALivePublisherThatLagsBehindTheOpenGate(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion)
	w.run("apply").exits(0)
	w.backdateGate(11 * time.Second)
	w.reportAs("lagging", 0, false, 0)
	w.run("preflight").exits(3, "unknown gate-unacknowledged")
	w.reportAs("lagging", 0, false, 0)
	w.run("apply").exits(3, "unknown gate-unacknowledged")
	w.reportAs("lagging", 1, true, 0)
	w.run("preflight").exits(0)
}

func TestPinsThatNobodyRunsAreNamed(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion)
	w.run("preflight").exits(0, "warn script-unused")
	w.run("apply").exits(0, "warn script-unused")
	if o := w.run("preflight").exits(0); o.has("warn script-unused") {
		o.fail("the scripts are there now")
	}
}

func TestOrphansAreCountedAndLimited(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion)
	w.upgrade(w.fleet[0], 4)
	routetest.Set{Name: "a", Owner: "replaced", IP: w.fleet[0].IP(), Lifecycle: 2, Legacy: 1}.Write(t, w.client)
	routetest.Set{Name: "b", Owner: "replaced", IP: w.fleet[0].IP(), Legacy: 1, TTL: -1}.Write(t, w.client)
	w.run("preflight").exits(0).says(`"orphaned": 4`, `"orphaned_without_expiry": 1`)
	w.run("preflight", "--format", "prometheus").says("routegate_orphaned_records{", "routegate_orphaned_records_without_expiry{")
	w.recordKeys = []string{"max_orphaned: 3"}
	w.run("preflight").exits(1, "fail records-orphaned")
	w.run("scan").exits(0).says("max_orphaned")
}
