package e2e_test

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/gate"
)

// reportAs stores a heartbeat by hand, as a publisher in another language would.
func (w *world) reportAs(instance string, epoch int, enabled bool, age time.Duration) {
	w.server.Do("HSET", gate.HeartbeatsKey, instance, fmt.Sprintf(
		`{"format":1,"addr":"127.0.0.3","version":%q,"epoch":%d,"enabled":%t,"seen_ms":%d}`,
		newVersion, epoch, enabled, time.Now().Add(-age).UnixMilli()))
}

func TestWaitingForAcknowledgements(t *testing.T) {
	t.Parallel()
	w := standalone(t)
	w.publisherKeys = []string{"probe: {type: heartbeat}"}
	follower := w.follower("a", "127.0.0.2", newVersion)
	check(t, follower.Start(context.Background(), catalog.Sandbox{ID: "i1", ExecutionID: "e", LifecycleID: "l"}))
	w.run("preflight").exits(3, "unknown inventory-none")
	w.publisherKeys = append(w.publisherKeys, "inventory: []")
	for _, args := range [][]string{{"apply"}, {"rollback", "--reason", "r"}} {
		o := w.run(append(args, "--wait", "30s")...).exits(0)
		if state, _ := follower.Gate(); state.Enabled != o.Gate.Enabled || !w.run("status").Gate.Acknowledgements[0].Applied {
			o.fail("the command returned before the publisher had applied the gate")
		}
	}

	// A publisher in another language that reports, and never applies the gate.
	w.reportAs("stuck", 2, false, 0)
	w.run("apply", "--after-rollback", "--wait", "1s").exits(3, "unknown gate-unacknowledged").gate(true, 3).says("stuck")
	w.run("status", "--format", "text").exits(0).says("applied by 1 of 2", "no, at epoch 2")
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
