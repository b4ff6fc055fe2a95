package e2e_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/routetest"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/shards"
)

// arena is a cluster with a known data set, for faults to strike.
type arena struct {
	*world
	records routetest.Set
	before  routetest.Snapshot
	// hidden is the number of records of an outdated publisher that nothing else names.
	hidden int
}

func newArena(t *testing.T) *arena {
	w := clustered(t, 1, redistest.Options{Config: []string{"lua-time-limit 50"}}).intercept().publishers(newVersion)
	a := &arena{world: w, records: w.own(w.fleet[0], 4000, 3000)}
	for _, node := range w.cluster.Primaries() {
		node.Do("WAIT", "1", "10000")
	}
	a.before = w.snapshot()
	return a
}

// fault strikes one primary, and returns what undoes it.
type fault struct {
	name   string
	strike func(a *arena, victim *redistest.Server) (heal func())
	// lasting is the finding that a pin must end with, for a fault that stays until it is healed.
	lasting string
}

func restart(node *redistest.Server, args ...string) {
	node.Do("SAVE")
	node.Restart(args...)
}

// move returns a slot of the victim that holds records, and another primary.
func (a *arena) move(victim *redistest.Server) (int, *redistest.Server) {
	others := slices.DeleteFunc(a.cluster.Primaries(), func(s *redistest.Server) bool { return s == victim })
	return shards.Slot(anyRecord(victim)), others[0]
}

func anyRecord(node *redistest.Server) string {
	for {
		if key := node.Do("RANDOMKEY"); strings.HasPrefix(key, prefix) {
			return key
		}
	}
}

func kill(node *redistest.Server) func() {
	node.Do("SAVE")
	node.Kill()
	return func() { node.Restart() }
}

var atomicMove = fault{name: "an atomic slot move", strike: func(a *arena, victim *redistest.Server) func() {
	_, to := a.move(victim)
	a.cluster.MoveAtomically(anyRecord(victim), victim, to)
	return nil
}}

var faults = []fault{
	{name: "a failover", strike: func(a *arena, victim *redistest.Server) func() {
		a.cluster.Failover(victim)
		return nil
	}},
	{name: "a restart", strike: func(_ *arena, victim *redistest.Server) func() {
		restart(victim)
		return nil
	}},
	{name: "a dead primary", lasting: "unknown redis-unreachable", strike: func(_ *arena, victim *redistest.Server) func() { return kill(victim) }},
	{name: "a dead replica", lasting: "unknown redis-unreachable", strike: func(a *arena, victim *redistest.Server) func() {
		return kill(a.cluster.ReplicaOf(victim))
	}},
	{name: "a classic slot move", strike: func(a *arena, victim *redistest.Server) func() {
		slot, to := a.move(victim)
		a.cluster.BeginMove(slot, victim, to)
		a.cluster.FinishMove(slot, victim, to)
		return nil
	}},
	{name: "an unfinished slot move", lasting: "unknown redis-unsettled", strike: func(a *arena, victim *redistest.Server) func() {
		slot, to := a.move(victim)
		a.cluster.BeginMove(slot, victim, to)
		return func() { a.cluster.FinishMove(slot, victim, to) }
	}},
	{name: "an added shard", strike: func(a *arena, victim *redistest.Server) func() {
		slot, _ := a.move(victim)
		to := a.cluster.AddShard()
		a.cluster.BeginMove(slot, victim, to)
		a.cluster.FinishMove(slot, victim, to)
		return nil
	}},
	{name: "a table that grows and shrinks", strike: func(a *arena, victim *redistest.Server) func() {
		tag := "{" + anyRecord(victim) + "}"
		each := func(queue func(redis.Pipeliner, string)) {
			routetest.Batch(a.t, victim.Client, 20000, func(pipe redis.Pipeliner, i int) { queue(pipe, tag+strconv.Itoa(i)) })
		}
		each(func(pipe redis.Pipeliner, key string) { pipe.Set(context.Background(), key, "", 0) })
		each(func(pipe redis.Pipeliner, key string) { pipe.Del(context.Background(), key) })
		return nil
	}},
	{name: "a node that never answers", lasting: "unknown redis-unreachable", strike: func(_ *arena, victim *redistest.Server) func() {
		victim.Freeze()
		return victim.Thaw
	}},
	{name: "LOADING", lasting: "unknown redis-unavailable", strike: func(_ *arena, victim *redistest.Server) func() {
		args := []string{"--key-load-delay", "20000"}
		if !ancient(victim) {
			args = append(args, "--loading-process-events-interval-bytes", "1024")
		}
		restart(victim, args...)
		return func() { victim.Restart() }
	}},
	{name: "BUSY", lasting: "unknown redis-unavailable", strike: func(a *arena, victim *redistest.Server) func() {
		go func() { _, _ = victim.Try("EVAL", "while true do end", "0") }()
		busy := func() bool {
			_, err := victim.Try("PING")
			return redis.HasErrorPrefix(err, "BUSY")
		}
		testbed.Eventually(a.t, "BUSY", busy)
		return func() { victim.Do("SCRIPT", "KILL") }
	}},
	{name: "CLUSTERDOWN", lasting: "unknown redis-unavailable", strike: func(a *arena, victim *redistest.Server) func() {
		slot, _ := a.move(victim)
		victim.Do("CLUSTER", "DELSLOTS", strconv.Itoa(slot))
		return func() { victim.Do("CLUSTER", "ADDSLOTS", strconv.Itoa(slot)) }
	}},
	{name: "out of memory", strike: func(_ *arena, victim *redistest.Server) func() {
		victim.Do("CONFIG", "SET", "maxmemory", "1")
		return func() { victim.Do("CONFIG", "SET", "maxmemory", "0") }
	}},
}

