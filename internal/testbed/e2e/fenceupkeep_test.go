package e2e_test

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/lua"
)

func hasScript(node *redistest.Server, script lua.Script) bool {
	answer, _ := node.Try("SCRIPT", "EXISTS", script.SHA1())
	return answer == "[1]"
}

func (f stockFleet) awaitScript(node *redistest.Server, script lua.Script) {
	f.t.Helper()
	testbed.Eventually(f.t, "the script on "+node.Addr, func() bool { return hasScript(node, script) })
}

// repin starts `watch --repin`, and waits for its first report.
func (f stockFleet) repin() *running {
	watch := f.start("watch", "--repin")
	watch.await(`"verdict"`)
	return watch
}

// unfencedPlan returns the same fleet with a plan that has no fence.
func (f stockFleet) unfencedPlan() stockFleet {
	other := *f.world
	other.topKeys = nil
	return stockFleet{&other}
}

func (f stockFleet) mayRunOtherScripts(user string) bool {
	return f.server.Do("ACL", "DRYRUN", user, "EVAL", "return", "1", "jobs:1") == "OK"
}

func (o outcome) omits(texts ...string) outcome {
	o.t.Helper()
	for _, text := range texts {
		if strings.Contains(o.stdout+o.stderr, text) {
			o.fail("want no %q", text)
		}
	}
	return o
}

func TestAScriptLostBehindTheFenceIsNamedAsTheCause(t *testing.T) {
	withFence(t, func(f stockFleet) {
		f.run("apply").exits(0)
		f.server.Do("SCRIPT", "FLUSH")
		f.sendRefusedDelete(f.fleet[0].IP(), scriptWithFix.Source)
		f.run("preflight").exits(1, "fail script-missing").says("once a node has lost their script").omits("pins other scripts", "routegate rollback")
		f.run("pin").exits(0)
		f.run("preflight").exits(0, "warn publisher-refused").says("routegate prune").omits("pins other scripts", "routegate rollback")
	})
}

func TestAWatcherWithAnOlderPlanKeepsTheNewerFence(t *testing.T) {
	withFence(t, func(f stockFleet) {
		f.run("apply").exits(0)
		watch := f.repin()
		f.pinning(scriptWithFix, changedScript).run("apply").exits(0)
		f.server.Do("SCRIPT", "FLUSH")
		f.awaitScript(f.server, changedScript)

		f.server.Do("SAVE")
		f.server.Restart()
		watch.await("lacked the fence")
		f.requireAllowed(changedScript, true)
		if !hasScript(f.server, changedScript) {
			t.Error("the fence went up before its script")
		}
	})
}

func TestAFullRedisGetsItsScriptBackBehindTheFence(t *testing.T) {
	withFence(t, func(f stockFleet) {
		f.run("apply").exits(0)
		f.server.Do("SET", liveKey(0), `{"execution_id":"e","lifecycle_id":"l"}`)
		f.server.Do("CONFIG", "SET", "maxmemory", "1")
		for _, command := range []string{"pin", "apply"} {
			f.server.Do("SCRIPT", "FLUSH")
			if o := f.run(command); !hasScript(f.server, scriptWithFix) {
				o.fail("want the script loaded")
			}
		}
		f.repin()
		f.server.Do("SCRIPT", "FLUSH")
		f.awaitScript(f.server, scriptWithFix)
		if answer := redis.NewScript(scriptWithFix.Source).Run(t.Context(), f.connectPublisher(), []string{liveKey(0)}, "e", "l"); answer.Val() != int64(1) {
			t.Errorf("a delete: %v", answer)
		}
	})
}

func (f stockFleet) nodesBut(one *redistest.Server) []*redistest.Server {
	return slices.DeleteFunc(slices.Clone(f.nodes()), func(node *redistest.Server) bool { return node == one })
}

// The second script is not in the watcher's plan, and the record that has its text is on the node that hangs.
func TestAHungPrimaryHoldsUpNoReload(t *testing.T) {
	t.Parallel()
	f, ok := fencedFleet(clustered(t, 0, redistest.Options{}))
	if !ok {
		return
	}
	f.run("apply").exits(0)
	f.pinning(scriptWithFix, changedScript).run("apply").exits(0)
	f.repin()
	hung := f.cluster.PrimaryOf(gate.StateKey)
	for _, node := range f.nodes() {
		node.Do("SCRIPT", "FLUSH")
		f.awaitScript(node, changedScript)
	}
	hung.Freeze()
	defer hung.Thaw()
	for _, node := range f.nodesBut(hung) {
		node.Do("SCRIPT", "FLUSH")
		f.awaitScript(node, scriptWithFix)
		f.awaitScript(node, changedScript)
	}
}

func TestASavedFenceThatReturnsIsShownAndLifted(t *testing.T) {
	withFence(t, func(f stockFleet) {
		saved := []string{"saved ACL of " + f.server.Addr, "CONFIG REWRITE"}
		f.run("apply", "--format", "markdown").exits(0).says(saved...)
		f.server.Do("CONFIG", "REWRITE")
		f.run("rollback", "--reason", "a drill", "--format", "markdown").exits(0).says(saved...)
		f.server.Do("SAVE")
		f.server.Restart()
		testbed.Eventually(t, "the data to load", func() bool { return f.server.Info("loading") == "0" })
		f.requireFence(true, f.server)

		run(t, nil, "status", "--redis", f.server.Addr).exits(0, "warn fence-left")
		for _, planned := range []stockFleet{f, f.unfencedPlan()} {
			planned.run("status").exits(0, "warn fence-left")
			planned.run("preflight").exits(1, "fail fence-left")
		}
		f.unfencedPlan().start("watch", "--repin").await("it was lifted")
		f.requireFence(false, f.server)
	})
}

