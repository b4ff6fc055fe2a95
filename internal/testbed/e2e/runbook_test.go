package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/routegate/internal/simfleet"
	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/stockscripts"
)

const runbookRecordsEach = 10

// runbook acts out docs/runbook.md on the plan that it shows.
type runbook struct {
	*world
	dir  string
	plan string
	// blocks are the page's YAML blocks: the plan, a waiver, the final limits and the next script.
	blocks          []string
	straggler, dead *simfleet.Publisher
}

// With -v it prints every report.
func TestRunbook(t *testing.T) {
	t.Parallel()
	r := newRunbook(t)
	r.upgradeFleet()
	r.openAndRollBack()
	r.finishMigration()
	r.nextRollout()
}

func newRunbook(t *testing.T) *runbook {
	r := &runbook{world: clustered(t, 1, redistest.Options{}), dir: t.TempDir()}
	port := testbed.FreePort()
	for i := range 300 {
		p := r.unlisted(fmt.Sprintf("127.0.%d.%d:%d", 1+i/100, 1+i%100, port), oldVersion)
		r.fleet = append(r.fleet, p)
		r.own(p, 0, runbookRecordsEach)
	}
	r.straggler, r.dead = r.fleet[113], r.fleet[202]
	r.listAllBut(r.straggler) // service discovery has dropped it
	r.write("catalog_redis.go", stockscripts.Newest().GoFile())

	adapt := strings.NewReplacer("port: 5008", fmt.Sprint("port: ", port), "2027-02-01", "2127-02-01")
	for _, block := range regexp.MustCompile("(?s)( *)```yaml\n(.*?) *```").FindAllStringSubmatch(read(t, "../../../docs/runbook.md"), -1) {
		unindented := regexp.MustCompile("(?m)^"+block[1]).ReplaceAllString(block[2], "")
		r.blocks = append(r.blocks, adapt.Replace(unindented))
	}
	r.plan = strings.Replace(r.blocks[0], "FILL_IN", scriptWithFix.SHA1(), 1)
	if ancient(r.server) {
		r.edit("fence:\n  users: [default]\n", "")
	}
	return r
}

func (r *runbook) write(name, text string) {
	path := filepath.Join(r.dir, name)
	check(r.t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(r.t, os.WriteFile(path, []byte(text), 0o600))
}

func (r *runbook) listAllBut(missing *simfleet.Publisher) {
	var hosts strings.Builder
	for _, p := range r.fleet {
		if p != missing {
			hosts.WriteString(p.IP() + "\n")
		}
	}
	r.write("hosts.txt", hosts.String())
}

func (r *runbook) edit(old, text string) {
	r.t.Helper()
	if !strings.Contains(r.plan, old) {
		r.t.Fatalf("the plan lacks %q:\n%s", old, r.plan)
	}
	r.plan = strings.Replace(r.plan, old, text, 1)
}

func (r *runbook) begin(args ...string) *running {
	r.write("routegate.yaml", r.plan)
	env := variables{"REDIS_CLUSTER_URL": r.server.Addr, "USER": "oncall"}
	return start(r.t, env, append(args, "-f", filepath.Join(r.dir, "routegate.yaml"))...)
}

func (r *runbook) step(args ...string) outcome {
	o := r.begin(args...).wait()
	r.t.Logf("$ routegate %s\n%s", strings.Join(args, " "), o.stdout)
	return o
}

func (r *runbook) deployWave(wave int) {
	for _, p := range r.fleet[100*wave-100 : 100*wave] {
		if p != r.straggler && p != r.dead {
			r.upgrade(p, runbookRecordsEach)
			r.own(p, runbookRecordsEach, 0)
		}
	}
}

func (r *runbook) upgradeFleet() {
	r.step("validate").exits(0)
	r.step("scan").exits(0).says("3,000 legacy (100.0%)")
	r.step("pin").exits(0).says("1 loaded on 6 of 6 nodes, proven on 3 shards")
	r.step("preflight").exits(1).says("0 current, 300 outdated")

	waiting := r.begin("verify", "--only", "127.0.1.0/24", "--wait", "1m")
	waiting.await("Waiting: 0 of 100 current")
	r.deployWave(1)
	waiting.wait().exits(0).says("100 current")

	r.straggler.Update(func(info *simfleet.Info) { info.Status = simfleet.Draining })
	r.deployWave(2)
	r.step("verify", "--only", "127.0.2.0/24").exits(1).says(r.straggler.Addr() + " (draining) runs 0.16.1")
	r.dead.Stop()
	r.deployWave(3)
	r.step("preflight").exits(1).says("298 current, 1 outdated, 1 unknown")
	r.upgrade(r.straggler, runbookRecordsEach)
	r.own(r.straggler, 1, 0)
	r.step("apply").exits(3).says(r.dead.Addr(), "did not answer")
	r.plan += r.blocks[1]
}

func (r *runbook) openAndRollBack() {
	r.step("apply", "--dry-run").exits(0).says("299 current, 1 waived")
	ticket := filepath.Join(r.dir, "change-1234.md")
	r.step("apply", "--reason", "change 1234", "--report", "markdown="+ticket).exits(0).says("open, epoch 1")
	for _, evidence := range []string{"change 1234", "oncall", "powered off", scriptWithFix.SHA1(), r.fleet[299].Addr(), r.cluster.Nodes[5].Addr} {
		if !strings.Contains(read(r.t, ticket), evidence) {
			r.t.Errorf("the ticket lacks %s", evidence)
		}
	}
	r.step("rollback", "--reason", "going back to 0.16.1").exits(0).says("closed by a rollback, epoch 2")
	r.step("apply").exits(1).says("going back")
	r.step("apply", "--after-rollback").exits(0)
	r.step("status").exits(0).says("1 waiver: change 1234")
}

func (r *runbook) finishMigration() {
	r.plan += r.blocks[2]
	r.step("preflight").exits(1).says("10 legacy records", "10 orphaned")
	if o := r.step("list", "--orphaned").exits(0); strings.Count(o.stdout, r.dead.IP()+":") != runbookRecordsEach {
		o.fail("want the dead node's records")
	}
	r.step("prune").exits(0)
	r.step("prune", "--yes", "--reason", "change 1234", "--backup", filepath.Join(r.dir, "pruned.jsonl")).exits(0)
	r.listAllBut(r.dead)
	r.edit(r.blocks[1], "")
	r.step("preflight", "--wait", "25h").exits(0).says("0 legacy", "migration is done")
}

func (r *runbook) nextRollout() {
	r.write("next/catalog_redis.go", stockscripts.Release{{Name: "deleteIfSameOwner", Source: changedScript.Source}}.GoFile())
	oldPin := regexp.MustCompile(`(?s)  - contract.*?sha1:[^\n]*\n`).FindString(r.plan)
	firstPlan := r.plan
	load := startReplacing(r.world, r.fleet[:4], scriptWithFix)

	r.edit(oldPin, oldPin+strings.Replace(r.blocks[3], "FILL_IN", changedScript.SHA1(), 1))
	r.step("apply").exits(0).says("open, epoch 4")

	r.edit("min_version: 0.17.0", "min_version: 0.18.0")
	for i, p := range r.fleet {
		r.runs(p, "0.18.0")
		load.switchScript(p, changedScript)
		if i == 1 {
			r.step("preflight").exits(1).says("guarantee holds")
		}
	}
	r.edit(oldPin, "")
	r.step("apply").exits(0).says("open, epoch 5")
	r.step("preflight").exits(0)
	load.stop()

	r.plan = firstPlan
	r.step("apply").exits(1).says("--downgrade")
}
