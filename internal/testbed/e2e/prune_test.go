package e2e_test

import (
	"encoding/csv"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/simfleet"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/routetest"
	"example.com/routegate/migrate/prune"
)

// orphan writes records of a process that the first publisher has replaced.
func (w *world) orphan(id string, count int, ttl time.Duration) routetest.Set {
	w.fleet[0].Update(func(info *simfleet.Info) { info.Started = time.Now() })
	set := routetest.Set{Name: id, Owner: id, IP: w.fleet[0].IP(), Legacy: count, TTL: ttl}
	set.Write(w.t, w.client)
	return set
}

// listingPublishers is publishers, each of which also lists the sandboxes of its four records.
func (w *world) listingPublishers(versions ...string) *world {
	for _, p := range w.publishers(versions...).fleet {
		for i := range 4 {
			// Sets share their execution IDs, and a record whose execution is listed is no orphan.
			key := routetest.Set{Name: p.Info().Instance}.Key(i)
			value := regexp.MustCompile(`"execution_id":"[^"]*"`).ReplaceAllLiteralString(w.client.Get(w.t.Context(), key).Val(), `"execution_id":"`+key+`"`)
			check(w.t, w.client.Set(w.t.Context(), key, value, redis.KeepTTL).Err())
			p.Enter(simfleet.Sandbox{ID: strings.TrimPrefix(key, prefix), Execution: key})
		}
	}
	return w
}

// asPruner logs in as the user of docs/redis.md.
func (w *world) asPruner() *world { return w.as("prune") }

func newBackup(t testing.TB) string { return filepath.Join(t.TempDir(), "backup.jsonl") }

func (w *world) holds(records int) {
	w.t.Helper()
	if got := len(w.snapshot()); got != records {
		w.t.Fatalf("Redis holds %d records, not %d", got, records)
	}
}

func TestPruneAndRestoreOnACluster(t *testing.T) {
	t.Parallel()
	w := clustered(t, 0, redistest.Options{}).listingPublishers(newVersion, oldVersion, newVersion)
	w.recordKeys = []string{"max_orphaned: 0", "max_legacy: 0"}
	w.fleet[2].Stop()
	w.orphan("dead", 500, time.Hour)
	forever := w.orphan("forever", 5, -1)
	owned := `{"orchestrator_id":"dead","orchestrator_ip":"` + w.fleet[0].IP() + `","sandbox_max_length_in_hours":2,"execution_id":"e` + "\xff" + `"}`
	check(t, w.client.Set(t.Context(), prefix+"\xfe", owned, time.Hour).Err())
	check(t, w.client.Set(t.Context(), prefix+"nobody", `{"execution_id":"e"}`, 0).Err())
	check(t, w.client.Set(t.Context(), prefix+"huge", owned+strings.Repeat(" ", 1<<20), 0).Err())
	fresh := routetest.Set{Name: "fresh", Owner: "fresh", IP: w.fleet[0].IP(), Legacy: 3, Age: routetest.JustWritten}
	fresh.Write(t, w.client)
	before, backup := w.snapshot(), newBackup(t)

	w.as("read").run("prune").exits(0, "warn prune-kept").says(`"orphans": 506`)
	w.run("explain", forever.Key(0)).exits(1).says(`"owner_state": "replaced"`)
	w.run("explain", fresh.Key(0)).exits(3).says(`"owner_state": "unknown"`)
	w.run("prune", "--yes", "--dry-run").exits(2)
	w.run("prune", "--yes", "--owner", w.fleet[0].Info().Instance).exits(0).says(`"orphans": 0`)
	w.run("prune", "--yes", "--backup", backup, "--report", "json="+backup).exits(2)
	w.run("prune", "--yes", "--owner", "dead", "--backup", filepath.Join(backup, "nowhere")).exits(3, "unknown backup-failed")
	w.holds(len(before))

	pruner := w.asPruner()
	pruner.run("prune", "--yes", "--owner", "dead", "--backup", backup, "--reason", "ticket 7", "--format", "markdown").exits(0).says("501 deleted", "ticket 7", "Plan digest")
	w.holds(len(before) - 501)
	w.run("status").exits(0).says(`"pruned": 501`, "ticket 7")
	w.run("prune", "--yes", "--backup", backup).exits(2)
	info, err := os.Stat(backup)
	check(t, err)
	if info.Mode().Perm() != 0o600 {
		t.Errorf("the backup has mode %v", info.Mode())
	}

	elsewhere := standalone(t)
	elsewhere.run("prune", "--restore", backup).exits(1, "fail backup-foreign")
	w.run("prune", "--restore", file(t, "damaged", strings.Replace(read(t, backup), "execution_id", "Execution_id", 1))).exits(2).says("checksum")
	pruner.run("prune", "--restore", backup, "--owner", "mistyped", "--format", "text").exits(1).says("prune --restore", "names the owner mistyped")
	w.holds(len(before) - 501)
	pruner.run("prune", "--restore", backup, "--owner", w.fleet[0].Addr()).exits(0).says(`"restored": 501`)
	pruner.run("prune", "--restore", file(t, "torn", read(t, backup)+`{"key":"sand`)).exits(0, "warn backup-torn").says(`"restored": 0`, `"existing": 501`)
	if changed := before.Changed(w.snapshot(), time.Second); changed > 0 {
		t.Errorf("%d records differ after the restore", changed)
	}
}

