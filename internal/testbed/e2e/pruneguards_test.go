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
	w.run("prune", "--yes", "--owner", "dead", "--backup", newBackup(t)).exits(3, "unknown prune-kept").says("another fleet")
	w.holds(20)

	w.run("prune", "--yes", "--dead", "dead", "--reason", "replaced", "--backup", newBackup(t)).exits(0)
	w.holds(0)
	w.run("prune", "--owner", "mistyped").exits(0, "warn prune-kept").says("no record names the owner mistyped")
	w.run("list", "--orphaned", "--format", "csv").exits(0)
	w.run("list", "--orphaned", "--format", "csv", "--prefix", "sandbox:ruoting:").exits(3)
}

func TestPruneDeletesNothingOnAWaiver(t *testing.T) {
	t.Parallel()
	w := standalone(t).listingPublishers(newVersion, newVersion)
	silent := w.fleet[1]
	silent.Stop()
	w.run("list", "--orphaned", "--format", "csv").exits(3).says("may be incomplete")
	w.publisherKeys = []string{`waivers: [{publisher: "` + silent.IP() + `", reason: off, until: 2127-01-01}]`}
	w.server.Do("ACL", "SETUSER", "default", "-client", "+client|tracking", "+client|id", "+client|setname")
	w.run("prune", "--yes", "--backup", newBackup(t)).exits(0, "warn prune-kept").says("--dead " + silent.Info().Instance)
	w.run("prune", "--yes", "--owner", silent.Addr(), "--backup", newBackup(t)).exits(3, "unknown prune-kept")

	dead := []string{"prune", "--yes", "--dead", silent.Info().Instance, "--reason", "off", "--backup", newBackup(t)}
	w.fleet[0].Stop()
	w.run(dead...).exits(3, "unknown roster-too-few")
	w.holds(8)
	check(t, w.fleet[0].Restart())
	w.run(dead...).exits(0)
	w.holds(4)
}

func TestPruneLeavesWhatIsWrittenAfterTheScan(t *testing.T) {
	t.Parallel()
	for name, at := range map[string]struct {
		request string
		nth     int
	}{"before the lists": {"hgetall", 2}, "just before the delete": {"evalsha", 1}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := standalone(t).intercept().listingPublishers(newVersion)
			w.orphan("dead", 20, time.Hour)
			late := routetest.Set{Name: "dead", Owner: "dead", IP: w.fleet[0].IP(), Legacy: 2, Age: routetest.JustWritten}
			w.meanwhile([]string{"prune", "--yes", "--backup", newBackup(t)}, word(at.request), at.nth, func() {
				late.Write(t, w.client)
				late.Name = "new"
				late.Write(t, w.client)
			}).exits(0).says(`"deleted": 18`)
			w.holds(8)
		})
	}
}

func TestPruneTakesRecordsWithNoExpiryOnTheHostsWord(t *testing.T) {
	t.Parallel()
	w := standalone(t).listingPublishers(newVersion)
	key := w.orphan("forever", 5, -1).Key(0)
	w.server.Do("ACL", "SETUSER", "default", "-subscribe")
	backup := newBackup(t)
	w.run("prune", "--yes", "--backup", backup).exits(0).says(`"without_expiry": 5`)
	w.holds(4)
	if w.run("prune", "--restore", backup).exits(0).has("warn backup-torn") || w.client.TTL(t.Context(), key).Val() != -1 {
		t.Error("want a whole backup, whose records come back with no expiry")
	}
}

func TestPruneSaysWhenItsBackupIsLost(t *testing.T) {
	t.Parallel()
	w := standalone(t).intercept().listingPublishers(newVersion)
	w.orphan("dead", 20, time.Hour)
	backup := newBackup(t)
	w.meanwhile([]string{"prune", "--yes", "--backup", backup, "--format", "text"}, word("evalsha"), 1, func() {
		check(t, os.Remove(backup))
	}).exits(3).says("no longer in its place")
}

func TestListBlamesOnlyItsTimeout(t *testing.T) {
	t.Parallel()
	w := standalone(t).listingPublishers(newVersion)
	w.orphan("dead", 2000, time.Hour)
	o := w.run("list", "--format", "csv", "--rate", "100", "--timeout", "500ms").exits(3).says("ran into its --timeout")
	if strings.Contains(o.stderr, "redis-") {
		o.fail("Redis is healthy")
	}
}
