//go:build bench

package fence_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/testbed/redistest"
)

// BenchmarkOtherScripts measures the server's CPU time for another service's script, for two
// users that differ only in the fence. The users take turns, and each figure is the median turn.
// The calls are pipelined, so that the network hides none of the cost.
func BenchmarkOtherScripts(b *testing.B) {
	const turns, callsPerTurn, callsPerPipeline = 15, 20_000, 500
	server := redistest.Start(b)
	s, ok := siteOf(b, server)
	if !ok {
		b.Fatal("this benchmark needs Redis 7 or later")
	}
	clients := map[string]*redis.Client{}
	for _, name := range []string{"plain", "fenced"} {
		setUser(server, name, "on >secret ~* &* +@all")
		clients[name] = redis.NewClient(&redis.Options{Addr: server.Addr, Username: name, Password: "secret"})
		defer clients[name].Close()
	}
	expect(b, s.raise(planFor("fenced")))
	sha := server.Do("SCRIPT", "LOAD", "redis.call('GET', KEYS[1]) return redis.call('INCR', KEYS[1])")

	cpuSeconds := func() float64 {
		user, _ := strconv.ParseFloat(server.Info("used_cpu_user"), 64)
		system, _ := strconv.ParseFloat(server.Info("used_cpu_sys"), 64)
		return user + system
	}
	microsPerCall := func(b *testing.B, client *redis.Client, key string) float64 {
		start := cpuSeconds()
		for range callsPerTurn / callsPerPipeline {
			pipe := client.Pipeline()
			for range callsPerPipeline {
				pipe.EvalSha(b.Context(), sha, []string{key})
			}
			if _, err := pipe.Exec(b.Context()); err != nil {
				b.Fatal(err)
			}
		}
		return (cpuSeconds() - start) * 1e6 / callsPerTurn
	}

	// The longer a key's start agrees with the prefix, the more patterns are tried.
	for _, key := range []string{"api:lock:1", "sandbox:storage:1", "sandbox:routing-table"} {
		b.Run(key, func(b *testing.B) {
			var plain, fenced []float64
			for range turns {
				plain = append(plain, microsPerCall(b, clients["plain"], key))
				fenced = append(fenced, microsPerCall(b, clients["fenced"], key))
			}
			slices.Sort(plain)
			slices.Sort(fenced)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(plain[turns/2], "plain-µs/call")
			b.ReportMetric(fenced[turns/2], "fenced-µs/call")
			b.ReportMetric(fenced[turns/2]/plain[turns/2], "ratio")
		})
	}
}
