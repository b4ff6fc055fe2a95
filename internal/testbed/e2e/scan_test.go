package e2e_test

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/routetest"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/shards"
)

const prefix = catalog.DefaultPrefix

func TestScanCountsByClassOwnerAndExpiry(t *testing.T) {
	t.Parallel()
	w := standalone(t)
	routetest.Set{Name: "a", Owner: "a", IP: "127.0.0.2", Lifecycle: 2500, Legacy: 1200, TTL: 50 * time.Minute}.Write(t, w.client)
	routetest.Set{Name: "b", Owner: "b", IP: "127.0.0.3", Legacy: 30, TTL: 48 * time.Hour}.Write(t, w.client)
	w.server.Do("SET", "sandbox:other", "not a route")
	w.server.Do("SET", prefix+"empty", "")
	w.server.Do("HSET", prefix+"hash", "execution_id", "e")
	w.server.Do("SET", prefix+"null", `{"execution_id":"e","lifecycle_id":null,"orchestrator_id":"c"}`)

	o := w.run("scan").exits(0, "warn records-unverifiable").counts(2500, 1230, 3)
	r := o.Records
	if got := fmt.Sprint(r.Owners); got != "[{c  0 0} {a 127.0.0.2 2500 1200} {b 127.0.0.3 0 30}]" {
		o.fail("wrong owners: %s", got)
	}
	if r.GoneIn == nil || *r.GoneIn > 48*3600 || *r.GoneIn < 47*3600 || r.Expiry[1].Count != 1200 || r.Expiry[5].Count != 30 {
		o.fail("wrong forecast")
	}
	if len(r.Reasons) != 3 || r.Reasons[0].Keys[0] != prefix+"null" {
		o.fail("want a sample for each reason")
	}
	w.run("scan", "--format", "text").says("3,733 on 1 shard", "1,230 legacy (32.9%)", "within 1h", prefix+"hash")

	w.run("scan", "--max-legacy", "1233").exits(0)
	w.run("scan", "--max-legacy", "1232").exits(1, "fail records-legacy")
	w.recordKeys = []string{"max_unverifiable: 2"}
	w.run("scan").exits(1, "fail records-unverifiable")

	routetest.Set{Name: "forever", Legacy: 1, TTL: -1}.Write(t, w.client)
	if o = w.run("scan").exits(1, "warn records-legacy-no-expiry", "warn records-without-owner"); o.Records.GoneIn != nil || o.Records.NoExpiry != 1 {
		o.fail("want no forecast")
	}
}

func TestNoRecordsIsNoPass(t *testing.T) {
	t.Parallel()
	w := standalone(t)
	w.fleet = append(w.fleet, w.unlisted("127.0.0.1:0", newVersion))
	w.run("scan").exits(0, "warn records-none").counts(0, 0, 0)
	w.run("scan", "--format", "text").exits(0).says("No records were found at all")
	w.run("scan", "--max-legacy", "0").exits(3, "unknown records-none")
	w.run("preflight").exits(3, "unknown records-none")
	w.run("apply").exits(3, "unknown records-none").gate(false, 0)
	w.recordKeys = []string{"allow_empty: true"}
	w.run("apply").exits(0).gate(true, 1)
}

func TestPrefixIsLiteral(t *testing.T) {
	t.Parallel()
	w := standalone(t)
	for _, key := range []string{`a*[b]?\:1`, `aXXbc:1`, `a*[b]?:1`} {
		w.server.Do("SET", key, `{"execution_id":"e"}`)
	}
	w.run("scan", "--prefix", `a*[b]?\:`).exits(0).counts(0, 1, 0)
}

func TestRepeatedKeysCountOnce(t *testing.T) {
	t.Parallel()
	w := standalone(t).intercept()
	routetest.Set{Lifecycle: 9000, Legacy: 2000, Owner: "a"}.Write(t, w.client)
	// Zeroing one cursor makes the server list its first pages again.
	cursor := regexp.MustCompile(`scan\r\n\$\d+\r\n(\d+)`)
	var scans atomic.Int32
	w.hook(func(request []byte) redistest.Action {
		if match := cursor.FindSubmatch(request); match != nil && scans.Add(1) == 3 {
			copy(match[1], bytes.Repeat([]byte("0"), len(match[1])))
		}
		return redistest.Forward
	})
	w.run("scan").exits(0).counts(9000, 2000, 0)
	if scans.Load() < 4 {
		t.Errorf("only %d pages were listed", scans.Load())
	}
}

func TestScanLeavesIdleTimesAlone(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion)
	if !strings.Contains(w.server.Do("CLIENT", "HELP"), "NO-TOUCH") {
		t.Skip("a read always refreshes the idle time before Redis 7.2, which brought CLIENT NO-TOUCH")
	}
	key := routetest.Set{Name: w.fleet[0].Info().Instance}.Key(0)
	idle := func() int {
		seconds, _ := strconv.Atoi(w.server.Do("OBJECT", "IDLETIME", key))
		return seconds
	}
	testbed.Eventually(t, "the key to age", func() bool { return idle() >= 3 })
	w.run("scan").exits(0)
	if idle() < 3 {
		t.Error("the scan refreshed a record's idle time")
	}
}

func TestOneShardDeniesScan(t *testing.T) {
	t.Parallel()
	w := clustered(t, 0, redistest.Options{}).publishers(newVersion).as("apply")
	denier := w.cluster.Nodes[2]
	denier.Do("ACL", "SETUSER", "routegate-apply", "-scan")
	for _, command := range []string{"scan", "verify", "preflight", "apply"} {
		if o := w.run(command).exits(3, "unknown redis-denied").says(denier.Addr, "'scan'"); o.Records.Complete {
			o.fail("want an incomplete scan")
		}
	}
	w.run("status").gate(false, 0)
}

