package e2e_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/testbed/redistest"
)

func TestAppliesAtOnceChangeTheGateOnce(t *testing.T) {
	t.Parallel()
	w := standalone(t).intercept().publishers(newVersion)
	var first outcome
	second := w.meanwhile([]string{"apply"}, gateWrite, 1, func() { first = w.run("apply") })
	first.exits(0).gate(true, 1)
	if second.exits(0).gate(true, 1); !first.Gate.Changed || second.Gate.Changed || len(w.run("status").Gate.History) != 1 {
		second.fail("want one change")
	}
}

func TestRollbackBeatsApply(t *testing.T) {
	t.Parallel()
	w := standalone(t).intercept().publishers(oldVersion)
	rollback := func() { w.run("rollback", "--reason", "stop").exits(0) }
	for _, flags := range [][]string{nil, {"--after-rollback"}} {
		waiting := w.start(append([]string{"apply", "--wait", "1m"}, flags...)...)
		waiting.await("Waiting: 0 of 1 current")
		rollback()
		waiting.wait().exits(1, "fail gate-rolled-back")
	}

	w.upgrade(w.fleet[0], 0)
	again := []string{"apply", "--after-rollback"}
	w.meanwhile(again, gateWrite, 1, rollback).exits(1, "fail gate-rolled-back").gate(false, 3)

	// With the gate open already, apply must not report it open after a rollback.
	w.run(again...).exits(0).gate(true, 4)
	w.meanwhile(again, word("load"), 1, rollback).exits(1, "fail gate-rolled-back").gate(false, 5)
}

func TestPublisherRegistersJustBeforeTheWrite(t *testing.T) {
	t.Parallel()
	w := standalone(t).intercept().publishers(newVersion)
	var late *catalog.Publisher
	w.meanwhile([]string{"apply"}, gateWrite, 1, func() { late = w.follower("late", "127.0.0.9", oldVersion) }).
		exits(1, "fail publisher-outdated").gate(false, 0)
	check(t, late.Close())
	w.meanwhile([]string{"apply"}, gateWrite, 1, func() { w.follower("later", "127.0.0.9", newVersion) }).exits(0).gate(true, 1)
}

func TestLostRepliesAndRequests(t *testing.T) {
	t.Parallel()
	for _, action := range []redistest.Action{redistest.LoseReply, redistest.HangUp} {
		w := standalone(t).intercept().publishers(newVersion)
		lose := func(text string, args ...string) outcome {
			o, struck := w.during(func() *running { return w.start(args...) }, text, 1, func(*running) redistest.Action { return action })
			if !struck {
				o.fail("the command never sent %q", text)
			}
			return o.exits(0)
		}
		lose(word("mget"), "scan").counts(2, 2, 0)
		lose(word("exec"), "pin").pinned(1)
		// The first round caches the gate's scripts, so that in the second the lost request is one that writes.
		for round := range 2 {
			opened := lose(gateWrite, "apply", "--after-rollback").gate(true, 2*round+1)
			closed := lose(gateWrite, "rollback", "--reason", "r").gate(false, 2*round+2)
			if !opened.Gate.Changed || !closed.Gate.Changed {
				opened.fail("want each command to know its own change")
			}
		}
	}
}

func TestRedisDiesDuringTheWrite(t *testing.T) {
	t.Parallel()
	w := standalone(t).intercept().publishers(newVersion)
	if o := w.meanwhile([]string{"apply"}, gateWrite, 1, w.server.Kill).exits(3, "unknown gate-unconfirmed"); o.Gate != nil {
		o.fail("want no claim about the gate")
	}
}

func TestKillAtEveryStep(t *testing.T) {
	t.Parallel()
	w := standalone(t).intercept().publishers(newVersion)
	before := w.snapshot()
	for step, struck := 1, true; struck; step++ {
		w.server.Do("DEL", gate.StateKey, gate.HistoryKey)
		w.server.Do("SCRIPT", "FLUSH")
		_, struck = w.during(func() *running { return w.start("apply") }, "\r\n", step, func(r *running) redistest.Action {
			check(t, r.process.Kill())
			<-r.done
			return redistest.Forward
		})
		w.hook(nil)
		w.run("apply").exits(0).pinned(1).gate(true, 1)
		if status := w.run("status"); len(status.Gate.History) != 1 || w.server.Do("KEYS", "routegate:proof:*") != "[]" {
			status.fail("a kill at request %d left something behind", step)
		}
		if !struck && step < 15 {
			t.Errorf("apply took only %d requests", step)
		}
	}
	if changed := before.Changed(w.snapshot(), 0); changed > 0 {
		t.Errorf("%d route records changed", changed)
	}
}

