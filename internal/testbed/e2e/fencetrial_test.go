package e2e_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/shards"
)

// repeatUntilStopped calls step with a pause before each call, until stop is called or the test ends.
func repeatUntilStopped(t testing.TB, pause time.Duration, step func()) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var stepping sync.WaitGroup
	stepping.Go(func() {
		for shards.Pause(ctx, pause) {
			step()
		}
	})
	stop = func() {
		cancel()
		stepping.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// deleteDuringTrials has the first publisher start and stop sandboxes whenever
// a fence is on trial, so that the trial ends early. It runs a script that the trial allows.
func (f stockFleet) deleteDuringTrials() {
	const running = 40
	ctx, owner := f.t.Context(), f.fleet[0]
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(owner.IP())}}
	publisher := redis.NewUniversalClient(&redis.UniversalOptions{Addrs: []string{f.server.Addr}, IsClusterMode: f.cluster != nil, Dialer: dialer.DialContext})
	f.t.Cleanup(func() { _ = publisher.Close() })

	key := func(i int) string { return fmt.Sprint(catalog.DefaultPrefix, "brief", i) }
	route := fmt.Sprintf(`{"orchestrator_id":%q,"orchestrator_ip":%q,"execution_id":"e","lifecycle_id":"l"}`, owner.Info().Instance, owner.IP())
	for i := range running {
		check(f.t, f.client.Set(ctx, key(i), route, time.Hour).Err())
	}
	oldest := 0
	repeatUntilStopped(f.t, 50*time.Millisecond, func() {
		var record struct{ Trial *struct{ SHAs []string } }
		if json.Unmarshal([]byte(f.client.Get(ctx, fenceRecordKey).Val()), &record) != nil || record.Trial == nil {
			return
		}
		script := scriptWithFix
		if !slices.Contains(record.Trial.SHAs, script.SHA1()) {
			script = changedScript
		}
		publisher.Set(ctx, key(oldest+running), route, time.Hour)
		redis.NewScript(script.Source).Run(ctx, publisher, []string{key(oldest)}, "e", "l")
		oldest++
	})
}

// withIdleFleet runs a test on an idleFencedFleet on one server, unless that is too old for a fence.
func withIdleFleet(t *testing.T, test func(f stockFleet)) {
	t.Parallel()
	if f, ok := idleFencedFleet(standalone(t)); ok {
		test(f)
	}
}

// withNewline is what a fleet runs whose plan was copied carelessly.
var withNewline = lua.Script{Contract: lua.LifecycleDelete, Source: scriptWithFix.Source + "\n"}

func (f stockFleet) keepDeleting(host string, script lua.Script) {
	client := f.connectFrom(host)
	repeatUntilStopped(f.t, 20*time.Millisecond, func() {
		redis.NewScript(script.Source).Run(f.t.Context(), client, []string{liveKey(0)}, "e", "l")
	})
}

func isFenced(node *redistest.Server) bool {
	acl, _ := node.Try("ACL", "LIST")
	return strings.Contains(acl, "routegate:fence")
}

// startTrial starts an apply, and returns once its fence is up.
func (f stockFleet) startTrial() *running {
	apply := f.start("apply")
	testbed.Eventually(f.t, "the fence to go up", func() bool { return isFenced(f.server) })
	return apply
}

func (f stockFleet) requireNoTrace(aclBefore string) {
	f.t.Helper()
	if after := f.server.Do("ACL", "LIST"); after != aclBefore || f.server.Do("EXISTS", fenceRecordKey) != "0" {
		f.t.Fatalf("want no record, and the ACL %s; it is %s", aclBefore, after)
	}
}

func TestATrialWaitsForALateDeleteAndPutsTheACLBack(t *testing.T) {
	withIdleFleet(t, func(f stockFleet) {
		before := f.server.Do("ACL", "LIST")
		apply := f.startTrial()
		time.Sleep(1500 * time.Millisecond) // longer than the shortest trial
		f.keepDeleting(f.fleet[0].IP(), withNewline)
		apply.wait().exits(1, "fail publisher-refused").gate(false, 0).says(f.fleet[0].Addr(), "byte for byte", "put back")
		f.requireNoTrace(before)

		f.deleteDuringTrials()
		f.pinning(scriptWithFix, withNewline).run("apply").exits(0).gate(true, 1)
	})
}

func TestATrialSaysWhetherADeleteWasSeen(t *testing.T) {
	withIdleFleet(t, func(f stockFleet) {
		const unseen = "no delete was seen"
		f.run("apply").exits(0, "warn script-unused").gate(true, 1).says(unseen)
		f.rollBackWithoutPlan().exits(0)
		f.deleteDuringTrials()
		if o := f.run("apply", "--after-rollback").exits(0); strings.Contains(o.stdout, unseen) {
			o.fail("want the deletes to be seen")
		}
	})
}

func TestAKilledApplyDoesNotSkipTheTrial(t *testing.T) {
	withIdleFleet(t, func(f stockFleet) {
		before := f.server.Do("ACL", "LIST")
		killed := f.startTrial()
		check(t, killed.process.Kill())
		killed.wait()
		f.keepDeleting(f.fleet[0].IP(), withNewline)
		f.run("apply").exits(1, "fail publisher-refused").gate(false, 0)
		f.requireNoTrace(before)
	})
}

func TestATrialBehindNATIsUnknown(t *testing.T) {
	withIdleFleet(t, func(f stockFleet) {
		const gateway = "127.0.7.1"
		before := f.server.Do("ACL", "LIST")
		f.keepDeleting(gateway, withNewline)
		f.run("apply").exits(3, "unknown publisher-refused").gate(false, 0).says(gateway, "put back")
		f.requireNoTrace(before)
	})
}

func TestARouteThatGoesWithoutAScriptDoesNotEndATrial(t *testing.T) {
	withIdleFleet(t, func(f stockFleet) {
		apply := f.startTrial()
		time.Sleep(500 * time.Millisecond) // the trial has its sample
		check(t, f.client.Del(t.Context(), f.client.Keys(t.Context(), catalog.DefaultPrefix+"*").Val()[0]).Err())
		time.Sleep(1500 * time.Millisecond) // longer than the shortest trial
		f.keepDeleting(f.fleet[0].IP(), withNewline)
		apply.wait().exits(1, "fail publisher-refused").gate(false, 0)
	})
}
