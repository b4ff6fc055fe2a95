package e2e_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"example.com/routegate/internal/testbed/routetest"
)

func TestPruneDoubtsAFleetThatDoesNotFit(t *testing.T) {
	t.Parallel()
	w := standalone(t)
	w.fleet = append(w.fleet, w.unlisted("127.0.1.1:0", newVersion))
	w.orphan("dead", 20, time.Hour)
	w.run("prune", "--yes", "--backup", newBackup(t)).exits(3, "unknown prune-kept").says("another fleet")
	w.publisherKeys = []string{"at_least: 2"}
	w.run("prune", "--yes", "--owner", "dead", "--backup", newBackup(t)).exits(3, "unknown roster-too-few")
	w.holds(20)

	w.publisherKeys = nil
	w.run("prune", "--owner", "dead", "--format", "text").exits(0).says("drains")
	w.run("prune", "--yes", "--owner", "dead", "--backup", newBackup(t)).exits(0)
	w.holds(0)
	w.run("list", "--orphaned", "--format", "csv").exits(0)
	w.run("list", "--orphaned", "--format", "csv", "--prefix", "sandbox:ruoting:").exits(3)
}

func TestPruneDoubtsAWaiverWithoutEvidence(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion, newVersion)
	silent := w.fleet[1]
	silent.Stop()
	w.run("list", "--orphaned", "--format", "csv").exits(3).says("may be incomplete")
	w.publisherKeys = []string{`waivers: [{publisher: "` + silent.IP() + `", reason: off, until: 2127-01-01}]`}
	w.server.Do("ACL", "SETUSER", "default", "-client", "+client|tracking", "+client|id", "+client|setname")
	w.run("prune", "--yes", "--backup", newBackup(t)).exits(0, "warn prune-kept").says("still connected")
	w.fleet[0].Stop()
	w.run("prune", "--yes", "--owner", silent.IP(), "--backup", newBackup(t)).exits(3, "unknown roster-too-few")
	w.holds(8)
	check(t, w.fleet[0].Restart())
	w.run("prune", "--yes", "--owner", silent.Addr(), "--backup", newBackup(t)).exits(0)
	w.holds(4)
}

func TestPruneSeesAWriteBetweenTheScanAndTheFirstBatch(t *testing.T) {
	t.Parallel()
	w := standalone(t).intercept().publishers(newVersion)
	w.orphan("dead", 20, time.Hour)
	w.meanwhile([]string{"prune", "--yes", "--backup", newBackup(t)}, word("hgetall"), 1, func() {
		routetest.Set{Name: "new", Owner: "dead", IP: w.fleet[0].IP(), Legacy: 1, Age: routetest.JustWritten}.Write(t, w.client)
	}).exits(3, "unknown prune-owner-alive")
	w.holds(25)
}

func TestPruneWatchesRecordsThatDoNotShowTheirAge(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion)
	key := w.orphan("rewrites", 5, -1).Key(0)
	waiting := w.start("prune", "--yes", "--backup", newBackup(t))
	waiting.await("Waiting")
	w.server.Do("SET", key, w.client.Get(t.Context(), key).Val())
	waiting.wait().exits(3, "unknown prune-owner-alive")

	w.server.Do("ACL", "SETUSER", "default", "-subscribe")
	w.run("prune", "--yes", "--backup", newBackup(t)).exits(0, "warn prune-kept").says("still writes")
	w.holds(9)
	backup := newBackup(t)
	w.run("prune", "--yes", "--owner", "rewrites", "--backup", backup).exits(0)
	w.holds(4)
	if w.run("prune", "--restore", backup).exits(0).has("warn backup-torn") || w.client.TTL(t.Context(), key).Val() != -1 {
		t.Error("want a whole backup, whose records come back with no expiry")
	}
}

func TestPruneSaysWhenItsBackupIsLost(t *testing.T) {
	t.Parallel()
	w := standalone(t).intercept().publishers(newVersion)
	w.orphan("dead", 20, time.Hour)
	backup := newBackup(t)
	w.meanwhile([]string{"prune", "--yes", "--backup", backup, "--format", "text"}, word("evalsha"), 1, func() {
		check(t, os.Remove(backup))
	}).exits(3).says("no longer in its place")
}

func TestListBlamesOnlyItsTimeout(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion)
	w.orphan("dead", 2000, time.Hour)
	o := w.run("list", "--format", "csv", "--rate", "100", "--timeout", "500ms").exits(3).says("ran into its --timeout")
	if strings.Contains(o.stderr, "redis-") {
		o.fail("Redis is healthy")
	}
}
