//go:build bench

package bench_test

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/simfleet"
	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/routetest"
)

// watchedFleet is 20 current publishers with 10,000 routes among 3,000,000 other keys, under an open gate.
type watchedFleet struct {
	redis *redistest.Server
	plan  string
	// port is where a publisher that no inventory lists is probed.
	port int
}

func newWatchedFleet(b *testing.B) watchedFleet {
	f := watchedFleet{redis: redistest.Start(b), port: testbed.FreePort()}
	// The probe's text goes into the plan as it is, so further keys can follow it.
	probe := fmt.Sprintf("{type: grpc, port: %d}, owner_networks: [127.2.0.0/24]", f.port)
	f.plan = plan(b, f.redis.Addr, probe, upgradedFleet(b, 10_000, f.redis))
	command("apply", "apply", "-f", f.plan).run(b)
	addOtherKeys(b, f.redis, 3*million)
	return f
}

// upgradedFleet starts 20 current publishers that own only lifecycle records, and returns their host list.
func upgradedFleet(b *testing.B, records int, s *redistest.Server) string {
	const size = 20
	hosts := fleet(b, size, 0, s)
	for i := range size {
		instance := fmt.Sprint("instance-", i)
		routetest.Set{Name: instance, Owner: instance, IP: fmt.Sprint("127.1.0.", i+1), Lifecycle: records / size}.Write(b, s.Client)
	}
	return hosts
}

// runningWatch is a watch that has ended its first round.
type runningWatch struct {
	b       *testing.B
	process *os.Process
	// rounds has a line of JSON for each round that differs from the one before.
	rounds chan string
}

func startWatch(b *testing.B, plan string, flags ...string) runningWatch {
	cmd := exec.CommandContext(b.Context(), routegate, append([]string{"watch", "--format", "json", "-f", plan}, flags...)...)
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		b.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = cmd.Wait() })
	w := runningWatch{b, cmd.Process, make(chan string, 100)}
	go func() {
		defer close(w.rounds)
		lines := bufio.NewScanner(stdout)
		lines.Buffer(nil, 64<<20)
		for lines.Scan() {
			w.rounds <- lines.Text()
		}
	}()
	w.await(`"verdict":"pass"`)
	return w
}

func (w runningWatch) await(text string) {
	w.b.Helper()
	deadline := time.After(2 * time.Minute)
	var last string
	for !strings.Contains(last, text) {
		select {
		case round, running := <-w.rounds:
			if !running {
				w.b.Fatalf("watch ended before it printed %s", text)
			}
			last = round
		case <-deadline:
			w.b.Fatalf("watch did not print %s. Its last round:\n%.3000s", text, last)
		}
	}
}

// timeReturns lets five old publishers return, each at another point of the pause
// between two rounds, and prints how long watch takes to name them.
func timeReturns(b *testing.B, how string, show func(watchedFleet, *simfleet.Publisher)) {
	f := newWatchedFleet(b)
	watch := startWatch(b, f.plan)
	var delays []time.Duration
	for i := range 5 {
		old, err := simfleet.Start(fmt.Sprintf("127.2.0.%d:%d", i+1, f.port), simfleet.Info{Instance: fmt.Sprint("old-", i), Version: "0.16.1", Commit: "0dd0dd0"})
		if err != nil {
			b.Fatal(err)
		}
		b.Cleanup(old.Stop)
		time.Sleep(time.Duration(i) * time.Second)
		start := time.Now()
		show(f, old)
		watch.await(`"code":"publisher-outdated","subject":"` + old.Addr())
		delays = append(delays, time.Since(start))
	}
	slices.Sort(delays)
	fmt.Printf("\nwatch names an old publisher that %s after %.2fs (median of 5), and %.2fs at worst\n", how, delays[2].Seconds(), delays[4].Seconds())
}

func BenchmarkWatchNamesAWriter(b *testing.B) {
	timeReturns(b, "writes", func(f watchedFleet, old *simfleet.Publisher) {
		instance := old.Info().Instance
		routetest.Set{Name: instance, Owner: instance, IP: old.IP(), Legacy: 1, Age: routetest.JustWritten}.Write(b, f.redis.Client)
	})
}

func BenchmarkWatchNamesAConnection(b *testing.B) {
	timeReturns(b, "only connects", func(f watchedFleet, old *simfleet.Publisher) {
		dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(old.IP())}}
		client := redis.NewClient(&redis.Options{Addr: f.redis.Addr, Dialer: dialer.DialContext})
		b.Cleanup(func() { _ = client.Close() })
		if err := client.Ping(context.Background()).Err(); err != nil {
			b.Fatal(err)
		}
	})
}
