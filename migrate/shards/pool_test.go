package shards

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/certtest"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/plans/connect"
)

func open(t *testing.T, conn connect.Redis) *Pool {
	pool := Open(t.Context(), conn)
	t.Cleanup(pool.Close)
	return pool
}

func nowhere() string { return "127.0.0.1:" + strconv.Itoa(testbed.FreePort()) }

// sound discovers every node, and requires that there are count and that nothing is wrong.
func sound(t *testing.T, pool *Pool, count int) Topology {
	t.Helper()
	topology := pool.Discover(t.Context(), AllNodes)
	if len(topology.Faults) > 0 || len(topology.Nodes) != count {
		t.Fatalf("want %d sound nodes, got %v and %v", count, pool.Nodes(), topology.Faults)
	}
	return topology
}

// only requires exactly one fault, whose finding has the level and holds the text.
func only(t *testing.T, faults Faults, level finding.Level, text string) {
	t.Helper()
	findings := faults.Findings()
	if len(findings) != 1 || findings[0].Level != level || !strings.Contains(findings[0].Message+findings[0].Hint, text) {
		t.Errorf("want one %s with %q, got %v", level, text, findings)
	}
}

func TestAClientNeverReachesAnotherProcess(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	for name, other := range map[string]*redistest.Server{"replica": primary.AddReplica(), "primary": redistest.Start(t)} {
		balancer := redistest.NewProxy(t, primary.Addr, 0)
		node, _ := open(t, connect.Redis{Addr: balancer.Addr}).Locate(t.Context(), "k")
		busy := node.Client.Conn()
		if err := busy.Ping(t.Context()).Err(); err != nil {
			t.Fatal(err)
		}
		balancer.Spread(other.Addr)

		pipe := node.Client.Pipeline()
		piped := pipe.Get(t.Context(), "k")
		_, _ = pipe.Exec(t.Context())
		for _, err := range []error{
			piped.Err(), node.Client.ScriptLoad(t.Context(), "return 1").Err(), node.Client.Conn().Set(t.Context(), "k", "v", 0).Err(),
		} {
			if !errors.Is(err, errOtherProcess) || !node.Fault(err).Transient() {
				t.Errorf("a command for another %s gave %v", name, err)
			}
		}
		if other.Do("DBSIZE") != "0" || other.Info("number_of_cached_scripts") != "0" || other.Info("cmdstat_get") != "" {
			t.Errorf("a command reached another %s", name)
		}
		busy.Close()
	}
}

func TestAnAddressWithTwoPrimariesIsRefused(t *testing.T) {
	t.Parallel()
	first, second := redistest.Start(t), redistest.Start(t)
	balancer := redistest.NewProxy(t, first.Addr, 0)
	// By chance, a balancer can send many connections in a row to one server.
	balancer.Spread(append(slices.Repeat([]string{first.Addr}, 10), second.Addr)...)
	pool := open(t, connect.Redis{Addr: balancer.Addr})
	only(t, pool.Discover(t.Context(), Primaries).Faults, finding.Unknown, "more than one primary")
	if node, _ := pool.Locate(t.Context(), "k"); node.Err == nil {
		t.Error("one of the two was located")
	}
	balancer.Spread(second.Addr)
	sound(t, pool, 1)
}

func TestAPoolOutlivesRestartsAndForgetsDepartedNodes(t *testing.T) {
	t.Parallel()
	ca := certtest.NewCA(t)
	for _, opts := range []redistest.Options{{}, {CA: ca}} {
		server := redistest.StartWith(t, opts)
		replica := server.AddReplica()
		pool := open(t, connect.Redis{Addr: server.Addr, TLS: server.Client.Options().TLSConfig})
		before := sound(t, pool, 2)

		replica.Kill()
		server.Restart()
		after := sound(t, pool, 1)
		only(t, after.ChangeSince(before), finding.Unknown, "restarted")
		if before.Nodes[0].Client.Ping(t.Context()).Err() == nil {
			t.Error("the client of the old process reached the new one")
		}

		pool.links[endpoint{addr: replica.Addr}].visited = time.Now().Add(-2 * forgetAfter)
		sound(t, pool, 1)
		if len(pool.links) != 1 || !slices.Equal(pool.Nodes(), []Listed{{server.Addr, Primary}}) {
			t.Errorf("%d clients are kept for %v", len(pool.links), pool.Nodes())
		}

		server.Kill()
		for range 20 {
			only(t, pool.Discover(t.Context(), AllNodes).Faults, finding.Unknown, server.Addr)
		}
		server.Restart()
		sound(t, pool, 1)
	}
}

