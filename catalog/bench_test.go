package catalog_test

import (
	"encoding/json"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/internal/testbed/gatetest"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/lua"
)

// BenchmarkStartStop runs a gate-following publisher in turns with the least
// that does its job: json.Marshal, SET and EVALSHA on the same client, with no
// timeout. ratio is the publisher's throughput over that of the bare calls.
func BenchmarkStartStop(b *testing.B) {
	const (
		instance  = "5b1e6f0c-8a55-4f0e-9d53-0d6f1f6f3a01"
		execution = "0c9a7c52-3f0b-4c1e-8a47-7f2b9f0f5c02"
		lifecycle = "e2d4b7a8-61c3-4a9d-b0f5-3c8e1d2a7b03"
		turn      = 1024 // starts and stops before the other side runs
	)
	server := redistest.StartCluster(b, 1, 0, redistest.Options{}).Nodes[0]
	gatetest.Open(b, server.Client)
	script, _ := lua.Builtin(lua.OwnerDelete)
	sha, startedAt := server.Do("SCRIPT", "LOAD", script.Source), time.Now().UTC()

	for _, c := range []struct {
		name   string
		client redis.UniversalClient
	}{
		{"plain", redis.NewClient(&redis.Options{Addr: server.Addr})},
		{"cluster with deadlines", redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{server.Addr}, ContextTimeoutEnabled: true})},
		{"cluster with default options", redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{server.Addr}})},
	} {
		client := c.client
		b.Cleanup(func() { client.Close() })
		p := running(b, client, config(instance))
		library := func(id string) error {
			s := catalog.Sandbox{ID: id, ExecutionID: execution, LifecycleID: lifecycle, StartedAt: startedAt, MaxLength: time.Hour}
			if err := p.Start(ctx, s); err != nil {
				return err
			}
			return expect.ErrorOf(p.Stop(ctx, id, lifecycle))
		}
		bare := func(id string) error {
			value, _ := json.Marshal(catalog.Record{
				OrchestratorID: instance, OrchestratorIP: "127.0.0.1", ExecutionID: execution, LifecycleID: lifecycle,
				StartedAt: startedAt, MaxLengthInHours: 1,
			})
			if err := client.Set(ctx, catalog.DefaultPrefix+id, value, time.Hour).Err(); err != nil {
				return err
			}
			return client.EvalSha(ctx, sha, []string{catalog.DefaultPrefix + id}, execution, lifecycle, instance).Err()
		}

		for _, goroutines := range []int{1, 64} {
			timed := func(b *testing.B, pair func(string) error) time.Duration {
				var wg sync.WaitGroup
				began := time.Now()
				for g := range goroutines {
					wg.Go(func() {
						id := fmt.Sprintf("i%020d", g)
						for range turn / goroutines {
							if err := pair(id); err != nil {
								b.Error(err)
								return
							}
						}
					})
				}
				wg.Wait()
				return time.Since(began)
			}
			b.Run(fmt.Sprintf("%s/goroutines=%d", c.name, goroutines), func(b *testing.B) {
				var inLibrary, inBare time.Duration
				for b.Loop() {
					inBare += timed(b, bare)
					inLibrary += timed(b, library)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(float64(b.N*turn)/inLibrary.Seconds(), "pairs/s")
				b.ReportMetric(inBare.Seconds()/inLibrary.Seconds(), "ratio")
			})
		}
	}
}