// The request stays held, so only closing the connection ends the read.
func TestInterruptAndTimeout(t *testing.T) {
	t.Parallel()
	w := standalone(t).intercept().publishers(newVersion)
	for _, request := range []string{word("hello"), word("scan"), word("mget"), word("load"), gateWrite} {
		o, _ := w.during(func() *running { return w.start("apply") }, request, 1, func(r *running) redistest.Action {
			check(t, r.process.Signal(os.Interrupt))
			<-r.done
			return redistest.HangUp
		})
		if o.exits(130, "unknown cut-short"); strings.Contains(o.stdout, "did not answer in time") {
			o.fail("the read ran into its timeout")
		}
	}
	w.publisherKeys = []string{"stable_for: 1h"}
	waiting := w.start("apply")
	waiting.await("Waiting")
	check(t, waiting.process.Signal(syscall.SIGTERM))
	waiting.wait().exits(130)
	w.run("apply", "--timeout", "1s").exits(3, "unknown cut-short").says("--timeout")
	w.run("status").gate(false, 0)
}

func TestOutOfMemory(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion).as("apply")
	w.run("apply").exits(0)
	w.server.Do("CONFIG", "SET", "maxmemory", "1")
	w.run("rollback", "--reason", "memory").exits(0).gate(false, 2)
	w.run("scan").exits(0).counts(2, 2, 0)
	w.run("apply", "--after-rollback").exits(3, "unknown redis-out-of-memory").gate(false, 2)
}

func TestRollbackNeedsOnlyTheGatesNode(t *testing.T) {
	t.Parallel()
	w := clustered(t, 0, redistest.Options{Config: []string{"cluster-require-full-coverage no", "cluster-node-timeout 60000"}}).publishers(newVersion)
	w.run("apply").exits(0)
	w.server = w.cluster.PrimaryOf(gate.StateKey)
	w.fleet[0].Stop()
	for _, node := range w.cluster.Nodes {
		if node != w.server {
			node.Freeze()
		}
	}
	run(t, nil, "rollback", "--redis", w.server.Addr, "--reason", "outage").exits(0).gate(false, 2)
}

func TestAGateThatCannotBeReadIsNotOverwritten(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion)
	for _, c := range []struct {
		write    []string
		finding  string
		rollback int
	}{
		{[]string{"SET", gate.StateKey, `{"format":2,"epoch":9,"enabled":true}`}, "unknown gate-newer-format", 3},
		{[]string{"SET", gate.StateKey, "open"}, "unknown gate-unreadable", 0},
		{[]string{"HSET", gate.StateKey, "enabled", "true"}, "unknown gate-unreadable", 0},
		{[]string{"SET", gate.HistoryKey, "x"}, "unknown gate-unreadable", 0},
		{[]string{"SET", gate.HeartbeatsKey, "x"}, "unknown gate-unreadable", 0},
	} {
		w.server.Do("DEL", gate.StateKey, gate.HistoryKey, gate.HeartbeatsKey)
		w.server.Do(c.write...)
		stored := w.server.Do("DUMP", c.write[1])
		for _, args := range [][]string{{"status"}, {"preflight"}, {"apply", "--wait", "1m", "--after-rollback"}} {
			w.run(args...).exits(3, c.finding)
		}
		if w.server.Do("DUMP", c.write[1]) != stored {
			t.Errorf("%q was overwritten", c.write)
		}
		w.run("rollback", "--reason", "r").exits(c.rollback)
	}
}

func TestARollbackOutlivesTheGatesKey(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion)
	w.run("rollback", "--reason", "not yet").exits(0)
	w.server.Do("DEL", gate.StateKey)
	w.run("apply").exits(1, "fail gate-rolled-back", "warn gate-vanished")
	w.run("apply", "--after-rollback").exits(0).gate(true, 2)
}

func TestWarnings(t *testing.T) {
	t.Parallel()
	w := standalone(t, "maxmemory 100mb", "maxmemory-policy allkeys-lru").publishers(newVersion)
	for i := range 600 {
		w.server.Do("EVAL", fmt.Sprint("return ", i), "0")
	}
	// Servers before Redis 7.4 evict no scripts, and have no such field.
	if o := w.run("preflight").exits(0, "warn gate-evictable"); o.has("warn script-evictions") != (w.server.Info("evicted_scripts") != "") {
		o.fail("want a warning exactly where scripts were evicted")
	}

	w.server.AddReplica().Freeze()
	run(t, nil, "rollback", "--redis", w.server.Addr, "--reason", "r").exits(0, "warn gate-unreplicated")
	w.redisKeys = []string{"replicas: optional"}
	w.server.Do("CLIENT", "KILL", "TYPE", "replica")
	w.run("apply", "--after-rollback").exits(0)
	w.publisherKeys = []string{"commits: [9f3c2ab]"}
	w.run("preflight").exits(0, "warn gate-other-plan")
}

func TestScriptsFlushedDuringTheProbes(t *testing.T) {
	t.Parallel()
	w := standalone(t).intercept().publishers(newVersion)
	// The heartbeats are read for the second time right before the probes.
	w.meanwhile([]string{"apply"}, word("hgetall"), 2, func() { w.server.Do("SCRIPT", "FLUSH") }).exits(0).gate(true, 1)
	w.run("pin", "--check").exits(0)
}
