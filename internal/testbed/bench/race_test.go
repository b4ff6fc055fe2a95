//go:build bench

// Package bench_test times routegate as a whole process, in turns with its
// alternatives, and prints ratios. Run it with `make bench`.
package bench_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/routegate/internal/testbed/redistest"
)

var routegate, rival string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "routegate-bench-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	routegate, rival = filepath.Join(dir, "routegate"), filepath.Join(dir, "rival")
	for program, source := range map[string]string{routegate: "../../..", rival: "./rival"} {
		if out, err := exec.Command("go", "build", "-tags", "bench", "-o", program, source).CombinedOutput(); err != nil {
			panic(fmt.Sprintf("%v\n%s", err, out))
		}
	}
	m.Run()
}

// entrant is a process to time. One that counts prints a number, or routegate's JSON.
type entrant struct {
	name string
	argv []string
}

func command(name string, args ...string) entrant {
	return entrant{name, append([]string{routegate}, args...)}
}

func scan(addr string, args ...string) entrant {
	return command("routegate scan", append([]string{"scan", "--format", "json", "--redis", addr}, args...)...)
}

func loop(addrs ...string) entrant {
	return entrant{"go-redis loop", append([]string{rival, "loop"}, addrs...)}
}

func inLua(addr string) entrant { return entrant{"Lua, a page per call", []string{rival, "lua", addr}} }

// pipeline fetches every record with redis-cli, and ends in filter.
func pipeline(name, filter string, port int, flags string) entrant {
	cli := fmt.Sprint("redis-cli ", flags, " -p ", port)
	return entrant{"redis-cli | " + name, []string{"sh", "-c",
		cli + " --scan --pattern 'sandbox:routing:*' --count 1000 | xargs -n 1000 " + cli + " mget | " + filter}}
}

func grep(port int, flags string) entrant {
	return pipeline("grep", "grep -vc lifecycle_id", port, flags)
}

func jq(port int) entrant {
	return pipeline("jq", `jq -n 'reduce (inputs | select(has("lifecycle_id") | not)) as $r (0; . + 1)'`, port, "")
}

type lap struct {
	wall, client, redis time.Duration
	output              []byte
}

func redisCPU(servers []*redistest.Server) time.Duration {
	var total time.Duration
	for _, server := range servers {
		total += server.CPUTime()
	}
	return total
}

func (e entrant) run(b *testing.B, servers ...*redistest.Server) lap {
	b.Helper()
	cmd := exec.Command(e.argv[0], e.argv[1:]...)
	before, start := redisCPU(servers), time.Now()
	output, err := cmd.Output()
	wall := time.Since(start)
	if err != nil {
		b.Fatalf("%s: %v\n%.2000s", e.name, err, output)
	}
	return lap{wall, cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), redisCPU(servers) - before, output}
}

// legacy is the count that a lap printed.
func (l lap) legacy() int {
	var report struct{ Records struct{ Legacy int } }
	if count, err := strconv.Atoi(string(bytes.TrimSpace(l.output))); err == nil {
		return count
	}
	_ = json.Unmarshal(l.output, &report) // a wrong count is reported
	return report.Records.Legacy
}

// uncounted is the legacy count of a race whose entrants print none.
const uncounted = -1

// race runs the entrants in turns, and prints each one's median lap beside the first's.
// ROUTEGATE_BENCH_BASELINE names another build of routegate to run the first entrant's command as well.
func race(b *testing.B, title string, turns, legacy int, servers []*redistest.Server, entrants ...entrant) lap {
	b.Helper()
	baseline := os.Getenv("ROUTEGATE_BENCH_BASELINE")
	if baseline != "" && entrants[0].argv[0] == routegate {
		entrants = append(entrants, entrant{"the first, by the baseline build", append([]string{baseline}, entrants[0].argv[1:]...)})
	}
	laps := make([][]lap, len(entrants))
	for range turns {
		for i, e := range entrants {
			l := e.run(b, servers...)
			if legacy != uncounted && l.legacy() != legacy {
				b.Fatalf("%s counted %d legacy records, not %d", e.name, l.legacy(), legacy)
			}
			laps[i] = append(laps[i], l)
		}
	}
	fmt.Printf("\n%-58s %9s %7s %10s %9s\n", title, "wall", "ratio", "client CPU", "Redis CPU")
	var first lap
	for i, e := range entrants {
		slices.SortFunc(laps[i], func(a, b lap) int { return cmp.Compare(a.wall, b.wall) })
		median := laps[i][turns/2]
		if i == 0 {
			first = median
		}
		fmt.Printf("  %-56s %8.3fs %6.2fx %9.3fs %8.3fs\n", e.name,
			median.wall.Seconds(), median.wall.Seconds()/first.wall.Seconds(), median.client.Seconds(), median.redis.Seconds())
	}
	return first
}

func printPeakMemory(b *testing.B, e entrant) {
	b.Helper()
	measured := entrant{e.name, append([]string{rival, "measure"}, e.argv...)}.run(b)
	kib, _ := strconv.ParseFloat(strings.TrimSpace(string(measured.output)), 64)
	fmt.Printf("  %s peaks at %.0f MiB\n", e.name, kib/1024)
}

func only(server *redistest.Server) []*redistest.Server { return []*redistest.Server{server} }