// victim picks among the primaries that have a replica.
func (a *arena) victim(pick int) *redistest.Server {
	candidates := slices.DeleteFunc(a.cluster.Primaries(), func(s *redistest.Server) bool { return s.Info("connected_slaves") == "0" })
	return candidates[pick%len(candidates)]
}

// reset leaves no script and no gate, so that a pass can only be this run's own.
func (a *arena) reset() {
	for _, node := range a.cluster.Nodes {
		node.Do("SCRIPT", "FLUSH")
	}
	a.cluster.PrimaryOf(gate.StateKey).Do("DEL", gate.StateKey, gate.HistoryKey)
}

// wrongCount reports whether a scan claims to be complete with another count than the truth.
func (a *arena) wrongCount(o outcome) bool {
	r := o.Records
	return r != nil && r.Complete && (r.Lifecycle != a.records.Lifecycle || r.Legacy != a.records.Legacy+a.hidden || r.Unverifiable != 0)
}

// falsePass says what a command that exited 0 has wrong, or "". Call it before the fault is healed.
func (a *arena) falsePass(o outcome) string {
	switch {
	case o.code != 0:
		return ""
	case o.Command != "pin" && !o.Records.Complete:
		return "the scan is not complete"
	case o.Command == "scan":
		return ""
	case o.Command == "apply" && a.hidden > 0:
		return "an outdated publisher runs"
	}
	for _, node := range a.cluster.Nodes {
		for _, script := range lua.Builtins() {
			if reply, err := node.Try("SCRIPT", "EXISTS", script.SHA1()); reply != "[1]" {
				return fmt.Sprintf("%s lacks %s: %v", node.Addr, script.Contract, err)
			}
		}
	}
	if o.Command == "apply" && !strings.Contains(a.cluster.PrimaryOf(gate.StateKey).Do("GET", gate.StateKey), `"enabled":true`) {
		return "the gate is not open"
	}
	return ""
}

