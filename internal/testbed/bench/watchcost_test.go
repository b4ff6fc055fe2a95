//go:build bench

package bench_test

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/routetest"
)

// firstNumber reads the number that follows a label, or 0.
func firstNumber(label, text string) float64 {
	match := regexp.MustCompile(label + `\D*(\d+)`).FindStringSubmatch(text)
	if match == nil {
		return 0
	}
	n, _ := strconv.ParseFloat(match[1], 64)
	return n
}

// newRoute writes a route of the first publisher of a fleet, and returns its key.
func newRoute(b *testing.B, s *redistest.Server, n int) string {
	route := routetest.Set{Name: fmt.Sprint("new-", n), Owner: "instance-0", IP: "127.1.0.1", Lifecycle: 1, Age: routetest.JustWritten}
	route.Write(b, s.Client)
	return route.Key(0)
}

// percentUnderWrites writes 50 routes a second to each server for half a minute, and returns each one's share of a core.
func percentUnderWrites(b *testing.B, servers ...*redistest.Server) []float64 {
	const writes, gap = 1500, 20 * time.Millisecond
	var before []time.Duration
	for _, s := range servers {
		before = append(before, s.CPUTime())
	}
	start := time.Now()
	for i := range writes {
		time.Sleep(time.Until(start.Add(time.Duration(i) * gap)))
		for turn := range servers {
			// No server is always first, since the first write after a sleep costs more.
			newRoute(b, servers[(i+turn)%len(servers)], i%500)
		}
	}
	var shares []float64
	for i, s := range servers {
		shares = append(shares, percent(s.CPUTime()-before[i], time.Since(start)))
	}
	return shares
}

func percent(part, whole time.Duration) float64 { return 100 * part.Seconds() / whole.Seconds() }

func BenchmarkWatchRedisCPU(b *testing.B) {
	// A twin that nothing watches shows what the writes cost by themselves, under the same load on the machine.
	watched, twin := newWatchedFleet(b), newWatchedFleet(b)
	oneScan := scan(twin.redis.Addr).run(b, twin.redis)
	// This is the rule in migrate/watch.go. The gap is too long to wait out.
	scanGap := max(10*time.Minute, 1000*oneScan.wall)
	scanning := percent(oneScan.redis, scanGap)

	startWatch(b, watched.plan)
	percentUnderWrites(b, watched.redis, twin.redis) // Redis goes on rehashing for a while after it is filled
	scanCalls := firstNumber("calls", watched.redis.Info("cmdstat_scan"))
	shares := percentUnderWrites(b, watched.redis, twin.redis)
	if firstNumber("calls", watched.redis.Info("cmdstat_scan")) != scanCalls {
		b.Fatal("watch scanned again, although nothing broke its feed")
	}
	following := shares[0] - shares[1]

	fmt.Printf("\nwatch costs Redis %.2f%% of a core, with 10,000 routes among 3,000,000 keys and 50 writes a second\n", following+scanning)
	fmt.Printf("  following and checking: %.2f%%, as %.2f%% with watch and %.2f%% without\n", following, shares[0], shares[1])
	fmt.Printf("  scanning: %.2f%%, as %.2fs of CPU every %v\n", scanning, oneScan.redis.Seconds(), scanGap.Round(time.Second))
}

func (w runningWatch) peakMiB() float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", w.process.Pid))
	if err != nil {
		w.b.Fatal(err)
	}
	return firstNumber("VmHWM", string(status)) / 1024
}

// churnUntil writes and deletes routes, each under a new key, until watch has begun a round.
func churnUntil(b *testing.B, s *redistest.Server, round int) {
	const batch = 20
	deadline := time.Now().Add(10 * time.Minute)
	// Each round reads the history once.
	for firstNumber("calls", s.Info("cmdstat_lrange")) < float64(round) {
		if time.Now().After(deadline) {
			b.Fatal("watch has stalled")
		}
		written := int(firstNumber("calls", s.Info("cmdstat_set")))
		del := []string{"DEL"}
		for i := range batch {
			del = append(del, newRoute(b, s, written+i))
		}
		time.Sleep(20 * time.Millisecond)
		s.Do(del...)
	}
}

func BenchmarkWatchMemory(b *testing.B) {
	for _, shape := range []struct{ records, early, late int }{{10_000, 100, 1100}, {million, 20, 100}} {
		b.Run(fmt.Sprint(shape.records), func(b *testing.B) {
			s := redistest.Start(b)
			// The short interval only makes the rounds come sooner.
			watch := startWatch(b, plan(b, s.Addr, grpc, upgradedFleet(b, shape.records, s)), "--repin", "--interval", "1ms")
			churnUntil(b, s, shape.early)
			early := watch.peakMiB()
			churnUntil(b, s, shape.late)
			fmt.Printf("\nwatch of %d records that keep changing peaks at %.0f MiB by round %d, and at %.2fx that by round %d\n",
				shape.records, early, shape.early, watch.peakMiB()/early, shape.late)
		})
	}
}
