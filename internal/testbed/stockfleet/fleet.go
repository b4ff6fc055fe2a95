// Package stockfleet stands in for unmodified E2B publishers, and for the other
// services that share their Redis. Each host has its own loopback address, from
// which it connects to a real server.
package stockfleet

import (
	"context"
	"net"
	"net/netip"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/internal/testbed/redistest"
)

// idleConnections is how many connections a host keeps to every node.
const idleConnections = 10

// Fleet is the hosts around one Redis. All that it starts ends with the test.
type Fleet struct {
	// Port is the one port on which every publisher serves.
	Port int

	t       testing.TB
	seed    string
	cluster bool
}

// New makes an empty fleet for a standalone server, or for the cluster that the server is part of.
func New(t testing.TB, server *redistest.Server) *Fleet {
	t.Helper()
	f := &Fleet{t: t, seed: server.Addr, cluster: server.Info("cluster_enabled") == "1"}
	// The test is a client of Redis too, so 127.0.0.1 is probed. Holding the port there keeps
	// that probe from another test's server, and keeps other fleets off this port.
	testbed.Eventually(t, "a free port", func() bool {
		f.Port = testbed.FreePort()
		listener, err := net.Listen("tcp", f.Addr("127.0.0.1"))
		if err == nil {
			serveNotFound(t, listener)
		}
		return err == nil
	})
	return f
}

// Addr is where a publisher on a host would serve.
func (f *Fleet) Addr(ip string) string { return net.JoinHostPort(ip, strconv.Itoa(f.Port)) }

// connect opens a host's idle connections. They have no client name, and log in as the default user.
func (f *Fleet) connect(ip string) redis.UniversalClient {
	f.t.Helper()
	from, err := netip.ParseAddr(ip)
	if err != nil || !from.IsLoopback() {
		f.t.Fatalf("a simulated host needs a loopback address, not %q", ip)
	}
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: from.AsSlice()}}
	client := redis.NewUniversalClient(&redis.UniversalOptions{
		Addrs: []string{f.seed}, IsClusterMode: f.cluster, Dialer: dialer.DialContext,
		MinIdleConns: idleConnections, PoolSize: 2 * idleConnections,
		// A real call gives up after a second, which a busy test machine can take by itself.
		ContextTimeoutEnabled: true,
		// Idle connections hold their buffers, and a simulation has thousands.
		ReadBufferSize: 1024, WriteBufferSize: 1024,
	})
	f.t.Cleanup(func() { _ = client.Close() })

	nodes := []redis.UniversalClient{client}
	if cluster, ok := client.(*redis.ClusterClient); ok {
		nodes = nodesOf(f.t, cluster)
	}
	for _, node := range nodes {
		expect.NoError(f.t, node.Ping(f.t.Context()).Err())
		testbed.Eventually(f.t, "the idle connections", func() bool { return node.PoolStats().TotalConns >= idleConnections })
	}
	return client
}

func nodesOf(t testing.TB, cluster *redis.ClusterClient) []redis.UniversalClient {
	const mostNodes = 64
	found := make(chan *redis.Client, mostNodes)
	expect.NoError(t, cluster.ForEachShard(t.Context(), func(_ context.Context, node *redis.Client) error {
		found <- node
		return nil
	}))
	close(found)
	var nodes []redis.UniversalClient
	for node := range found {
		nodes = append(nodes, node)
	}
	return nodes
}