func TestAWatcherDoesNotUndoAChangeMadeDuringItsScan(t *testing.T) {
	for name, c := range map[string]struct {
		change func(f stockFleet) outcome
		fenced bool
	}{
		"a rollback":  {change: stockFleet.rollBackWithoutPlan},
		"a downgrade": {change: func(f stockFleet) outcome { return f.unfencedPlan().run("apply", "--downgrade") }},
		"a new pin":   {change: func(f stockFleet) outcome { return f.pinning(scriptWithFix, changedScript).run("apply") }, fenced: true},
	} {
		t.Run(name, func(t *testing.T) {
			withFence(t, func(f stockFleet) {
				f.run("apply").exits(0)
				watcher := f.pinning(scriptWithFix)
				watcher.intercept()
				var scanning, raised atomic.Bool
				changed, release := context.WithCancel(t.Context())
				defer release()
				watcher.hook(func(request []byte) redistest.Action {
					if bytes.Contains(request, []byte(word("scan"))) {
						scanning.Store(true)
						<-changed.Done()
					}
					if bytes.Contains(request, []byte("%R~routegate:fence")) {
						raised.Store(true)
					}
					return redistest.Forward
				})
				watch := watcher.start("watch", "--repin")
				testbed.Eventually(t, "the scan", scanning.Load)
				c.change(f).exits(0)
				release()
				watch.await(`"verdict"`)

				f.requireFence(c.fenced, f.server)
				f.requireAllowed(changedScript, true)
				if recorded := f.server.Do("EXISTS", fenceRecordKey) == "1"; recorded != c.fenced || raised.Load() {
					t.Errorf("there is a record: %t; the watcher raised a fence: %t", recorded, raised.Load())
				}
			})
		})
	}
}

func TestClearedSelectorsFailAndAreMended(t *testing.T) {
	withFence(t, func(f stockFleet) {
		f.run("apply").exits(0)
		f.server.Do("ACL", "SETUSER", "default", "clearselectors")
		f.run("preflight").exits(1, "fail fence-stale").says("other services")
		f.repin()
		testbed.Eventually(t, "the selector", func() bool { return f.mayRunOtherScripts("default") })
		f.requireFence(true, f.server)
		f.run("preflight").exits(0)
	})
}

func TestScriptingThatWasTakenAwayIsNotGrantedAgain(t *testing.T) {
	withFence(t, func(f stockFleet) {
		f.topKeys = []string{"fence: {users: [default, gone, unclear]}"}
		for _, user := range []string{"gone", "unclear"} {
			f.server.Do("ACL", "SETUSER", user, "on", ">secret", "~*", "+@all")
		}
		f.run("apply").exits(0)
		f.server.Do("ACL", "SETUSER", "gone", "-@scripting")
		f.server.Do("ACL", "SETUSER", "unclear", "+evalsha")
		before, unclear := f.server.Do("ACL", "LIST"), f.server.Do("ACL", "GETUSER", "unclear")

		watch := f.repin()
		watch.await("fence-impossible")
		if after := f.server.Do("ACL", "LIST"); after != before {
			t.Errorf("the ACL was %s, and is %s", before, after)
		}
		f.rollBackWithoutPlan().exits(3, "unknown fence-left").says("user unclear", "Nothing was changed")
		f.requireFence(false, f.server)
		if f.mayRunOtherScripts("gone") || f.server.Do("ACL", "GETUSER", "unclear") != unclear {
			t.Error(f.server.Do("ACL", "LIST"))
		}
	})
}

func TestASelectorWithNoDatabasesIsKept(t *testing.T) {
	withFence(t, func(f stockFleet) {
		if _, err := f.server.Try("ACL", "SETUSER", "default", "(+get ~own:* resetdbs)"); err != nil {
			t.Skip("only Valkey limits a selector by database, from 9.1 on")
		}
		before := f.server.Do("ACL", "LIST")
		f.run("apply").exits(0)
		f.rollBackWithoutPlan().exits(0)
		f.requireNoTrace(before)
	})
}

func TestRollbackLiftsWhatItCanWhileTheGatesShardIsDown(t *testing.T) {
	t.Parallel()
	f, ok := fencedFleet(clustered(t, 0, redistest.Options{}))
	if !ok {
		return
	}
	f.run("apply").exits(0)
	down := f.cluster.PrimaryOf(gate.StateKey)
	down.Kill()
	others := f.nodesBut(down)
	run(t, nil, "rollback", "--reason", "a drill", "--redis", others[0].Addr).exits(3, "unknown fence-left").says("may be left on " + down.Addr)
	f.requireFence(false, others...)
}

func TestAServiceWithoutACLsHasNoFence(t *testing.T) {
	t.Parallel()
	f := plannedBehindAFence(standalone(t, `rename-command ACL ""`))
	f.run("apply", "--dry-run").exits(1, "fail fence-impossible").says("not available there")
	f.run("apply").exits(1, "fail fence-impossible").says("not available there").gate(false, 0)
	f.run("rollback", "--reason", "a drill").exits(0)
	f.unfencedPlan().run("apply", "--after-rollback").exits(0)
	f.rollBackWithoutPlan().exits(0)
}
