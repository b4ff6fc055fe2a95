package catalog_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/testbed/redistest"
)

func instances(t *testing.T, client redis.Cmdable) string {
	t.Helper()
	var names []string
	for _, h := range heartbeats(t, client) {
		names = append(names, h.Instance)
	}
	return strings.Join(names, " ")
}

func TestHeartbeatsDropNothing(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	server.Do("HSET", gate.HeartbeatsKey,
		"a-live", reported("127.0.0.7", "1.0", -5*time.Second),
		"b-silent", reported("127.0.0.7", "1.0", time.Minute),
		"c-future", reported("127.0.0.7", "1.0", -time.Hour),
		"d-garbage", "{",
		"e-newer", `{"format":2}`,
		"f-untimed", `{"format":1,"epoch":0,"enabled":false}`,
		"g-microseconds", `{"format":1,"epoch":0,"enabled":false,"seen_ms":1798870000000000}`)
	all := heartbeats(t, server.Client)
	equal(t, "entries", len(all), 7)
	for i, h := range all {
		equal(t, "order", h.Instance[0], byte('a'+i))
		equal(t, h.Instance+" is live", h.Live, i == 0)
		equal(t, h.Instance+" is unreadable", h.Err != nil, i >= 3)
		equal(t, h.Instance+" applied no gate", h.Applied(catalog.GateState{}), i < 3)
		equal(t, h.Instance+" applied another", h.Applied(catalog.GateState{Epoch: 1}) || h.Applied(catalog.GateState{Enabled: true}), false)
	}
}

func TestPruningKeepsEveryReasonToBlock(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	const day = 24 * time.Hour
	server.Do("HSET", gate.HeartbeatsKey,
		"crash1", reported("127.0.0.7", "0.16.0", 3*day),
		"crash2", reported("127.0.0.7", "0.16.0", 2*day),
		"crash3", reported("127.0.0.7", "0.16.0", time.Minute),
		"current", reported("127.0.0.7", "0.17.0", day),
		"elsewhere", reported("127.0.0.8", "0.16.0", day),
		"recent", reported("127.0.0.9", "0.17.0", time.Minute),
		"unreadable", "{")
	register := func() { check(t, stepped(t, server.Client, config("p")).Close()) }

	register()
	equal(t, "while closed", instances(t, server.Client), "crash2+earlier crash3 current elsewhere recent unreadable")
	folded := heartbeats(t, server.Client)[0]
	equal(t, "the folded entry", fmt.Sprint(folded.Addr, " ", folded.Version, " ", folded.Live), "127.0.0.7 0.16.0 false")

	server.Do("HSET", gate.HeartbeatsKey, "crash3", reported("127.0.0.7", "0.16.0", day))
	openGate(t, server.Client)
	register()
	equal(t, "while open", instances(t, server.Client), "crash3+earlier elsewhere recent unreadable")
}

func TestPruningYieldsToAChange(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	client, calls := intercepted(t, server)
	for name, change := range map[string]func(){
		"a rollback":  func() { closeGate(t, server.Client) },
		"a heartbeat": func() { server.Do("HSET", gate.HeartbeatsKey, "quiet", reported("127.0.0.7", "0.17.0", 0)) },
	} {
		server.Do("HSET", gate.HeartbeatsKey, "quiet", reported("127.0.0.7", "0.17.0", 2*time.Hour))
		openGate(t, server.Client)
		calls.once("evalsha", func(send func() error) error { change(); return send() })
		check(t, stepped(t, client, config("p")).Close())
		equal(t, "after "+name, instances(t, server.Client), "quiet")
	}
}

func TestFullRegistryRefusesRegistration(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	server.Do("EVAL", `for i = 1, ARGV[1] do redis.call('HSET', KEYS[1], i, '?') end return 0`,
		"1", gate.HeartbeatsKey, fmt.Sprint(gate.RegistryLimit))
	failsWith(t, errorOf(catalog.NewPublisher(ctx, server.Client, config("p"))), catalog.ErrRegistryFull)
	server.Do("HDEL", gate.HeartbeatsKey, "1")
	running(t, server.Client, config("p"))
}
