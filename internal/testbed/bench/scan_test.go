//go:build bench

package bench_test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/testbed/certtest"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/routetest"
)

const million = 1_000_000

// mixed is records of about 250 bytes from 300 owners, half of them legacy.
func mixed(total int) routetest.Set {
	return routetest.Set{Lifecycle: total / 2, Legacy: total / 2, Owners: 300, IP: "127.0.0.1"}
}

func filled(b *testing.B, set routetest.Set) *redistest.Server {
	server := redistest.Start(b)
	set.Write(b, server.Client)
	return server
}

func BenchmarkStandalone(b *testing.B) {
	s := filled(b, mixed(million))
	ours := race(b, "1,000,000 records", 5, million/2, only(s), scan(s.Addr), grep(s.Port, ""), inLua(s.Addr), loop(s.Addr), jq(s.Port))
	fmt.Printf("  routegate scan takes %.2fx the CPU time that Redis spends on it\n", ours.wall.Seconds()/ours.redis.Seconds())
	printPeakMemory(b, scan(s.Addr))
}

func BenchmarkTenMillion(b *testing.B) {
	small, large := filled(b, mixed(million)), filled(b, mixed(10*million))
	one, ten := scan(small.Addr), scan(large.Addr)
	one.name, ten.name = "1,000,000 records", "10,000,000 records"
	race(b, "routegate scan", 3, uncounted, []*redistest.Server{small, large}, one, ten)
	if legacy := ten.run(b).legacy(); legacy != 5*million {
		b.Fatalf("counted %d legacy records", legacy)
	}
	printPeakMemory(b, ten)
}

func filledCluster(b *testing.B) *redistest.Cluster {
	c := redistest.StartCluster(b, 3, 0, redistest.Options{})
	mixed(million).Write(b, c.Client)
	return c
}

func addOtherKeys(b *testing.B, s *redistest.Server, count int) {
	routetest.Batch(b, s.Client, count, func(pipe redis.Pipeliner, i int) { pipe.Set(b.Context(), "session:"+strconv.Itoa(i), "x", 0) })
}

func BenchmarkCluster(b *testing.B) {
	c := filledCluster(b)
	race(b, "1,000,000 records on three shards", 5, million/2, c.Nodes, scan(c.Nodes[0].Addr), loop(c.Nodes[0].Addr, c.Nodes[1].Addr, c.Nodes[2].Addr))
}

// BenchmarkOldServer needs a Redis before 7.4, which lists a cluster's keys in no slot order.
func BenchmarkOldServer(b *testing.B) {
	current := filledCluster(b)
	b.Setenv("ROUTEGATE_TEST_SERVER", cmp.Or(os.Getenv("ROUTEGATE_BENCH_OLD_SERVER"), "../../../.tools/redis-6.2/bin/redis-server"))
	old := filledCluster(b)
	var entrants []entrant
	for _, c := range []*redistest.Cluster{current, old} {
		entrants = append(entrants, entrant{"on Redis " + c.Nodes[0].Info("redis_version"), scan(c.Nodes[0].Addr).argv})
	}
	race(b, "routegate scan, 1,000,000 records on three shards", 5, million/2, slices.Concat(current.Nodes, old.Nodes), entrants...)
}

func BenchmarkLittleSpare(b *testing.B) {
	s := filled(b, mixed(million))
	used, _ := strconv.Atoi(s.Info("used_memory"))
	for _, spare := range []int{1024, 100, 2} {
		s.Do("CONFIG", "SET", "maxmemory", strconv.Itoa(used+spare<<20))
		race(b, fmt.Sprintf("1,000,000 records, %d MiB to spare", spare), 3, million/2, only(s), scan(s.Addr))
	}
}