// recover heals a fault, and counts the records that have changed since the last time.
func (a *arena) recover(heal func()) int {
	if heal != nil {
		heal()
	}
	a.cluster.Settle()
	before := a.before
	a.before = a.snapshot()
	return before.Changed(a.before, 2*time.Second)
}

func (a *arena) endure(f fault) {
	if f.name == "LOADING" && ancient(a.server) {
		f.lasting = "unknown redis-unreachable" // it answers only once in every 2 MB that it loads
	}
	// Each fault strikes once the command's work is under way.
	for _, step := range []struct {
		command, request string
		nth              int
	}{{"scan", word("mget"), 2}, {"pin", word("load"), 2}, {"apply", word("load"), 2}} {
		a.reset()
		victim := a.victim(1)
		var heal func()
		o := a.meanwhile([]string{step.command}, step.request, step.nth, func() { heal = f.strike(a, victim) })
		if why := a.falsePass(o); why != "" || a.wrongCount(o) || o.code != 0 && o.code != 3 {
			o.fail("%s gave a wrong answer: %s", step.command, why)
		}
		if o.code == 3 && (o.Findings[0].Subject == "" || o.Findings[0].Hint == "") {
			o.fail("want the node and the next step")
		}
		if step.command != "scan" && f.lasting != "" {
			o.exits(3, f.lasting)
		}
		if changed := a.recover(heal); changed > 0 {
			o.fail("%d records changed", changed)
		}
	}
	a.run("apply", "--wait", "30s").exits(0).counts(a.records.Lifecycle, a.records.Legacy, 0).pinned(len(a.cluster.Nodes))
}

func TestFaultsDuringScanPinAndApply(t *testing.T) {
	t.Parallel()
	for _, f := range faults {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			a := newArena(t)
			a.endure(f)
			// Only some servers have the atomic kind, so it shares the classic one's test.
			if f.name == "a classic slot move" && a.server.MovesAtomically() {
				t.Log("and", atomicMove.name)
				a.endure(atomicMove)
			}
		})
	}
}

// Nothing in CLUSTER NODES tells this apart from no move at all, yet the keys were away for a time.
func TestSlotMoveThatIsUndone(t *testing.T) {
	t.Parallel()
	a := newArena(t)
	victim := a.victim(0)
	victim.Do("CONFIG", "SET", "slowlog-log-slower-than", "0")
	victim.Do("CONFIG", "SET", "slowlog-max-len", "100000")
	slot, to := a.move(victim)
	a.meanwhile([]string{"scan"}, word("scan"), 1, func() {
		a.cluster.BeginMove(slot, victim, to)
		keys, err := to.Client.ClusterGetKeysInSlot(context.Background(), slot, 1000).Result()
		check(t, err)
		victim.Do("CLUSTER", "SETSLOT", strconv.Itoa(slot), "STABLE")
		to.Do(append([]string{"MIGRATE", victim.Host, strconv.Itoa(victim.Port), "", "0", "30000", "KEYS"}, keys...)...)
		to.Do("CLUSTER", "SETSLOT", strconv.Itoa(slot), "STABLE")
	}).exits(0).counts(a.records.Lifecycle, a.records.Legacy, 0)
	if strings.Count(victim.Do("SLOWLOG", "GET", "100000"), "[scan 0 ") < 2 {
		t.Error("the scan was not repeated")
	}
}

func TestAScanThatIsAlwaysDisturbedIsUnknown(t *testing.T) {
	t.Parallel()
	w := standalone(t).intercept().publishers(newVersion)
	w.hook(func(request []byte) redistest.Action {
		if strings.Contains(string(request), word("scan")) {
			_, _ = w.server.Try("SWAPDB", "0", "1")
		}
		return redistest.Forward
	})
	if o := w.run("scan").exits(3, "unknown redis-unsettled"); o.Records.Complete || !strings.Contains(w.server.Info("cmdstat_scan"), "calls=3,") {
		o.fail("want three tries, and an incomplete scan")
	}
}
