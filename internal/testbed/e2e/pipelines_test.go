package e2e_test

import (
	"encoding/base64"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/certtest"
	"example.com/routegate/internal/testbed/redistest"
)

// pipeline is a checkout with the example plans, beside a fleet of one outdated publisher.
type pipeline struct {
	*world
	checkout string
	ca       *certtest.CA
}

func newPipeline(t *testing.T) pipeline {
	p := pipeline{ca: certtest.NewCA(t)}
	p.world = around(t, redistest.StartWith(t, redistest.Options{CA: p.ca, Password: password}))
	old := p.unlisted("127.0.1.1:0", oldVersion)
	p.fleet = append(p.fleet, old)
	p.own(old, 0, 2)

	plans := filepath.Dir(stockExample(t, "environments/base.yaml", old))
	for _, name := range []string{"staging.yaml", "production-eu.yaml", "production-us.yaml"} {
		check(t, os.WriteFile(filepath.Join(plans, name), []byte(read(t, repository+"plans/examples/environments/"+name)), 0o600))
	}
	// A list of addresses takes the place of staging's Kubernetes cluster.
	local := "extends: staging.yaml\npublishers: {inventory: [static: [" + old.IP() + "]]}\n"
	check(t, os.WriteFile(filepath.Join(plans, "local.yaml"), []byte(local), 0o600))
	p.checkout = t.TempDir()
	check(t, os.Symlink(plans, filepath.Join(p.checkout, "plans")))
	check(t, os.Symlink(binary, filepath.Join(p.checkout, "routegate")))
	return p
}

// begin starts one line of a job. finish requires that it succeeds.
func (p pipeline) begin(line string) (output *buffer, finish func()) {
	output = new(buffer)
	step := exec.CommandContext(p.t.Context(), "sh", "-c", "exec "+line)
	step.Dir, step.Stdout, step.Stderr, step.SysProcAttr = p.checkout, output, output, testbed.DieWithParent()
	step.Env = []string{
		"PLAN=plans/local.yaml", "TICKET=change 1234", "GITHUB_STEP_SUMMARY=summary.md",
		"REDIS_CLUSTER_URL=" + p.server.Addr, "REDIS_PASSWORD=" + password, "REDIS_TLS_ENABLED=true",
		"REDIS_TLS_CA_BASE64=" + base64.StdEncoding.EncodeToString([]byte(read(p.t, p.ca.CertFile))),
	}
	check(p.t, step.Start())
	return output, func() {
		if err := step.Wait(); err != nil {
			p.t.Fatalf("%s: %v\n%s", line, err, output)
		}
	}
}

func (p pipeline) runLine(line string) {
	_, finish := p.begin(line)
	finish()
}

func TestThePipelinesTakeAnOldFleetThroughItsDeploy(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"github-actions.yml", "gitlab-ci.yml"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			lines := captures(t, `(?m)(?:run:|-) (\./.*)$`, read(t, repository+"docs/ci/"+name))
			order := []string{"./routegate validate", "./routegate preflight --before-deploy", "./deploy", "./routegate verify", "./routegate apply"}
			if !slices.EqualFunc(lines, order, strings.HasPrefix) {
				t.Fatalf("the steps are %q", lines)
			}
			p := newPipeline(t)
			p.runLine(lines[0])
			p.runLine(lines[1])

			// A deploy returns before the old build has drained.
			output, finish := p.begin(lines[3])
			testbed.Eventually(t, "the wait", func() bool { return strings.Contains(output.String(), "Waiting: 0 of 1 current") })
			p.upgrade(p.fleet[0], 2)
			p.own(p.fleet[0], 2, 0)
			finish()

			p.runLine(lines[4])
			for _, report := range []string{"evidence.md", "evidence.json"} {
				evidence := read(t, filepath.Join(p.checkout, report))
				if !strings.Contains(evidence, "change 1234") || !strings.Contains(evidence, "staging") {
					t.Errorf("%s lacks the ticket or the environment:\n%s", report, evidence)
				}
			}
		})
	}
}
