//go:build bench

package bench_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/routegate/internal/simfleet"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/routetest"
	"example.com/routegate/lua"
)

// fleet starts current publishers that take 50 ms to answer, gives each some records, and returns their host list.
func fleet(b *testing.B, size, records int, server *redistest.Server) string {
	var hosts strings.Builder
	for i := range size {
		info := simfleet.Info{Instance: fmt.Sprint("instance-", i), Version: "0.17.0", Commit: "9f3c2ab", Delay: 50 * time.Millisecond}
		p, err := simfleet.Start(fmt.Sprintf("127.1.%d.%d:0", i/250, 1+i%250), info)
		if err != nil {
			b.Fatal(err)
		}
		b.Cleanup(p.Stop)
		routetest.Set{Name: info.Instance, Owner: info.Instance, IP: p.IP(), Lifecycle: records / 2, Legacy: records / 2}.Write(b, server.Client)
		fmt.Fprintln(&hosts, p.Addr())
	}
	return write(b, hosts.String())
}

func write(b *testing.B, text string) string {
	path := filepath.Join(b.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		b.Fatal(err)
	}
	return path
}

func plan(b *testing.B, addr, probe, hosts string) string {
	text := fmt.Sprintf("version: 1\nredis: {url: %q}\npublishers: {commits: [9f3c2ab], lifecycle_writes: after_gate, probe: %s, inventory: [file: %s]}\nscripts:\n", addr, probe, hosts)
	for _, script := range lua.Builtins() {
		text += fmt.Sprintf("  - {contract: %s, builtin: true, sha1: %s}\n", script.Contract, script.SHA1())
	}
	return write(b, text)
}

const grpc = "{type: grpc}"

func BenchmarkVerify(b *testing.B) {
	for _, size := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			s := redistest.Start(b)
			hosts := fleet(b, size, 2, s)
			limited := func(name, probe string) entrant {
				return entrant{name, []string{"sh", "-c", `ulimit -n 1024 && exec "$@"`, "sh", routegate, "verify", "-f", plan(b, s.Addr, probe, hosts)}}
			}
			race(b, fmt.Sprintf("verify, %d publishers at 50 ms, 1,024 open files", size), 3, uncounted, only(s),
				limited("gRPC", grpc), limited("HTTP", "{type: http, commit_field: version}"))
		})
	}
}

func BenchmarkWholeCommands(b *testing.B) {
	s := redistest.Start(b)
	path := plan(b, s.Addr, grpc, fleet(b, 1000, 1000, s))
	entrants := []entrant{scan(s.Addr)}
	for _, format := range []string{"text", "json", "junit", "markdown", "prometheus"} {
		entrants = append(entrants, command("preflight --format "+format, "preflight", "-f", path, "--format", format))
	}
	race(b, "1,000,000 records and 1,000 publishers", 3, uncounted, only(s), append(entrants, command("apply", "apply", "-f", path))...)
}

func BenchmarkQuickCommands(b *testing.B) {
	c := redistest.StartCluster(b, 3, 1, redistest.Options{})
	path := plan(b, c.Nodes[0].Addr, grpc, write(b, ""))
	race(b, "Three shards with replicas", 11, uncounted, c.Nodes, command("--help", "--help"), command("validate", "validate", "-f", path),
		command("rollback", "rollback", "-f", path, "--reason", "bench"), command("status", "status", "-f", path), command("pin", "pin", "-f", path))

	// With nodes far away, the time shows the round trips.
	text := "{url: %q, address_map: {"
	for _, node := range c.Nodes {
		text += fmt.Sprintf("%q: %q, ", node.Addr, redistest.NewProxy(b, node.Addr, 20*time.Millisecond).Addr)
	}
	near, _ := os.ReadFile(path)
	far := write(b, strings.Replace(string(near), fmt.Sprintf("{url: %q}", c.Nodes[0].Addr), fmt.Sprintf(text+"}}", c.Nodes[0].Addr), 1))
	race(b, "The same, 20 ms away", 3, uncounted, c.Nodes, command("pin --check", "pin", "--check", "-f", far), command("pin", "pin", "-f", far))
}
