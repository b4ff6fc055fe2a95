package gate_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/internal/testbed/gatetest"
	"example.com/routegate/internal/testbed/redistest"
)

var ctx = context.Background()

// comeAndGo registers a publisher, which prunes the registry, and removes its entry again.
func comeAndGo(client redis.Cmdable) error {
	follower := gatetest.NewFollower(client, gate.Build{Version: "0.17.0"})
	return errors.Join(follower.Register(ctx), follower.Deregister(ctx))
}

// addUnreadable adds entries named 1 to count, which no pruning removes.
func addUnreadable(server *redistest.Server, count int) {
	server.Do("EVAL", `for i = 1, ARGV[1] do redis.call('HSET', KEYS[1], i, '?') end return 0`, "1", gate.HeartbeatsKey, fmt.Sprint(count))
}

func TestHeartbeatsDropNothing(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	server.Do("HSET", gate.HeartbeatsKey,
		"a-live", gatetest.Reported("127.0.0.7", "1.0", -5*time.Second),
		"b-silent", gatetest.Reported("127.0.0.7", "1.0", time.Minute),
		"c-future", gatetest.Reported("127.0.0.7", "1.0", -time.Hour),
		"d-garbage", "{",
		"e-newer", `{"format":2}`,
		"f-untimed", `{"format":1,"epoch":0,"enabled":false}`,
		"g-microseconds", `{"format":1,"epoch":0,"enabled":false,"seen_ms":1798870000000000}`)
	all := gatetest.Heartbeats(t, server.Client)
	expect.Equal(t, "entries", len(all), 7)
	for i, h := range all {
		expect.Equal(t, "order", h.Instance[0], byte('a'+i))
		expect.Equal(t, h.Instance+" is live", h.Live, i == 0)
		expect.Equal(t, h.Instance+" is unreadable", h.Err != nil, i >= 3)
		expect.Equal(t, h.Instance+" applied no gate", h.Applied(gate.State{}), i < 3)
		expect.Equal(t, h.Instance+" applied another", h.Applied(gate.State{Epoch: 1}) || h.Applied(gate.State{Enabled: true}), false)
	}
}

func TestPruningKeepsEveryReasonToBlock(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	const day = 24 * time.Hour
	server.Do("HSET", gate.HeartbeatsKey,
		"crash1", gatetest.Reported("127.0.0.7", "0.16.0", 3*day),
		"crash2", gatetest.Reported("127.0.0.7", "0.16.0", 2*day),
		"crash3", gatetest.Reported("127.0.0.7", "0.16.0", time.Minute),
		"current", gatetest.Reported("127.0.0.7", "0.17.0", 2*day),
		"elsewhere", gatetest.Reported("127.0.0.8", "0.16.0", day),
		"recent", gatetest.Reported("127.0.0.9", "0.17.0", time.Minute),
		"unreadable", "{")
	register := func() { expect.NoError(t, comeAndGo(server.Client)) }

	register()
	expect.Equal(t, "while closed", gatetest.Instances(t, server.Client), "crash2+earlier crash3 current elsewhere recent unreadable")
	folded := gatetest.Heartbeats(t, server.Client)[0]
	expect.Equal(t, "the folded entry", fmt.Sprint(folded.Addr, " ", folded.Version, " ", folded.Live), "127.0.0.7 0.16.0 false")

	server.Do("HSET", gate.HeartbeatsKey, "crash3", gatetest.Reported("127.0.0.7", "0.16.0", day))
	gatetest.Open(t, server.Client)
	register()
	expect.Equal(t, "while open", gatetest.Instances(t, server.Client), "crash3+earlier elsewhere recent unreadable")
}

func TestADeadCurrentHeartbeatIsKeptWhileItsRoutesMayExist(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	gatetest.Open(t, server.Client)
	for instance, age := range map[string]time.Duration{
		"a-minute": time.Minute, "b-hours": 2 * time.Hour, "c-nearly": 25*time.Hour - time.Minute, "d-over": 25*time.Hour + time.Minute,
	} {
		server.Do("HSET", gate.HeartbeatsKey, instance, gatetest.Reported("127.0.0.7", "0.17.0", age))
	}
	expect.NoError(t, comeAndGo(server.Client))
	expect.Equal(t, "with room", gatetest.Instances(t, server.Client), "a-minute b-hours c-nearly")

	// Only a full registry is sure to be pruned by the next registration.
	addUnreadable(server, gate.RegistryLimit-3)
	expect.NoError(t, comeAndGo(server.Client))
	for instance, kept := range map[string]bool{"a-minute": true, "b-hours": false, "c-nearly": false} {
		expect.Equal(t, instance+" when crowded", server.Client.HExists(ctx, gate.HeartbeatsKey, instance).Val(), kept)
	}
}

func TestPruningYieldsToAChange(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	client, calls := gatetest.Intercepted(t, server)
	for name, change := range map[string]func(){
		"a rollback":  func() { gatetest.RollBack(t, server.Client) },
		"a heartbeat": func() { server.Do("HSET", gate.HeartbeatsKey, "quiet", gatetest.Reported("127.0.0.7", "0.17.0", 0)) },
	} {
		server.Do("HSET", gate.HeartbeatsKey, "quiet", gatetest.Reported("127.0.0.7", "0.17.0", 26*time.Hour))
		gatetest.Open(t, server.Client)
		calls.Once("evalsha", func(send func() error) error { change(); return send() })
		expect.NoError(t, comeAndGo(client))
		expect.Equal(t, "after "+name, gatetest.Instances(t, server.Client), "quiet")
	}
}

func TestFullRegistryRefusesRegistration(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	addUnreadable(server, gate.RegistryLimit)
	expect.ErrorIs(t, comeAndGo(server.Client), gate.ErrRegistryFull)
	server.Do("HDEL", gate.HeartbeatsKey, "1")
	expect.NoError(t, comeAndGo(server.Client))
}
