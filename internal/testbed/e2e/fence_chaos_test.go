//go:build chaos

package e2e_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/lua"
)

var fenceStrikes = flag.Int("chaos.strikes", 12, "how often to strike each fenced deployment")

func TestChaosFence(t *testing.T) {
	for i, name := range []string{"cluster", "sentinel"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSiege(t, name == "cluster", rand.New(rand.NewPCG(*chaosSeed, uint64(i))))
			if ancient(s.servers[0]) {
				s.run("apply").exits(1, "fail fence-impossible")
				return
			}
			s.withstand(*fenceStrikes)
		})
	}
}

func (s *siege) withstand(strikes int) {
	original := permissionsOn(s.servers[0])
	stopSandboxes := s.runSandboxes()
	s.run("apply").exits(0)
	watch := s.start("watch", "--repin")
	watch.await(`"verdict"`)
	defer func() {
		if s.t.Failed() {
			out := watch.stdout.String()
			s.t.Logf("watch said:\n%s\n%s", out[max(0, len(out)-4000):], watch.stderr.String())
		}
	}()

	kinds := []func(){s.restart, s.restart, s.flush, s.failOver, s.grow, s.command, s.command, s.command}
	for range strikes {
		kinds[s.random.IntN(len(kinds))]()
		s.settle()
		s.awaitMatch(s.wanted)
		// Most strikes should meet a fence.
		if len(s.wanted()) == 0 && s.random.IntN(2) == 0 {
			s.run("apply", "--after-rollback", "--wait", "30s").exits(0)
		}
	}
	stopSandboxes()

	orphans := s.requireOnePruneIsEnough()
	s.run("rollback", "--reason", "the end").exits(0)
	for _, node := range s.servers {
		if now := permissionsOn(node); now != original {
			s.t.Errorf("%s began with %s, and has %s", node.Addr, original, now)
		}
	}
	s.t.Logf("seed %d, %d strikes: %d of %d deletes refused, %d orphans pruned; after a fault, deletes were refused %s, and a node was unfenced %s",
		*chaosSeed, strikes, s.refused.Load(), s.deletes.Load(), orphans, describeSpans(s.refusing), describeSpans(s.unfenced))
}

func describeSpans(spans []time.Duration) string {
	if len(spans) == 0 {
		return "never"
	}
	slices.Sort(spans)
	return fmt.Sprintf("%d times (median %.2f s, longest %.2f s)", len(spans), spans[len(spans)/2].Seconds(), spans[len(spans)-1].Seconds())
}

// permissionsOn leaves out the users' flags, to which saving an ACL can add.
func permissionsOn(node *redistest.Server) string {
	var all string
	for _, user := range []string{"default", "limited"} {
		_, rules, _ := strings.Cut(node.Do("ACL", "GETUSER", user), "commands")
		all += rules
	}
	return all
}

// wanted returns the scripts that the gate's fence allows, or none if no fence should stand.
func (s *siege) wanted() (shas []string) {
	testbed.Eventually(s.t, "the gate to be read", func() bool {
		state, gateErr := gate.NewStore(s.client).Read(s.t.Context())
		stored, err := s.client.Get(s.t.Context(), fenceRecordKey).Result()
		var record struct{ Users []string }
		if shas = nil; json.Unmarshal([]byte(stored), &record) == nil && state.Enabled && len(record.Users) > 0 {
			shas = state.Requirement.SHAs()
		}
		return gateErr == nil && (err == nil || errors.Is(err, redis.Nil))
	})
	return shas
}

// sight is what a node has shown of its fence.
type sight struct{ answers, matches, unfenced, refuses bool }

// look also fails the test if the limited user has gained a right.
func (s *siege) look(node *redistest.Server, wanted []string) sight {
	v := sight{answers: true, matches: true}
	allowed := func(call ...string) bool {
		answer, err := node.Try(append([]string{"ACL", "DRYRUN"}, call...)...)
		v.answers = v.answers && err == nil
		return answer == "OK"
	}
	for _, user := range []string{"default", "limited"} {
		for _, script := range []lua.Script{scriptBeforeFix, scriptWithFix, changedScript} {
			pinned, runs := slices.Contains(wanted, script.SHA1()), allowed(user, "EVALSHA", script.SHA1(), "1", liveKey(0))
			v.matches = v.matches && runs == (pinned || len(wanted) == 0) && (!pinned || hasScript(node, script))
		}
		v.matches = v.matches && allowed(user, "EVALSHA", scriptBeforeFix.SHA1(), "1", "sandbox:storage:1")
	}
	fenced := !allowed("default", "EVAL", "return", "1", liveKey(0))
	v.unfenced, v.refuses = !fenced && len(wanted) > 0, fenced && !hasScript(node, scriptWithFix)
	if allowed("limited", "EVAL", "return", "0") || allowed("limited", "EVALSHA", scriptWithFix.SHA1(), "1", "jobs:1") || allowed("limited", "FLUSHALL") {
		s.t.Fatalf("a user on %s is wider than before: %s", node.Addr, node.Do("ACL", "LIST"))
	}
	return v
}

func (s *siege) awaitMatch(wanted func() []string) {
	for _, node := range s.servers {
		testbed.Eventually(s.t, "the ACL of "+node.Addr+" to match the gate", func() bool {
			v := s.look(node, wanted())
			return v.answers && v.matches
		})
	}
}

