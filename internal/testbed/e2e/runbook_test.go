package e2e_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/routegate/internal/simfleet"
	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/routetest"
)

// TestRunbook acts out docs/runbook.md on the plan that it shows. With -v it prints every report.
func TestRunbook(t *testing.T) {
	t.Parallel()
	const recordsEach = 10
	w, port := clustered(t, 1, redistest.Options{}), testbed.FreePort()
	var hosts string
	for i := range 300 {
		p := w.unlisted(fmt.Sprintf("127.0.%d.%d:%d", 1+i/100, 1+i%100, port), oldVersion)
		w.fleet, hosts = append(w.fleet, p), hosts+p.IP()+"\n"
		w.own(p, 0, recordsEach)
	}
	straggler, dead := w.fleet[113], w.fleet[202]
	hosts = strings.Replace(hosts, straggler.IP()+"\n", "", 1) // service discovery has dropped it
	var blocks []string
	for _, rest := range strings.Split(read(t, "../../../docs/runbook.md"), "```yaml\n")[1:] {
		block, _, _ := strings.Cut(rest, "```")
		blocks = append(blocks, strings.NewReplacer("hosts.txt", file(t, "hosts.txt", hosts), "port: 5008", fmt.Sprint("port: ", port),
			"2027-02-01", "2127-02-01").Replace(block))
	}
	plan := blocks[0]
	begin := func(args ...string) *running {
		return start(t, variables{"REDIS_CLUSTER_URL": w.server.Addr, "USER": "oncall"}, append(args, "-f", file(t, "routegate.yaml", plan))...)
	}
	step := func(args ...string) outcome {
		o := begin(args...).wait()
		t.Logf("$ routegate %s\n%s", strings.Join(args, " "), o.stdout)
		return o
	}
	deploy := func(wave int) {
		for _, p := range w.fleet[100*wave-100 : 100*wave] {
			if p != straggler && p != dead {
				w.upgrade(p, recordsEach)
				w.own(p, recordsEach, 0)
			}
		}
	}

	step("validate").exits(0)
	step("scan").exits(0).says("3,000 legacy (100.0%)")
	step("pin").exits(0).says("6 of 6 nodes, proven on 3 shards")
	step("preflight").exits(1).says("300 publishers run 0.16.1")

	waiting := begin("verify", "--only", "127.0.1.0/24", "--wait", "1m")
	waiting.await("Waiting: 0 of 100 current")
	deploy(1)
	waiting.wait().exits(0).says("100 current")

	straggler.Update(func(info *simfleet.Info) { info.Status = simfleet.Draining })
	deploy(2)
	step("verify", "--only", "127.0.2.0/24").exits(1).says(straggler.Addr() + " (draining) runs 0.16.1")
	dead.Stop()
	deploy(3)
	step("preflight").exits(1).says("298 current, 1 outdated, 1 unknown")
	w.upgrade(straggler, recordsEach)
	w.own(straggler, 1, 0)
	step("apply").exits(3).says(dead.Addr(), "did not answer")

	plan += blocks[1]
	step("apply", "--dry-run").exits(0).says("299 current, 1 waived")
	step("apply", "--reason", "change 1234").exits(0).says("open, epoch 1")
	step("rollback", "--reason", "routes are missing").exits(0)
	step("apply").exits(1).says("routes are missing")
	step("apply", "--after-rollback").exits(0)
	step("status").exits(0).says("1 waiver: change 1234")

	draining := begin("scan", "--max-legacy", "0", "--wait", "1m")
	draining.await("Waiting: 10 legacy records")
	for i := range recordsEach {
		check(t, w.client.PExpireAt(context.Background(), routetest.Set{Name: dead.Info().Instance}.Key(i), time.Now()).Err())
	}
	draining.wait().exits(0).says("No legacy records")
}
