package e2e_test

import (
	"encoding/json"
	"strings"
	"testing"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/simfleet"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/routetest"
)

// runSandboxOf makes a publisher list the sandbox of a record, and returns the record's key.
func (w *world) runSandboxOf(p *simfleet.Publisher, key string) string {
	var record struct {
		Execution string `json:"execution_id"`
	}
	check(w.t, json.Unmarshal([]byte(w.client.Get(w.t.Context(), key).Val()), &record))
	p.Enter(simfleet.Sandbox{ID: strings.TrimPrefix(key, catalog.DefaultPrefix), Execution: record.Execution})
	return key
}

// It runs under the manual's ACLs, which deny CONFIG, ROLE, WAIT and CLUSTER SHARDS.
func TestRolloutOnACluster(t *testing.T) {
	t.Parallel()
	w := clustered(t, 1, redistest.Options{}).publishers(newVersion, newVersion, oldVersion)
	w.own(w.fleet[0], 300, 200)
	w.server = w.cluster.Nodes[4] // any one node will do, a replica too
	reader, writer := w.as("read"), w.as("apply")
	before := w.snapshot()

	scan := reader.run("scan").exits(0).counts(304, 204, 0)
	for _, shard := range scan.Records.Shards {
		if shard.Legacy == 0 || len(scan.Records.Shards) != 3 {
			scan.fail("want legacy records on each of three shards")
		}
	}
	reader.run("pin", "--check").exits(1, "fail script-missing")
	reader.run("pin").exits(3, "unknown redis-denied")
	pin := writer.run("pin").exits(0).pinned(6)
	for _, n := range pin.Scripts[0].Nodes {
		if n.Proven != (n.Role == "primary") {
			pin.fail("want a proof on every primary")
		}
	}
	reader.run("pin", "--check").exits(0).pinned(6)

	old := w.fleet[2]
	reader.run("verify").exits(1, "fail publisher-outdated").says(old.Addr())
	reader.run("preflight").exits(1, "fail publisher-outdated").gate(false, 0)
	writer.run("apply").exits(1, "fail publisher-outdated").gate(false, 0)

	w.upgrade(old, 0)
	reader.run("apply", "--dry-run").exits(0, "warn publisher-replaced").gate(false, 0)
	if opened := writer.run("apply").exits(0).gate(true, 1); opened.has("warn gate-unreplicated") || !opened.Gate.Changed {
		opened.fail("want a change that the replica has confirmed")
	}
	if again := writer.run("apply").exits(0).gate(true, 1); again.Gate.Changed {
		again.fail("want no change")
	}
	reader.run("preflight").exits(0).gate(true, 1)
	reader.run("explain", w.runSandboxOf(w.fleet[0], routetest.Set{Name: w.fleet[0].Info().Instance}.Key(0))).exits(0)

	writer.run("rollback", "--reason", "a drill").exits(0).gate(false, 2).says("race")
	reader.run("preflight").exits(1, "fail gate-rolled-back")
	writer.run("apply").exits(1, "fail gate-rolled-back").says("a drill", "--after-rollback")
	writer.run("apply", "--after-rollback").exits(0).gate(true, 3)

	status := reader.run("status").exits(0).gate(true, 3)
	if h := status.Gate.History; len(h) != 3 || h[1].Reason != "a drill" || h[1].Enabled || h[2].By == "" || len(h[2].Digest) != 64 {
		status.fail("want who, why and the plan's digest in the history")
	}
	if changed := before.Changed(w.snapshot(), 0); changed > 0 {
		t.Errorf("%d route records changed", changed)
	}
	for _, node := range w.cluster.Primaries() {
		if left := node.Do("KEYS", "routegate:proof:*"); left != "[]" {
			t.Errorf("scratch keys were left: %s", left)
		}
	}
}

func TestPinsOutliveAPromotionAndNotARestart(t *testing.T) {
	t.Parallel()
	w := clustered(t, 1, redistest.Options{}).publishers(newVersion)
	w.run("preflight").exits(0, "warn script-missing")
	w.run("apply").exits(0).pinned(6)
	promoted := w.cluster.Failover(w.cluster.Nodes[1])
	w.run("pin", "--check").exits(0).pinned(6)

	promoted.Do("SAVE")
	promoted.Restart()
	w.cluster.Settle()
	// Redis 6.2 keeps scripts in the file that a replica loads.
	promoted.Do("SCRIPT", "FLUSH")
	w.run("pin", "--check").exits(1, "fail script-missing").says(promoted.Addr + " (primary) lacks")
	w.run("preflight").exits(1, "fail script-missing").gate(true, 1)
	w.run("pin").exits(0).pinned(6)
	w.run("preflight").exits(0)
}

func TestDemo(t *testing.T) {
	t.Parallel()
	// The operator's own variables must not reach the demo's commands.
	demo := start(t, variables{"REDIS_TLS_ENABLED": "true", "REDIS_PASSWORD": password}, "demo", "--keep")
	demo.await("apply --after-rollback -f")
	text := demo.stdout.String()
	for _, want := range []string{"answers: deleted", "route is gone", "below 0.17.0", "(exit 1)", "open, epoch 1", "answers: superseded"} {
		_, rest, found := strings.Cut(text, want)
		if !found {
			t.Fatalf("want %q next in:\n%s", want, demo.stdout.String())
		}
		text = rest
	}
	tried := 0
	for line := range strings.Lines(text) {
		if args, ok := strings.CutPrefix(line, "  "+binary); ok {
			start(t, nil, strings.Fields(args)...).wait().exits(0)
			tried++
		}
	}
	if tried < 5 {
		t.Errorf("the demo suggested %d commands", tried)
	}
	start(t, nil, "demo").wait().exits(0)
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
