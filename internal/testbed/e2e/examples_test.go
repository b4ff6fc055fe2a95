package e2e_test

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/simfleet"
	"example.com/routegate/internal/testbed/stockscripts"
)

// example copies an example plan to a new folder, as its user would, with the given replacements.
func example(t *testing.T, name string, replacements ...string) string {
	text := read(t, "../../../plans/examples/"+name)
	for i := 0; i < len(replacements); i += 2 {
		if !strings.Contains(text, replacements[i]) {
			t.Fatalf("%s has no %q", name, replacements[i])
		}
		text = strings.Replace(text, replacements[i], replacements[i+1], 1)
	}
	return file(t, filepath.Base(name), text)
}

// stockExample fills in an E2B example, beside the source of the newest release.
func stockExample(t *testing.T, name string, publisher *simfleet.Publisher) string {
	plan := example(t, name, "min_version: FILL_IN", "min_version: "+newVersion, "sha1: FILL_IN", "sha1: "+scriptWithFix.SHA1(),
		"port: 5008", "timeout: 30s, port: "+strconv.Itoa(publisher.Port()))
	check(t, os.WriteFile(plan, []byte(strings.Replace(read(t, plan), "stable_for: 1m", "stable_for: 1s", 1)), 0o600))
	check(t, os.WriteFile(filepath.Join(filepath.Dir(plan), "catalog_redis.go"), []byte(stockscripts.Newest().GoFile()), 0o600))
	return plan
}

func TestE2BExamplesFitTheNewestRelease(t *testing.T) {
	t.Parallel()
	p := standalone(t).unlisted("127.0.0.1:0", newVersion)
	run(t, nil, "validate", stockExample(t, "e2b-kubernetes.yaml", p), stockExample(t, "e2b-nomad.yaml", p)).exits(0)
}

func TestMinimalExample(t *testing.T) {
	t.Parallel()
	w := standalone(t)
	p := w.unlisted("127.0.0.1:0", newVersion)
	w.own(p, 2, 0)
	plan := stockExample(t, "minimal.yaml", p)
	run(t, variables{"REDIS_URL": w.server.Addr}, "apply", "-f", plan).exits(0).gate(true, 1)
}

func TestCatalogFleetExample(t *testing.T) {
	t.Parallel()
	w := standalone(t)
	args := []string{"apply", "-f", example(t, "catalog-fleet.yaml"), "--redis", w.server.Addr}
	first := w.follower("a", "127.0.0.1", "2.0.0")
	check(t, first.Start(context.Background(), catalog.Sandbox{ID: "i1", ExecutionID: "e", LifecycleID: "l"}))
	w.follower("b", "127.0.0.2", "2.1.0")
	run(t, nil, args...).exits(3, "unknown publisher-no-heartbeat").says("127.0.0.3")
	w.follower("c", "127.0.0.3", "2.0.0")
	run(t, nil, append(args, "--wait", "30s")...).exits(0).counts(0, 1, 0).gate(true, 1)
	check(t, first.Start(context.Background(), catalog.Sandbox{ID: "i2", ExecutionID: "e", LifecycleID: "l"}))
	w.run("scan").counts(1, 1, 0)
}

func TestAReleasesScriptDriftsFromItsPin(t *testing.T) {
	t.Parallel()
	w := standalone(t)
	plan := stockExample(t, "e2b-nomad.yaml", w.unlisted("127.0.0.1:0", newVersion))
	run(t, nil, "pin", "-f", plan, "--redis", w.server.Addr).exits(0).says(`"proven": true`)
	source := filepath.Join(filepath.Dir(plan), "catalog_redis.go")
	check(t, os.WriteFile(source, []byte(strings.Replace(read(t, source), "return 2", "return 1", 1)), 0o600))
	run(t, nil, "validate", "-f", plan).exits(2).says("sha1")
}