func TestTooManyOwners(t *testing.T) {
	t.Parallel()
	w := standalone(t)
	routetest.Batch(t, w.client, scan.MaxOwners+1, func(pipe redis.Pipeliner, i int) {
		pipe.Set(context.Background(), prefix+strconv.Itoa(i), fmt.Sprintf(`{"execution_id":"e","orchestrator_id":"%d"}`, i), 0)
	})
	capped(t, "scan", "--redis", w.server.Addr).exits(3).says("more than 100,000 distinct owners")
}

func TestScanWaitsForTheLastLegacyRecord(t *testing.T) {
	t.Parallel()
	w := standalone(t)
	set := routetest.Set{Owner: "a", Lifecycle: 1, Legacy: 1}
	set.Write(t, w.client)
	w.run("scan", "--max-legacy", "0", "--wait", "100ms").exits(1, "fail records-legacy")
	waiting := w.start("scan", "--max-legacy", "0", "--wait", "1m", "--rate", "1000")
	waiting.await("1 legacy record, over the limit")
	w.server.Do("DEL", set.Key(0))
	waiting.wait().exits(0).counts(1, 0, 0)
}

func TestExplain(t *testing.T) {
	t.Parallel()
	w := standalone(t)
	set := routetest.Set{Owner: "a", IP: "127.0.0.2", Lifecycle: 1, Legacy: 1}
	set.Write(t, w.client)
	w.server.Do("SET", prefix+"odd", `{"execution_id":"e","lifecycle_id":7}`)
	for key, want := range map[string][]string{
		set.Key(0): {"legacy", "refuses", "deletes", "deletes"},
		set.Key(1): {"lifecycle", "deletes", "refuses", "deletes"},
		"odd":      {"unverifiable", "refuses", "refuses", "deletes"},
	} {
		// Flags may follow the ID.
		o := run(t, nil, "explain", strings.TrimPrefix(key, prefix), "--redis", w.server.Addr).exits(0)
		got := []string{o.Record.Class}
		for _, d := range o.Record.Deletes {
			got = append(got, strings.Fields(d.Effect)[0])
		}
		if !slices.Equal(got, want) || (o.Record.ExpiresIn == nil) != (key == "odd") {
			o.fail("want %q", want)
		}
	}
	// With a plan it also asks the owner, which is silent.
	w.publisherKeys = []string{"inventory: []"}
	w.run("explain", "--format", "text", set.Key(0)).exits(3).says("127.0.0.2", "Expires     in 24h", "not known")
	run(t, nil, "explain", "nothing", "--redis", w.server.Addr).exits(1, "fail record-absent")
}

func TestKeysWithNoValueByTheTimeTheyAreRead(t *testing.T) {
	t.Parallel()
	w := standalone(t).intercept()
	w.server.Do("HSET", prefix+"hash", "execution_id", "e")
	w.run("scan").exits(0).counts(0, 0, 1)
	routetest.Set{Owner: "a", Legacy: 3}.Write(t, w.client)
	w.meanwhile([]string{"scan"}, word("mget"), 1, func() { w.server.Do("FLUSHDB") }).exits(0).counts(0, 0, 0)
}

func TestAKeyThatGoesBeforeItsTTLIsReadIsNotCounted(t *testing.T) {
	t.Parallel()
	w := standalone(t).intercept()
	set := routetest.Set{Owner: "a", Legacy: 3}
	set.Write(t, w.client)
	o := w.meanwhile([]string{"scan"}, word("pttl"), 1, func() { w.server.Do("DEL", set.Key(0)) }).exits(0).counts(0, 2, 0)
	if o.Records.Expiry[0].Count != 0 {
		o.fail("no record expires within ten minutes")
	}
}

func TestUnverifiableRecordsCountAgainstMaxLegacy(t *testing.T) {
	t.Parallel()
	w := standalone(t)
	w.server.Do("SET", prefix+"blank", `{"execution_id":"e","lifecycle_id":"","orchestrator_id":"a"}`)
	w.run("scan", "--max-legacy", "0").exits(1, "fail records-legacy")
	w.run("scan", "--max-legacy", "1").exits(0)
	w.recordKeys = []string{"max_unverifiable: 1"}
	w.run("scan", "--max-legacy", "0").exits(0)
}

func TestAKeyInAnotherNodesSlotIsSkipped(t *testing.T) {
	t.Parallel()
	w := clustered(t, 0, redistest.Options{})
	routetest.Set{Owner: "a", Lifecycle: 30, Legacy: 20}.Write(t, w.client)
	const key = prefix + "stray"
	owner := w.cluster.PrimaryOf(key)
	other := w.cluster.Nodes[(slices.Index(w.cluster.Nodes, owner)+1)%3]
	slot := strconv.Itoa(shards.Slot(key))
	other.Do("CLUSTER", "SETSLOT", slot, "IMPORTING", owner.ID())
	routetest.Batch(t, other.Client, 1, func(pipe redis.Pipeliner, _ int) {
		pipe.Do(t.Context(), "ASKING")
		pipe.Set(t.Context(), key, `{"execution_id":"e"}`, 0)
	})
	other.Do("CLUSTER", "SETSLOT", slot, "STABLE")
	w.run("scan").exits(0).counts(30, 20, 0)
}