// timeRepair measures, from now on, how long a node that was struck is in each wrong state.
func (s *siege) timeRepair(node *redistest.Server, wanted []string) {
	var refusing, unfenced time.Duration
	last := time.Now()
	testbed.Eventually(s.t, "the repair of "+node.Addr, func() bool {
		v, since := s.look(node, wanted), time.Since(last)
		last = last.Add(since)
		if v.answers && v.refuses {
			refusing += since
		}
		if v.answers && v.unfenced {
			unfenced += since
		}
		return v.answers && v.matches
	})
	if refusing > 0 {
		s.refusing = append(s.refusing, refusing)
	}
	if unfenced > 0 {
		s.unfenced = append(s.unfenced, unfenced)
	}
}

func (s *siege) victim() *redistest.Server { return s.servers[s.random.IntN(len(s.servers))] }

// restart brings back whichever ACL was last saved on the node, if any.
func (s *siege) restart() {
	node, saves, wanted := s.victim(), s.random.IntN(2) == 0, s.wanted()
	s.t.Logf("restart %s, ACL saved just before: %t", node.Addr, saves)
	if saves {
		node.Do("CONFIG", "REWRITE")
	}
	s.crash(node)
	s.timeRepair(node, wanted)
}

func (s *siege) flush() {
	node, wanted := s.victim(), s.wanted()
	s.t.Logf("flush the scripts of %s", node.Addr)
	node.Do("SCRIPT", "FLUSH")
	s.timeRepair(node, wanted)
}

// grow adds a shard that takes a slot with routes in it, or outside a cluster a replica.
func (s *siege) grow() {
	if s.grown++; s.grown > 2 {
		s.flush()
		return
	}
	s.t.Log("add a node")
	wanted := s.wanted()
	node := s.addNode()
	s.servers = append(s.servers, node)
	s.timeRepair(node, wanted)
	if s.cluster != nil {
		key := s.steady[s.grown].Key()
		from := s.cluster.PrimaryOf(key)
		slot, _ := strconv.Atoi(from.Do("CLUSTER", "KEYSLOT", key))
		s.cluster.BeginMove(slot, from, node)
		s.cluster.FinishMove(slot, from, node)
	}
}

// command runs apply or rollback: to its end, or with a kill or a restart just after one of its writes.
func (s *siege) command() {
	apply := []string{"apply", "--after-rollback", "--downgrade", "--wait", "30s"}
	commands := []struct {
		args   []string
		pins   []lua.Script
		fenced bool
	}{
		{apply, []lua.Script{scriptWithFix}, true},
		{slices.Delete(slices.Clone(apply), 2, 3), []lua.Script{scriptWithFix, changedScript}, true},
		{apply, []lua.Script{scriptWithFix}, false},
		{[]string{"rollback", "--reason", "a drill"}, []lua.Script{scriptWithFix}, false},
	}
	c, ending := commands[s.random.IntN(len(commands))], []string{"finished", "killed", "killed", "struck"}[s.random.IntN(4)]
	writes, delay, victim := 1+s.random.IntN(3), time.Duration(s.random.IntN(5000))*time.Microsecond, s.victim()
	s.t.Logf("%s with %d pins, fence %t: %s", c.args, len(c.pins), c.fenced, ending)

	planned, world := *s.stockWorld, stockFleet{s.world}.pinning(c.pins...)
	if !c.fenced {
		world = world.unfencedPlan()
	}
	planned.world = world.world
	r := planned.start(c.args...)
	if ending == "finished" {
		r.wait().exits(0)
		if wanted := s.wanted(); (len(wanted) == len(c.pins)) != c.fenced {
			s.t.Fatalf("the fence that stands has the pins %q", wanted)
		}
		return
	}
	s.awaitWrites(r, writes)
	time.Sleep(delay)
	if ending == "killed" {
		_ = r.process.Kill()
	} else {
		s.crash(victim)
	}
	r.wait()
	s.settle()
	s.endLease()
}

// awaitWrites returns once the gate or the record has changed a number of times, or the command has ended.
func (s *siege) awaitWrites(r *running, writes int) {
	stored := func() string { return fmt.Sprint(s.client.MGet(s.t.Context(), gate.StateKey, fenceRecordKey).Val()...) }
	for last := stored(); writes > 0; {
		select {
		case <-r.done:
			return
		case <-time.After(2 * time.Millisecond):
		}
		if now := stored(); now != last {
			last, writes = now, writes-1
		}
	}
}

var trialLeaseEnd = regexp.MustCompile(`"until":"[^"]*"`)

// endLease stands for the 45 seconds for which watch leaves a killed apply's trial alone.
func (s *siege) endLease() {
	ctx := context.Background()
	testbed.Eventually(s.t, "the trial to be ended", func() bool {
		err := s.admin.Watch(ctx, func(tx *redis.Tx) error {
			record, err := tx.Get(ctx, fenceRecordKey).Result()
			if err != nil {
				return err
			}
			_, err = tx.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
				return pipe.Set(ctx, fenceRecordKey, trialLeaseEnd.ReplaceAllString(record, `"until":"2000-01-01T00:00:00Z"`), 0).Err()
			})
			return err
		}, fenceRecordKey)
		return err == nil || errors.Is(err, redis.Nil)
	})
}