func TestPruneNeedsItsEvidenceButNoMemory(t *testing.T) {
	t.Parallel()
	w := standalone(t).listingPublishers(newVersion)
	w.orphan("dead", 20, time.Hour)
	w.server.Do("ACL", "SETUSER", "default", "-hgetall")
	w.run("prune", "--yes", "--backup", newBackup(t)).exits(3, "unknown redis-denied")
	w.run("list", "--orphaned", "--format", "csv").exits(3).says("may be incomplete")
	w.holds(24)

	w.server.Do("ACL", "SETUSER", "default", "+hgetall")
	w.server.Do("CONFIG", "SET", "maxmemory", "1")
	backup := newBackup(t)
	w.run("prune", "--yes", "--backup", backup).exits(0)
	w.run("prune", "--restore", backup).exits(3, "unknown redis-out-of-memory")
	w.holds(4)
}

func TestPruneStopsWhenADeadOwnerShowsLife(t *testing.T) {
	t.Parallel()
	for name, revive := range map[string]func(*world){
		"answers":  func(w *world) { w.fleet[0].Update(func(info *simfleet.Info) { info.Instance = "dead" }) },
		"rewrites": func(w *world) { w.orphan("dead", 400, 2*time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := standalone(t).intercept().listingPublishers(newVersion)
			w.orphan("dead", 400, time.Hour)
			args := []string{"prune", "--yes", "--dead", "dead", "--reason", "lost", "--backup", newBackup(t)}
			o := w.meanwhile(args, word("evalsha"), 1, func() { revive(w) }).exits(1, "fail prune-owner-alive")
			if left := len(w.snapshot()); left < 304 {
				o.fail("want it to stop after the first batch, and %d records are left", left)
			}
		})
	}
}

// The test data was written by the first release that had prune.
func TestPruneRestoresABackupOfAnEarlierRelease(t *testing.T) {
	t.Parallel()
	const backup = "testdata/prune-backup-version-1.jsonl"
	w := standalone(t)
	w.run("prune", "--restore", backup).exits(1, "fail backup-foreign")
	if o := w.run("prune", "--restore", backup, "--other-redis").exits(0).says(`"restored": 3`); len(o.Findings) > 0 {
		o.fail("want no warning")
	}
	w.holds(3)
	for key, want := range map[string]struct {
		execution string
		expires   bool
	}{"iforever": {"a", false}, "ilong": {"b", true}, "i\xfe": {"c\xff", true}} {
		value, ttl := w.client.Get(t.Context(), prefix+key).Val(), w.client.TTL(t.Context(), prefix+key).Val()
		if !strings.Contains(value, `"execution_id":"`+want.execution+`"`) || (ttl > 0) != want.expires {
			t.Errorf("%q came back as %q, with the TTL %v", key, value, ttl)
		}
	}
}

func TestListRows(t *testing.T) {
	t.Parallel()
	w := standalone(t).listingPublishers(newVersion)
	w.orphan("dead", 40_000, time.Hour) // enough to need the temporary file
	w.server.Do("SET", prefix+"=SUM(A1)", `{"execution_id":"@x;=y\u001b[2J"}`)

	rows, err := csv.NewReader(strings.NewReader(w.run("list", "--format", "csv").exits(0).stdout)).ReadAll()
	check(t, err)
	states, formula := map[string]int{}, regexp.MustCompile("(^|;)[-=+@]|\x1b")
	for _, row := range rows[1:] {
		states[row[5]]++
		if formula.MatchString(row[0]) || formula.MatchString(row[6]) {
			t.Errorf("the row %q is not safe", row)
		}
	}
	if states["replaced"] != 40_000 || states[""] != 1 || len(rows) != 40_006 {
		t.Errorf("the states are %v", states)
	}

	lines := start(t, nil, "list", "--redis", w.server.Addr, "--class", "lifecycle", "--format", "jsonl").wait().exits(0).stdout
	first, _, _ := strings.Cut(lines, "\n")
	if strings.Count(lines, "\n") != 2 || !json.Valid([]byte(first)) {
		t.Errorf("want two lines of JSON:\n%s", lines)
	}
	out, err := exec.Command("sh", "-c", `{ "$0" list --redis "$1"; echo "exit $?" >&2; } | head -n 1 >/dev/null`, binary, w.server.Addr).CombinedOutput()
	if err != nil || string(out) != "exit 0\n" {
		t.Errorf("a closed pipe gave %v: %s", err, out)
	}
}

func TestPruneKeepsToItsEnvironmentAndPassesTheFence(t *testing.T) {
	t.Parallel()
	w := standalone(t).listingPublishers(newVersion)
	w.publisherKeys = []string{"lifecycle_writes: after_gate"}
	w.topKeys = []string{"environment: production"}
	w.run("apply").exits(0)
	w.orphan("dead", 20, time.Hour)
	w.topKeys = []string{"environment: staging"}
	w.run("prune", "--yes", "--backup", newBackup(t)).exits(1, "fail gate-other-environment")
	w.holds(24)

	w.topKeys = nil
	if !ancient(w.server) {
		// This is the rule that a fence leaves on route keys. The history's key is outside it.
		w.server.Do("ACL", "SETUSER", "default", "-eval", "-evalsha", "+evalsha|"+prune.Script.SHA1(), "(+eval +evalsha ~[^s]*)")
	}
	w.run("prune", "--yes", "--backup", newBackup(t)).exits(0)
	w.holds(4)
}