func TestADiscoveryEndpointMaySpreadConnections(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 3, 0, redistest.Options{})
	balancer := redistest.NewProxy(t, cluster.Nodes[0].Addr, 0)
	balancer.Spread(cluster.Nodes[0].Addr, cluster.Nodes[1].Addr, cluster.Nodes[2].Addr)
	pool := open(t, connect.Redis{Addr: balancer.Addr})
	for range 3 {
		var looks sync.WaitGroup
		for range 8 {
			looks.Go(func() {
				if topology := pool.Discover(t.Context(), AllNodes); len(topology.Faults) > 0 || len(topology.Nodes) != 3 {
					t.Error(topology.Faults)
				}
			})
		}
		looks.Wait()
		for _, node := range cluster.Nodes {
			node.Do("CLIENT", "KILL", "TYPE", "normal")
		}
	}
}

func TestALaterDiscoveryCostsOneRoundTrip(t *testing.T) {
	t.Parallel()
	clustered := redistest.StartCluster(t, 1, 0, redistest.Options{}).Nodes[0]
	for _, server := range []*redistest.Server{redistest.Start(t), clustered} {
		proxy := redistest.NewProxy(t, server.Addr, 0)
		pool := open(t, connect.Redis{Addr: server.Addr, AddressMap: map[string]string{server.Addr: proxy.Addr}})
		before := sound(t, pool, 1)
		var requests atomic.Int32
		proxy.SetHook(func([]byte) redistest.Action {
			requests.Add(1)
			return redistest.Forward
		})
		if changes := sound(t, pool, 1).ChangeSince(before); requests.Load() != 1 || len(changes) > 0 {
			t.Errorf("%d round trips, and %v", requests.Load(), changes)
		}
	}
}

func TestSeedsThatAreDownAreSkipped(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	sentinel := server.AddSentinel("routes", "")
	sound(t, open(t, connect.Redis{Addr: nowhere(), MoreSeeds: []string{nowhere(), server.Addr}}), 1)
	sound(t, open(t, connect.Redis{Addr: nowhere(), MoreSeeds: []string{sentinel.Addr}, SentinelMaster: "routes"}), 1)
	allDown := open(t, connect.Redis{Addr: nowhere(), MoreSeeds: []string{nowhere()}})
	only(t, allDown.Discover(t.Context(), AllNodes).Faults, finding.Unknown, "none of the 2 addresses")
}

func TestAUserWithoutAPasswordIsNotTheDefaultUser(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "user reader on nopass +info +acl")
	node := sound(t, open(t, connect.Redis{Addr: server.Addr, Username: "reader"}), 1).Nodes[0]
	if user, err := node.Client.Do(t.Context(), "ACL", "WHOAMI").Text(); user != "reader" {
		t.Errorf("logged in as %q, %v", user, err)
	}
	unknownUser := open(t, connect.Redis{Addr: server.Addr, Username: "nobody"})
	only(t, unknownUser.Discover(t.Context(), AllNodes).Faults, finding.Unknown, "rejected the login")
}

func TestHostsKeepTheirSpellingAndCompareWithoutIt(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t, "replica-announce-ip LocalHost")
	replica := primary.AddReplica()
	port := strconv.Itoa(replica.Port)
	if got := sound(t, open(t, connect.Redis{Addr: primary.Addr}), 2).Nodes[1].Client.Options().Addr; got != "LocalHost:"+port {
		t.Errorf("dialled %s", got)
	}

	pool := open(t, connect.Redis{
		Addr: "Seed.Test.:1", AddressMap: map[string]string{"node.test:1": "LocalHost.:2"}, TLS: &tls.Config{},
	})
	if got := pool.reachable("Node.Test.:1"); got != "LocalHost.:2" {
		t.Errorf("mapped to %s", got)
	}
	if got := fmt.Sprint(pool.certificateNames(endpoint{addr: "[::1%lo]:1", otherHost: "seed.test"})); got != "[seed.test ::1]" {
		t.Errorf("certificate names %s", got)
	}
}

