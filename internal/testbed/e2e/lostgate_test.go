package e2e_test

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"example.com/routegate/internal/gate"
)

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
