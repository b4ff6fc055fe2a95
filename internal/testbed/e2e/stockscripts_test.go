package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/stockscripts"
	"example.com/routegate/lua"
)

// planWithOwnerScript returns the world's plan, with source pinned as its only
// script, the way that E2B's newest release declares it.
func (w *world) planWithOwnerScript(source string) (plan, sha string) {
	release := stockscripts.Release{{Name: "deleteIfSameOwner", Source: source}}
	goFile := file(w.t, "catalog_redis.go", release.GoFile())
	sha = lua.Script{Source: source}.SHA1()
	scripts := fmt.Sprintf("scripts:\n  - {contract: lifecycle-delete, go_source: {file: %q, name: deleteIfSameOwner}, sha1: %q}\n", goFile, sha)
	return file(w.t, "plan.yaml", strings.Replace(read(w.t, w.plan()), pins(), scripts, 1)), sha
}

func TestApplyWithTheNewestReleasesScript(t *testing.T) {
	t.Parallel()
	w := clustered(t, 1, redistest.Options{}).publishers(newVersion, newVersion)
	plan, sha := w.planWithOwnerScript(stockscripts.NewestOwner)

	preflight := run(t, nil, "preflight", "--plan", plan).exits(0)
	if preflight.has("warn script-unproven") {
		preflight.fail("want no warning for a script that was proven offline")
	}
	applied := run(t, nil, "apply", "--plan", plan).exits(0).gate(true, 1)
	for _, node := range applied.Scripts[0].Nodes {
		if node.Proven != (node.Role == "primary") {
			applied.fail("want a proof on every primary")
		}
	}
	for _, node := range w.nodes() {
		if node.Do("SCRIPT", "EXISTS", sha) != "[1]" {
			t.Errorf("%s lacks the script", node.Addr)
		}
	}
}

func TestABrokenScriptFailsEveryCommandAndIsNeverSent(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion)
	commands := [][]string{{"validate"}, {"pin"}, {"pin", "--check"}, {"preflight"}, {"apply", "--dry-run"}, {"apply"}}
	for source, want := range map[string]string{
		stockscripts.ExecutionOnly:          "execution ID alone",
		"return redis.call('DEL', KEYS[1])": "it deleted it",
		"return return":                     "does not compile",
	} {
		plan, _ := w.planWithOwnerScript(source)
		for _, command := range commands {
			run(t, nil, append(command, "--plan", plan)...).exits(1, "fail script-broken").says(want)
		}
	}
	stats := w.server.Do("INFO", "commandstats")
	if strings.Contains(stats, "cmdstat_script") || strings.Contains(stats, "cmdstat_eval") {
		t.Errorf("Redis ran %s", stats)
	}
}

func TestAScriptThatNeedsAServerNeverPassesCleanlyUnproven(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion)
	plan, _ := w.planWithOwnerScript("cmsgpack.pack(1)" + stockscripts.ExecutionOnly)

	run(t, nil, "pin", "--plan", plan).exits(1, "fail script-broken")
	run(t, nil, "pin", "--check", "--plan", plan).exits(1, "fail script-missing", "warn script-unproven")
	run(t, nil, "validate", "--plan", plan).exits(0, "warn script-unproven")
	run(t, nil, "preflight", "--plan", plan).exits(3, "unknown script-unproven").says("routegate pin")
	run(t, nil, "apply", "--dry-run", "--plan", plan).exits(3, "unknown script-unproven")

	right, _ := w.planWithOwnerScript("cmsgpack.pack(1)" + stockscripts.NewestOwner)
	run(t, nil, "preflight", "--plan", right).exits(3, "unknown script-unproven")
	run(t, nil, "pin", "--plan", right).exits(0)
	run(t, nil, "preflight", "--plan", right).exits(0, "warn script-unproven")
}