func TestPreferredHostnamesAreDialled(t *testing.T) {
	t.Parallel()
	for _, shards := range []int{1, 2} {
		cluster := redistest.StartCluster(t, shards, 0, redistest.Options{})
		seed := cluster.Nodes[0]
		if strings.HasPrefix(seed.Info("redis_version"), "6.") {
			t.Skip("Redis 6.2 announces no host names")
		}
		for _, node := range cluster.Nodes {
			node.Do("CONFIG", "SET", "cluster-announce-hostname", "localhost")
		}
		testbed.Eventually(t, "the names to spread", func() bool { return strings.Count(seed.Do("CLUSTER", "NODES"), "localhost") == shards })
		seed.Do("CONFIG", "SET", "cluster-announce-ip", "127.0.0.1")
		if shards > 1 {
			seed.Do("ACL", "SETUSER", "default", "-cluster|slots")
		}
		pool := open(t, connect.Redis{Addr: redistest.NewProxy(t, seed.Addr, 0).Addr})
		for preferred, want := range map[string]string{"hostname": "localhost", "ip": "127.0.0.1"} {
			seed.Do("CONFIG", "SET", "cluster-preferred-endpoint-type", preferred)
			for _, node := range sound(t, pool, shards).Nodes {
				if got := hostOf(node.Client.Options().Addr); got != want {
					t.Errorf("with %d shards that prefer %s, dialled %s", shards, preferred, got)
				}
			}
		}
	}
}

func TestASentinelThatListsAReplacedReplica(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	replaced := primary.AddReplica()
	sentinel := primary.AddSentinel("routes", "")
	testbed.Eventually(t, "the Sentinel to see the replica", func() bool { return sentinel.Do("SENTINEL", "REPLICAS", "routes") != "[]" })
	replaced.Kill()
	primary.AddReplica()
	pool := open(t, connect.Redis{Addr: sentinel.Addr, SentinelMaster: "routes"})
	only(t, pool.Discover(t.Context(), AllNodes).Faults, finding.Unknown, "SENTINEL RESET routes")
	sentinel.Do("SENTINEL", "RESET", "routes")
	sound(t, pool, 2)
}

func TestATLSPrimaryWithAPlaintextReplica(t *testing.T) {
	t.Parallel()
	port := strconv.Itoa(testbed.FreePort())
	primary := redistest.StartWith(t, redistest.Options{CA: certtest.NewCA(t), Config: []string{"port " + port}})
	redistest.Start(t, "replicaof 127.0.0.1 "+port).AwaitSync()
	pool := open(t, connect.Redis{Addr: primary.Addr, TLS: primary.Client.Options().TLSConfig})
	only(t, pool.Discover(t.Context(), AllNodes).Faults, finding.Unknown, "tls-replication yes")
}

// BenchmarkDiscover reports what one discovery costs a primary of a cluster with three shards.
func BenchmarkDiscover(b *testing.B) {
	node := redistest.StartCluster(b, 3, 0, redistest.Options{}).Nodes[0]
	pool := Open(b.Context(), connect.Redis{Addr: node.Addr})
	defer pool.Close()
	cpuSeconds := func() float64 {
		user, _ := strconv.ParseFloat(node.Info("used_cpu_user"), 64)
		system, _ := strconv.ParseFloat(node.Info("used_cpu_sys"), 64)
		return user + system
	}
	start := cpuSeconds()
	for b.Loop() {
		if faults := pool.Discover(b.Context(), AllNodes).Faults; len(faults) > 0 {
			b.Fatal(faults)
		}
	}
	b.ReportMetric((cpuSeconds()-start)*1e6/float64(b.N), "redis-µs/op")
}
