package e2e_test

import (
	"encoding/base64"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/routegate/internal/testbed/certtest"
	"example.com/routegate/internal/testbed/redistest"
)

// withFixedPublisher adds a publisher that owns only lifecycle records.
func (w *world) withFixedPublisher(version string) *world {
	p := w.unlisted("127.0.1.1:0", version)
	w.fleet = append(w.fleet, p)
	w.own(p, 2, 0)
	return w
}

func TestThePipelinesCommandsRun(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"github-actions.yml", "gitlab-ci.yml"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ca := certtest.NewCA(t)
			w := around(t, redistest.StartWith(t, redistest.Options{CA: ca, Password: password})).withFixedPublisher("2.0.0")
			checkout := t.TempDir()
			check(t, os.Symlink(binary, filepath.Join(checkout, "routegate")))
			check(t, os.CopyFS(filepath.Join(checkout, "plans"), os.DirFS("../../../plans/examples/environments")))
			// A list of addresses takes the place of staging's Kubernetes cluster.
			local := "extends: staging.yaml\npublishers: {stable_for: 1ms, inventory: [static: [\"" + w.fleet[0].Addr() + "\"]]}\n"
			check(t, os.WriteFile(filepath.Join(checkout, "plans/local.yaml"), []byte(local), 0o600))

			for _, line := range regexp.MustCompile(`\./routegate .*`).FindAllString(read(t, "../../../docs/ci/"+name), -1) {
				step := exec.Command("sh", "-c", line)
				step.Dir = checkout
				step.Env = []string{
					"PLAN=plans/local.yaml", "TICKET=change 1234", "GITHUB_STEP_SUMMARY=summary.md",
					"REDIS_CLUSTER_URL=" + w.server.Addr, "REDIS_PASSWORD=" + password, "REDIS_TLS_ENABLED=true",
					"REDIS_TLS_CA_BASE64=" + base64.StdEncoding.EncodeToString([]byte(read(t, ca.CertFile))),
				}
				out, err := step.CombinedOutput()
				if err != nil {
					t.Fatalf("%s: %v\n%s", line, err, out)
				}
			}
			for _, report := range []string{"evidence.md", "evidence.json"} {
				evidence := read(t, filepath.Join(checkout, report))
				if !strings.Contains(evidence, "change 1234") || !strings.Contains(evidence, "staging") {
					t.Errorf("%s lacks the ticket or the environment:\n%s", report, evidence)
				}
			}
		})
	}
}
