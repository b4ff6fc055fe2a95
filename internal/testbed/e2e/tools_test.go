//go:build tools

package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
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
	w := hostileWorld(t)
	var all string
	for _, command := range []string{"validate", "scan", "pin", "verify", "preflight", "status"} {
		metrics := w.run(command, "--format", "prometheus").says("routegate_verdict").stdout
		tool(t, metrics, "promtool", "check", "metrics")
		all += metrics
	}
	tool(t, "", "promtool", "check", "rules", "../../../docs/ci/alerts.yml")
	for _, name := range metricNames.FindAllString(read(t, "../../../docs/ci/alerts.yml"), -1) {
		if !strings.Contains(all, name+"{") {
			t.Errorf("an alert reads %s, which no command writes", name)
		}
	}
}

func TestWithActionlint(t *testing.T) {
	if out := tool(t, "", "actionlint", "../../../docs/ci/github-actions.yml"); out != "" {
		t.Error(out)
	}
}

func TestWithShells(t *testing.T) {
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
