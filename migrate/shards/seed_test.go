package shards

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/certtest"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/plans/connect"
)

func TestTheSentinelsBehindOneAddressMustAgree(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	first, second, stale := primary.AddSentinel("routes", ""), primary.AddSentinel("routes", ""), redistest.Start(t).AddSentinel("routes", "")
	service := redistest.NewProxy(t, first.Addr, 0)
	conn := connect.Redis{Addr: service.Addr, SentinelMaster: "routes"}
	service.Spread(first.Addr, second.Addr, second.Addr, nowhere())
	running := open(t, conn)
	sound(t, running, 1)

	service.Spread(append(slices.Repeat([]string{first.Addr}, 10), stale.Addr)...)
	running.links[endpoint{addr: service.Addr, sentinel: true}].sampled.Store(new(time.Now().Add(-agreementLife)))
	for _, pool := range []*Pool{running, open(t, conn)} {
		only(t, pool.Discover(t.Context(), Primaries).Faults, finding.Unknown, "name different primaries")
		if node, _ := pool.Locate(t.Context(), "k"); node.Err == nil {
			t.Error("one of the two was located")
		}
	}
}

func TestATLSConnectionThatRedisClosedWhileIdleIsNotUsed(t *testing.T) {
	t.Parallel()
	server := redistest.StartWith(t, redistest.Options{CA: certtest.NewCA(t)})
	node := sound(t, open(t, connect.Redis{Addr: server.Addr, TLS: server.Client.Options().TLSConfig}), 1).Nodes[0]
	if id := node.Client.ClientID(t.Context()).Val(); id == 0 || id != node.Client.ClientID(t.Context()).Val() {
		t.Error("an open connection was not reused")
	}
	server.Do("CONFIG", "SET", "timeout", "1")
	testbed.Eventually(t, "the timeout", func() bool {
		// On a busy machine, the timeout can close this connection too.
		clients, err := server.Try("INFO", "clients")
		return err == nil && strings.Contains(clients, "connected_clients:1\r\n")
	})
	if err := node.Client.Ping(t.Context()).Err(); err != nil {
		t.Error(err)
	}
}

func TestTheHintForAPasswordThatWentToSentinel(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	sentinel := primary.AddSentinel("routes", "")
	primary.Do("CONFIG", "SET", "requirepass", "for-redis")
	conn := connect.Redis{Addr: sentinel.Addr, SentinelMaster: "routes", SentinelPassword: "for-redis"}
	only(t, open(t, conn).Discover(t.Context(), Primaries).Faults, finding.Unknown, "went to Sentinel, and Redis got none")

	sentinel.Do("ACL", "SETUSER", "default", ">for-sentinel")
	only(t, open(t, conn).Discover(t.Context(), Primaries).Faults, finding.Unknown, "Redis's goes in REDIS_PASSWORD")
	conn.SentinelPassword, conn.PasswordWithheld = "", true
	only(t, open(t, conn).Discover(t.Context(), Primaries).Faults, finding.Unknown, connect.WithheldHint)
}

func TestTheHintForAProxyThatHangsUp(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	for _, unknown := range []string{"hello", "info"} {
		proxy := redistest.NewProxy(t, server.Addr, 0)
		proxy.SetHook(func(request []byte) redistest.Action {
			if bytes.Contains(bytes.ToLower(request), []byte(unknown)) {
				return redistest.HangUp
			}
			return redistest.Forward
		})
		only(t, open(t, connect.Redis{Addr: proxy.Addr}).Discover(t.Context(), Primaries).Faults, finding.Unknown, "a Redis node's own address")
	}
}
