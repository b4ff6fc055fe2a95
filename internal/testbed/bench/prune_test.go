//go:build bench

package bench_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/routetest"
)

// withOrphans gives 100 live publishers their records, and returns their Redis, a plan and the records of one that was replaced.
func withOrphans(b *testing.B, live int, orphans routetest.Set) (*redistest.Server, string, routetest.Set) {
	f := newListingFleet(b, 100, live/100, 0)
	orphans.Name, orphans.Owner, orphans.IP = "dead", "dead", f.publishers[0].IP()
	orphans.Write(b, f.server.Client)
	return f.server, f.plan, orphans
}

func BenchmarkList(b *testing.B) {
	s, path, _ := withOrphans(b, 900_000, routetest.Set{Legacy: 100_000})
	list := func(name string, args ...string) entrant {
		return entrant{"list " + name, append([]string{"sh", "-c", `exec "$@" >/dev/null`, "sh", routegate, "list"}, args...)}
	}
	entrants := []entrant{
		scan(s.Addr), list("as text", "--redis", s.Addr), list("as CSV", "--redis", s.Addr, "--format", "csv"),
		list("as JSON lines, with a plan", "-f", path, "--format", "jsonl"),
	}
	race(b, "1,000,000 rows", 3, uncounted, only(s), entrants...)
	for _, e := range entrants {
		printPeakMemory(b, e)
	}
}

func BenchmarkPrune(b *testing.B) {
	for _, shape := range []struct {
		name    string
		live    int
		orphans routetest.Set
	}{
		{"a tenth of a million records", 900_000, routetest.Set{Legacy: 100_000}},
		{"50000 records of 2 KB out of 60000", 10_000, routetest.Set{Legacy: 50_000, Padding: 1750}},
	} {
		b.Run(shape.name, func(b *testing.B) {
			s, path, orphans := withOrphans(b, shape.live, shape.orphans)
			for range 3 {
				orphans.Write(b, s.Client)
				scanned := scan(s.Addr).run(b, s)
				pruned := command("prune", "prune", "-f", path, "--yes", "--format", "json", "--backup", filepath.Join(b.TempDir(), "backup")).run(b, s)
				if !strings.Contains(string(pruned.output), fmt.Sprint(`"deleted": `, orphans.Legacy)) {
					b.Fatalf("not every orphan was deleted: %.2000s", pruned.output)
				}
				fmt.Printf("  pruning %s takes %.2fx a scan's %v, and %.2fx its CPU time with Redis's\n", shape.name,
					pruned.wall.Seconds()/scanned.wall.Seconds(), scanned.wall, (pruned.client+pruned.redis).Seconds()/(scanned.client+scanned.redis).Seconds())
			}
		})
	}
}
