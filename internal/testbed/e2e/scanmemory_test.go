package e2e_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"example.com/routegate/internal/route"
	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/routetest"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/shards"
)

// leaveSpare sets maxmemory to what the server uses now, and some bytes more.
func leaveSpare(t *testing.T, server *redistest.Server, bytes int, policy string) {
	server.Do("CLIENT", "KILL", "TYPE", "normal", "SKIPME", "no") // or the buffers that loaded the data would count
	var used int
	testbed.Eventually(t, "a new connection", func() bool {
		used, _ = strconv.Atoi(server.Info("used_memory"))
		return used > 0
	})
	server.Do("CONFIG", "SET", "maxmemory-policy", policy)
	server.Do("CONFIG", "SET", "maxmemory", strconv.Itoa(used+bytes))
}

// withoutRanges logs in with the first release's least ACL, which has neither GETRANGE nor STRLEN.
func withoutRanges(w *world) *world {
	w.server.Do(strings.Fields("ACL SETUSER narrow on >" + password + " ~sandbox:routing:* ~routegate:* " +
		"+info +cluster|nodes +cluster|info +select +scan +mget +get +pttl +script|exists +hgetall +lrange +time")...)
	narrow := *w
	narrow.redisKeys = []string{"username: narrow", "password_env: NARROW_PASSWORD"}
	narrow.env = variables{"NARROW_PASSWORD": password}
	return &narrow
}

func nothingEvicted(t *testing.T, server *redistest.Server) {
	t.Helper()
	if evicted := server.Info("evicted_keys"); evicted != "0" {
		t.Errorf("%s keys were evicted", evicted)
	}
}

// paddedRecord is a legacy record of exactly size bytes.
func paddedRecord(size int) string {
	const start, end = `{"execution_id":"e","orchestrator_id":"a","x":"`, `"}`
	return start + strings.Repeat("x", size-len(start)-len(end)) + end
}

func TestOneHugeValueEvictsNothing(t *testing.T) {
	t.Parallel()
	w := standalone(t)
	routetest.Set{Owner: "a", Lifecycle: 20_000}.Write(t, w.client)
	w.server.Do("SET", prefix+"huge", paddedRecord(50<<20))
	narrow := withoutRanges(w)
	leaveSpare(t, w.server, 30<<20, "volatile-lru")

	w.run("scan").exits(0).counts(20_000, 0, 1).says(string(route.TooLarge))
	run(t, nil, "explain", "huge", "--redis", w.server.Addr).exits(0).says(string(route.TooLarge))
	narrow.run("scan").exits(3, "unknown redis-denied").says("+getrange and +strlen")
	narrow.run("explain", "huge").exits(3, "unknown redis-denied")
	nothingEvicted(t, w.server)

	// With room for a copy of everything, or with no limit, the narrow ACL is enough.
	w.server.Do("CONFIG", "SET", "maxmemory", "300mb")
	narrow.run("scan").exits(0).counts(20_000, 0, 1)
	w.server.Do("CONFIG", "SET", "maxmemory", "0")
	narrow.run("scan").exits(0).counts(20_000, 0, 1)
	nothingEvicted(t, w.server)
}

func TestANearlyFullRedisIsScannedWithoutHarm(t *testing.T) {
	t.Parallel()
	w := standalone(t)
	routetest.Set{Owner: "a", Lifecycle: 10_000, Legacy: 10_000, Padding: 1750}.Write(t, w.client)
	routetest.Set{Name: "long", Owner: "a", Lifecycle: 300, Padding: 50_000}.Write(t, w.client)
	leaveSpare(t, w.server, 2<<20, "volatile-lru")
	w.run("scan").exits(0).counts(10_300, 10_000, 0)
	nothingEvicted(t, w.server)

	w.server.Do("CONFIG", "SET", "maxmemory-policy", "noeviction")
	scanning := w.start("scan")
	for ended := false; !ended; {
		check(t, w.client.Set(context.Background(), "writer", "x", 0).Err())
		select {
		case <-scanning.done:
			ended = true
		default:
		}
	}
	scanning.wait().exits(0).counts(10_300, 10_000, 0)
}

