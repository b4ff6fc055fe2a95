//go:build tools

package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/routegate/internal/gate"
)

// tool runs a program from PATH, which must succeed.
func tool(t *testing.T, input string, argv ...string) string {
	t.Helper()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin = strings.NewReader(input)
	cmd.Env = append(os.Environ(), "HOME="+t.TempDir(), "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s\n%s", argv, err, out, input)
	}
	return string(out)
}

func TestWithPromtool(t *testing.T) {
	t.Parallel()
	w := hostileWorld(t)
	for _, command := range []string{"validate", "scan", "pin", "verify", "preflight", "status", "audit"} {
		metrics := w.run(command, "--format", "prometheus").says("routegate_verdict").stdout
		tool(t, metrics, "promtool", "check", "metrics")
	}
	tool(t, "", "promtool", "check", "rules", "../../../docs/ci/alerts.yml")
	tool(t, "", "promtool", "test", "rules", "../../../docs/ci/alerts_test.yml")
}

func TestWithPromtoolOnARealWatch(t *testing.T) {
	t.Parallel()
	w := standalone(t).withFixedPublisher(newVersion)
	w.topKeys = []string{"environment: staging"}
	w.run("apply").exits(0)
	listen := nowhere()
	watch := w.nextPlan().start("watch", "--heal", "--interval", "50ms", "--listen", listen)

	// pages requires these pages, as a JSON list's items, if /metrics stays as it is for half an hour.
	pages := func(want string) {
		t.Helper()
		var series []string
		for line := range strings.Lines(scrape(listen)) {
			if strings.HasPrefix(line, "routegate_") {
				cut := strings.LastIndex(line, " ")
				series = append(series, fmt.Sprintf("{series: %q, values: %sx30}", line[:cut], strings.TrimSpace(line[cut:])))
			}
		}
		rules, err := filepath.Abs("../../../docs/ci/alerts.yml")
		check(t, err)
		tool(t, "", "promtool", "test", "rules", file(t, "test.yml", fmt.Sprintf(`rule_files: [%q]
tests:
  - interval: 1m
    input_series: [%s]
    promql_expr_test:
      - {expr: 'group by (alertname) (ALERTS{severity="page",alertstate="firing"})', eval_time: 30m, exp_samples: [%s]}
`, rules, strings.Join(series, ", "), want)))
	}
	watch.awaitLast(fails, "below 0.18.0")
	pages("")
	w.server.Do("DEL", gate.StateKey)
	watch.awaitLast(fails, "gate-vanished")
	pages(`{labels: '{alertname="RoutegateGateVanished"}', value: 1}`)
}

// No container engine is needed: the build stage's command runs here, and its product runs alone in an empty root.
func TestWithTheContainerfile(t *testing.T) {
	t.Parallel()
	text := read(t, "../../../docs/deploy/Containerfile")
	argument := func(pattern string) string {
		match := regexp.MustCompile("(?m)^" + pattern + "$").FindStringSubmatch(text)
		if match == nil {
			t.Fatalf("the Containerfile has no line like %s", pattern)
		}
		return match[1]
	}
	if version := argument(`FROM golang:(\S+) AS build`); !strings.Contains(read(t, "../../../go.mod"), "\ngo "+version+".") {
		t.Errorf("the Containerfile builds with Go %s, and go.mod names another", version)
	}
	root := t.TempDir()
	build := exec.Command("sh", "-c", strings.Replace(argument("RUN (.*)"), "/out/", root+"/", 1))
	build.Dir = "../../.."
	out, err := build.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	w := standalone(t).withFixedPublisher("0.30.0")
	check(t, os.WriteFile(filepath.Join(root, "routegate.yaml"), []byte(read(t, w.plan())), 0o600))
	user := argument(`USER ([1-9]\d*):\d+`)
	tool(t, "", "unshare", "--map-user", user, "--root", root, argument(`ENTRYPOINT \["(.*)"\]`), "apply")
}

func TestWithActionlint(t *testing.T) {
	t.Parallel()
	if out := tool(t, "", "actionlint", "../../../docs/ci/github-actions.yml"); out != "" {
		t.Error(out)
	}
}

func TestWithShells(t *testing.T) {
	t.Parallel()
	if out := tool(t, "", "fish", "-c", "routegate completion fish | source; complete -C 'routegate apply --dr'"); !strings.HasPrefix(out, "--dry-run") {
		t.Errorf("fish offers %q", out)
	}
	// zsh completes only at a terminal, which zpty provides.
	const session = `
zmodload zsh/zpty
zpty shell zsh -f
zpty -w shell 'autoload compinit; compinit -u; source <(routegate completion zsh)'
zpty -w -n shell $'routegate apply --dr\t'
for i in {1..300}; do
  zpty -r -t shell chunk && seen+=$chunk || sleep 0.1
  [[ $seen == *y-run* ]] && break
done
zpty -d shell
print -r -- $seen`
	if out := tool(t, "", "zsh", "-fc", session); !strings.Contains(out, "y-run") {
		t.Errorf("zsh shows %q", out)
	}
}