func BenchmarkFarAndSparse(b *testing.B) {
	set := routetest.Set{Legacy: 10_000, Owners: 300, IP: "127.0.0.1"}
	s := filled(b, set)
	addOtherKeys(b, s, million)
	proxy := redistest.NewProxy(b, s.Addr, 20*time.Millisecond)
	race(b, "10,000 routes among 1,000,000 other keys, 20 ms away", 1, set.Legacy, only(s),
		scan(proxy.Addr), entrant{"SCAN alone, in pages of 2,500", []string{rival, "list", proxy.Addr}})
	printLatency(b, s, 2, scan(proxy.Addr))
}

func BenchmarkDistant(b *testing.B) {
	s := filled(b, mixed(200_000))
	proxy := redistest.NewProxy(b, s.Addr, 20*time.Millisecond)
	race(b, "200,000 records, 20 ms away", 3, 100_000, only(s), scan(proxy.Addr), loop(proxy.Addr))
}

// printLatency times another client's GET, once a millisecond, while an entrant runs several times.
func printLatency(b *testing.B, s *redistest.Server, runs int, e entrant) {
	done, latencies := make(chan struct{}), make(chan []time.Duration)
	go func() {
		var all []time.Duration
		for pace := time.Tick(time.Millisecond); ; {
			select {
			case <-done:
				latencies <- all
				return
			case <-pace:
				start := time.Now()
				if err := s.Client.Get(context.Background(), routetest.Set{}.Key(len(all)%10_000)).Err(); err != nil {
					b.Error(err)
				}
				all = append(all, time.Since(start))
			}
		}
	}()
	for range runs {
		e.run(b)
	}
	close(done)
	all := <-latencies
	slices.Sort(all)
	fmt.Printf("\nAnother client's GET during %d scans: median %v, p99 %v, of %d\n", runs, all[len(all)/2], all[len(all)*99/100], len(all))
}

func BenchmarkLiveTraffic(b *testing.B) {
	s := filled(b, mixed(million))
	printLatency(b, s, 5, scan(s.Addr))
	for _, c := range []struct{ records, rate int }{{500, 100}, {25_000, 5_000}, {million, 200_000}} {
		target := s
		if c.records != million {
			target = filled(b, mixed(c.records))
		}
		wall := scan(target.Addr, "--rate", strconv.Itoa(c.rate)).run(b).wall
		fmt.Printf("--rate %d reads %.3fx that\n", c.rate, float64(c.records)/wall.Seconds()/float64(c.rate))
	}
}

func BenchmarkSmall(b *testing.B) {
	s := filled(b, mixed(100))
	race(b, "100 records", 51, 50, only(s), scan(s.Addr), grep(s.Port, ""), inLua(s.Addr), loop(s.Addr), jq(s.Port))
}

func BenchmarkShapes(b *testing.B) {
	for _, shape := range []struct {
		name   string
		set    routetest.Set
		others int
	}{
		{"10,000 routes among 5,000,000 other keys", mixed(10_000), 5 * million},
		{"1,000,000 records, all legacy", routetest.Set{Legacy: million, Owners: 300, IP: "127.0.0.1"}, 0},
		{"200,000 records of 2 KB", routetest.Set{Lifecycle: 100_000, Legacy: 100_000, Owners: 300, IP: "127.0.0.1", Padding: 1750}, 0},
		{"1,000,000 records of 20,000 owners", routetest.Set{Lifecycle: million / 2, Legacy: million / 2, Owners: 20_000, IP: "127.0.0.1"}, 0},
	} {
		b.Run(shape.name, func(b *testing.B) {
			s := filled(b, shape.set)
			addOtherKeys(b, s, shape.others)
			race(b, shape.name, 3, shape.set.Legacy, only(s), scan(s.Addr), grep(s.Port, ""), inLua(s.Addr), loop(s.Addr))
		})
	}
}

func BenchmarkTLS(b *testing.B) {
	ca := certtest.NewCA(b)
	s := redistest.StartWith(b, redistest.Options{CA: ca})
	mixed(million).Write(b, s.Client)
	b.Setenv("SSL_CERT_FILE", ca.CertFile)
	race(b, "1,000,000 records over TLS", 3, million/2, only(s), scan("rediss://"+s.Addr), grep(s.Port, "--tls --cacert "+ca.CertFile))
}