func TestARecordThatDoesNotFitInWhatIsSpareIsNotRead(t *testing.T) {
	t.Parallel()
	w := standalone(t)
	w.server.Do("SET", prefix+"large", paddedRecord(scan.MaxValue))
	leaveSpare(t, w.server, shards.Margin+200<<10, "allkeys-lru")
	w.run("scan").exits(3, "unknown redis-out-of-memory").says(prefix + "large")
	nothingEvicted(t, w.server)
}

func TestEvictionsDuringAScanAreReported(t *testing.T) {
	t.Parallel()
	w := standalone(t).intercept()
	routetest.Set{Owner: "a", Lifecycle: 10, TTL: -1}.Write(t, w.client)
	w.server.Do("SET", "cached", strings.Repeat("x", 8<<20), "EX", "3600")
	leaveSpare(t, w.server, 4<<20, "volatile-lru")
	if o := w.run("scan").exits(0); o.has("warn records-evicted") {
		o.fail("nothing was evicted")
	}
	w.meanwhile([]string{"scan"}, word("scan"), 1, func() {
		w.server.Do("CONFIG", "SET", "maxmemory", "6mb")
		w.server.Do("SET", "next", "x")
	}).exits(0, "warn records-evicted").counts(10, 0, 0).says("evicted 1 key")
}

func TestACrampedNodeIsScannedOnOneConnection(t *testing.T) {
	t.Parallel()
	w := standalone(t)
	routetest.Set{Owner: "a", Lifecycle: 5000}.Write(t, w.client)
	leaveSpare(t, w.server, shards.Margin+400<<10, "volatile-lru")
	before, _ := strconv.Atoi(w.server.Info("total_connections_received"))
	w.run("scan").exits(0).counts(5000, 0, 0)
	const samples = 15 // they look for a second primary, one after another, before the scan
	if after := w.server.Info("total_connections_received"); after != strconv.Itoa(before+1+samples) {
		t.Errorf("the connections went from %d to %s", before, after)
	}
	nothingEvicted(t, w.server)
}

func TestEvictionsByTheFirstConnectionAreReported(t *testing.T) {
	t.Parallel()
	w := standalone(t)
	routetest.Set{Owner: "a", Lifecycle: 5000}.Write(t, w.client)
	leaveSpare(t, w.server, -100<<10, "volatile-lru")
	w.run("scan").exits(3, "unknown redis-out-of-memory").says("it has evicted keys")
}

func TestOversizeRecordsCostNoMemory(t *testing.T) {
	t.Parallel()
	w := standalone(t)
	w.server.Do("SETRANGE", prefix+"huge", strconv.Itoa(500<<20), "x")
	w.server.Do("SET", prefix+"owner", fmt.Sprintf(`{"execution_id":"e","orchestrator_id":%q}`, strings.Repeat("o", 500_000)))
	for _, end := range []string{"a", "b"} {
		w.server.Do("SET", prefix+strings.Repeat("k", 1<<20)+end, paddedRecord(100))
	}
	narrow := withoutRanges(w)
	for _, url := range []string{w.server.Addr, "redis://narrow:" + password + "@" + narrow.server.Addr} {
		o := capped(t, "scan", "--format", "json", "--redis", url).exits(0)
		o.says(`"unverifiable": 4`, string(route.TooLarge), string(route.KeyTooLong), string(route.IDTooLong))
		if len(o.stdout) > 10_000 {
			o.fail("the report has %d bytes", len(o.stdout))
		}
	}
}

// Both ways of reading must agree at every size at which they ask again.
func TestValuesOfEverySize(t *testing.T) {
	t.Parallel()
	w := standalone(t)
	sizes := []int{100, 4095, 4096, 4097, 4098, 70_000, scan.MaxValue - 1}
	for range 20 {
		sizes = append(sizes, scan.MaxValue)
	}
	for i, size := range sizes {
		w.server.Do("SET", prefix+strconv.Itoa(i), paddedRecord(size))
	}
	w.server.Do("SET", prefix+"over", paddedRecord(scan.MaxValue+1))
	w.server.Do("SET", prefix+"empty", "")
	w.server.Do("HSET", prefix+"hash", "execution_id", "e")
	withoutRanges(w).run("scan").exits(0).counts(0, len(sizes), 3)
	leaveSpare(t, w.server, 12<<20, "allkeys-lru")
	w.run("scan").exits(0).counts(0, len(sizes), 3)
	nothingEvicted(t, w.server)
}
