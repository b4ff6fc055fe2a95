//go:build bench

package bench_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/simfleet"
	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/routetest"
	"example.com/routegate/internal/testbed/stockfleet"
)

// listingFleet is publishers that list their sandboxes, each of which has its route.
type listingFleet struct {
	server     *redistest.Server
	publishers []*simfleet.Publisher
	addrs      []string
	plan       string
}

func newListingFleet(b *testing.B, size, sandboxesEach, configBytes int) listingFleet {
	f := listingFleet{server: redistest.Start(b)}
	for i := range size {
		info := simfleet.Info{Instance: stockfleet.NewID(), Version: "0.17.0", Commit: "9f3c2ab", ConfigBytes: configBytes}
		p, err := simfleet.Start(fmt.Sprintf("127.1.%d.%d:0", i/250, 1+i%250), info)
		expect.NoError(b, err)
		b.Cleanup(p.Stop)
		f.publishers, f.addrs = append(f.publishers, p), append(f.addrs, p.Addr())
	}
	routetest.Batch(b, f.server.Client, size*sandboxesEach, func(pipe redis.Pipeliner, i int) {
		p, vm := f.publishers[i%size], stockfleet.NewVM()
		p.Enter(simfleet.Sandbox{ID: vm.Sandbox, Execution: vm.Execution, Started: time.Now()})
		pipe.Set(b.Context(), vm.Key(), routeOf(p, vm), 24*time.Hour)
	})
	f.plan = plan(b, f.server.Addr, "{type: grpc, timeout: 30s}", write(b, strings.Join(f.addrs, "\n")))
	return f
}

func routeOf(p *simfleet.Publisher, vm stockfleet.VM) string {
	return fmt.Sprintf(`{"orchestrator_id":%q,"orchestrator_ip":%q,"execution_id":%q,"lifecycle_id":%q,"sandbox_started_at":%q,"sandbox_max_length_in_hours":%d}`,
		p.Info().Instance, p.IP(), vm.Execution, vm.Lifecycle, time.Now().UTC().Format(time.RFC3339Nano), vm.MaxHours)
}

func (e entrant) mustSay(b *testing.B, text string) {
	b.Helper()
	if output := string(e.run(b).output); !strings.Contains(output, text) {
		b.Fatalf("%s did not say %s: %.2000s", e.name, text, output)
	}
}

func BenchmarkAudit(b *testing.B) {
	program := filepath.Join(b.TempDir(), "auditrival")
	if out, err := exec.Command("go", "build", "-tags", "bench", "-o", program, "./auditrival").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	for _, c := range []struct{ each, turns int }{{100, 5}, {1000, 1}} {
		b.Run(fmt.Sprint(c.each, "each"), func(b *testing.B) {
			f := newListingFleet(b, 1000, c.each, 2000)
			ours := command("routegate audit", "audit", "-f", f.plan, "--format", "json")
			theirs := entrant{"one pass with generated gRPC code", append([]string{program, f.server.Addr}, f.addrs...)}
			ours.mustSay(b, fmt.Sprintf(`"right": %d,`, 1000*c.each))
			theirs.mustSay(b, fmt.Sprintf("routes %d running %[1]d missing 0 orphans 0", 1000*c.each))
			race(b, fmt.Sprintf("1,000 publishers, %d sandboxes each, 2 KB of config", c.each), c.turns, uncounted, only(f.server), ours, theirs)
			printPeakMemory(b, ours)
			printPeakMemory(b, theirs)
		})
	}
}

func BenchmarkExplainAndPruneAFew(b *testing.B) {
	const orphans = 5
	f := newListingFleet(b, 1000, 100, 2000)
	p, lost := f.publishers[0], stockfleet.NewVM()
	audit := command("routegate audit", "audit", "-f", f.plan)
	right := command("explain, a right route", "explain", p.Sandboxes()[0].ID, "-f", f.plan)
	right.mustSay(b, "The route is right")
	audited := race(b, "1,000 publishers, 100 sandboxes each", 5, uncounted, only(f.server), audit, right)
	compare := func(name string, l lap) {
		fmt.Printf("  %-56s %8.3fs %6.2fx %9.3fs %8.3fs\n", name, l.wall.Seconds(), l.wall.Seconds()/audited.wall.Seconds(), l.client.Seconds(), l.redis.Seconds())
	}

	p.Enter(simfleet.Sandbox{ID: lost.Sandbox, Execution: lost.Execution})
	missing := entrant{"explain, a missing route", []string{"sh", "-c", `"$@"; test $? = 1`, "sh", routegate, "explain", lost.Sandbox, "-f", f.plan}}
	missing.mustSay(b, "has no route")
	for range 3 {
		compare(missing.name, missing.run(b, f.server))
	}
	p.Leave(simfleet.Sandbox{ID: lost.Sandbox, Execution: lost.Execution})

	for range 3 {
		routetest.Batch(b, f.server.Client, orphans, func(pipe redis.Pipeliner, i int) {
			vm := stockfleet.NewVM()
			vm.MaxHours = 0
			pipe.Set(b.Context(), vm.Key(), routeOf(f.publishers[i], vm), 0)
		})
		pruned := command("prune", "prune", "-f", f.plan, "--yes", "--backup", filepath.Join(b.TempDir(), "backup")).run(b, f.server)
		if !strings.Contains(string(pruned.output), fmt.Sprint("Deleted ", orphans, " records")) {
			b.Fatalf("not every orphan was deleted: %.2000s", pruned.output)
		}
		compare("prune, five orphans with no expiry", pruned)
	}
}
