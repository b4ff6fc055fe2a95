// Package stockfleet stands in for unmodified E2B publishers, and for the other
// services that share their Redis. Each host has its own loopback address, from
// which it connects to a real server.
package stockfleet

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/internal/testbed/redistest"
)

// poolSize is the most connections that a host opens to one node.
const poolSize = 20

// Fleet is the hosts around one Redis. All that it starts ends with the test.
// Fleets and publishers are safe for concurrent use. A method that returns an
// error never fails the test, so any goroutine may call it.
type Fleet struct {
	// Port is the one port on which every publisher serves.
	Port int
	// IdleConnections is how many connections each host started from now on keeps to every
	// node. It begins as the stock ten. With 0 a host connects only when it sends a command.
	IdleConnections int
	// ConfigBytes is the size of each sandbox's config, on publishers started from now on.
	ConfigBytes int

	t       testing.TB
	seed    string
	cluster bool
}

// New makes an empty fleet for a standalone server, or for the cluster that the server is part of.
func New(t testing.TB, server *redistest.Server) *Fleet {
	t.Helper()
	f := &Fleet{IdleConnections: 10, t: t, seed: server.Addr, cluster: server.Info("cluster_enabled") == "1"}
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
func (f *Fleet) connect(ip string) (redis.UniversalClient, error) {
	from, err := netip.ParseAddr(ip)
	if err != nil || !from.IsLoopback() {
		return nil, fmt.Errorf("a simulated host needs a loopback address, not %q", ip)
	}
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: from.AsSlice()}}
	client := redis.NewUniversalClient(&redis.UniversalOptions{
		Addrs: []string{f.seed}, IsClusterMode: f.cluster, Dialer: dialer.DialContext,
		MinIdleConns: f.IdleConnections, PoolSize: poolSize,
		// A real call gives up after a second, which a busy test machine can take by itself.
		ContextTimeoutEnabled: true,
		// Idle connections hold their buffers, and a simulation has thousands.
		ReadBufferSize: 1024, WriteBufferSize: 1024,
	})
	f.t.Cleanup(func() { _ = client.Close() })

	ctx, cancel := context.WithTimeout(f.t.Context(), time.Minute)
	defer cancel()
	switch client := client.(type) {
	case *redis.ClusterClient:
		err = client.ForEachShard(ctx, f.awaitIdleConnections)
	case *redis.Client:
		err = f.awaitIdleConnections(ctx, client)
	}
	if err != nil {
		_ = client.Close()
		return nil, fmt.Errorf("connecting from %s: %w", ip, err)
	}
	return client, nil
}

func (f *Fleet) awaitIdleConnections(ctx context.Context, node *redis.Client) error {
	if f.IdleConnections == 0 {
		return nil
	}
	for {
		if err := node.Ping(ctx).Err(); err != nil || int(node.PoolStats().TotalConns) >= f.IdleConnections {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (f *Fleet) mustConnect(ip string) redis.UniversalClient {
	f.t.Helper()
	client, err := f.connect(ip)
	expect.NoError(f.t, err)
	return client
}
