package e2e_test

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/simfleet"
	"example.com/routegate/internal/testbed/stockscripts"
	"example.com/routegate/lua"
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
	return file(t, name, text)
}

// stockExample fills in an E2B example, beside the source of the newest release.
func stockExample(t *testing.T, name string, publisher *simfleet.Publisher) string {
	plan := example(t, name, "min_version: FILL_IN", "min_version: "+newVersion, "stable_for: 1m", "stable_for: 1s",
		"port: 5008", "port: "+strconv.Itoa(publisher.Port()),
		"sha1: FILL_IN", "sha1: "+lua.Script{Source: stockscripts.NewestOwner}.SHA1())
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
	plan := example(t, "minimal.yaml", "port: 5008", "port: "+strconv.Itoa(p.Port()))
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

// captures returns the first group of each match. It fails the test if there
// is none, since a check of no names would pass.
func captures(t *testing.T, pattern, text string) []string {
	t.Helper()
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("nothing matches %s in %.80q", pattern, text)
	}
	return found
}

// gaugeNames reads the source, since no one run writes every gauge.
func gaugeNames(t *testing.T) []string {
	var names []string
	for _, name := range captures(t, `g\.set\("([a-z_]+)"`, read(t, "../../cli/report/prometheus.go")) {
		names = append(names, "routegate_"+name)
	}
	return names
}

func TestTheAlertsReadOnlyRealGauges(t *testing.T) {
	t.Parallel()
	gauges := gaugeNames(t)
	for _, name := range captures(t, `(routegate_[a-z_]+)`, readAll(t, "../../../docs/ci/alerts*.yml")) {
		if !slices.Contains(gauges, name) {
			t.Errorf("an alert reads %s, which no command writes", name)
		}
	}
}

// readAll joins the files that match a pattern.
func readAll(t *testing.T, pattern string) string {
	paths, err := filepath.Glob(pattern)
	check(t, err)
	if len(paths) == 0 {
		t.Fatalf("no file matches %s", pattern)
	}
	var text strings.Builder
	for _, path := range paths {
		text.WriteString(read(t, path))
	}
	return text.String()
}

func TestTheManualListsEveryMetricCommandAndFlag(t *testing.T) {
	t.Parallel()
	manual, commands := readAll(t, "../../../docs/*.md"), read(t, "../../../docs/commands.md")
	want := func(page, name string) {
		if !strings.Contains(page, name) {
			t.Errorf("the manual lacks %s", name)
		}
	}
	for _, name := range gaugeNames(t) {
		want(manual, "`"+name+"`")
	}
	for _, command := range captures(t, `(?m)^   ([a-z]+)  `, start(t, nil, "--help").wait().stdout) {
		want(commands, "| `"+command)
		help := start(t, nil, command, "--help").wait().stdout
		if wide := regexp.MustCompile(`.{81,}`).FindString(help); wide != "" {
			t.Errorf("a line of help is too wide: %s", wide)
		}
		for _, flag := range captures(t, `(?m)^   (--[a-z-]+)`, help) {
			want(commands, "`"+flag)
		}
	}
}
