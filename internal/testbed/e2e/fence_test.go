package e2e_test

import (
	"net"
	"regexp"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/stockscripts"
	"example.com/routegate/lua"
)

const fenceRecordKey = "routegate:{gate}:fence"

var (
	scriptBeforeFix = lua.Script{Source: stockscripts.ExecutionOnly}
	scriptWithFix   = lua.Script{Contract: lua.LifecycleDelete, Source: stockscripts.NewestOwner}
)

// stockFleet is a world whose plan pins the script of E2B's newest release, and fences the default user.
type stockFleet struct{ *world }

// fencedFleet makes w such a fleet. On Redis 6.2 it checks that apply
// refuses the plan, and reports false: the test can go no further.
func fencedFleet(w *world) (stockFleet, bool) {
	w.t.Helper()
	f, ok := idleFencedFleet(w)
	if ok {
		f.deleteDuringTrials()
	}
	return f, ok
}

// idleFencedFleet is a fencedFleet that deletes nothing by itself.
func idleFencedFleet(w *world) (stockFleet, bool) {
	w.t.Helper()
	f := plannedBehindAFence(w)
	if !ancient(w.server) {
		return f, true
	}
	f.run("apply").exits(1, "fail fence-impossible").says("selectors").gate(false, 0)
	return f, false
}

func plannedBehindAFence(w *world) stockFleet {
	w.scripts = "scripts:\n" + pinOfFile(w.t, scriptWithFix)
	w.topKeys = append(w.topKeys, "fence: {users: [default]}")
	return stockFleet{w.publishers(newVersion)}
}

func (f stockFleet) rollBackWithoutPlan() outcome {
	return run(f.t, nil, "rollback", "--reason", "a drill", "--redis", f.server.Addr)
}

// requireFence asks each node whether it refuses the old script on a route key.
func (f stockFleet) requireFence(up bool, nodes ...*redistest.Server) {
	f.t.Helper()
	for _, node := range nodes {
		answer := node.Do("ACL", "DRYRUN", "default", "EVALSHA", scriptBeforeFix.SHA1(), "1", "sandbox:routing:i1")
		if refused := answer != "OK"; refused != up {
			f.t.Fatalf("want the fence up on %s: %t; its ACL is %s", node.Addr, up, node.Do("ACL", "LIST"))
		}
	}
}

// sendRefusedDelete runs a script on a route key from a host's own address, as a stock publisher does.
func (f stockFleet) sendRefusedDelete(host, script string) {
	f.t.Helper()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(host)}}
	publisher := redis.NewClient(&redis.Options{Addr: f.server.Addr, Dialer: dialer.DialContext})
	defer publisher.Close()
	err := redis.NewScript(script).Run(f.t.Context(), publisher, []string{liveKey(0)}, "execution").Err()
	if !redis.HasErrorPrefix(err, "NOPERM") {
		f.t.Fatalf("want a refusal, got %v", err)
	}
}

var manualFenceACLs = regexp.MustCompile(`(?m)^ACL SETUSER routegate-\w+ \+acl.*$`)

// asManualUser logs in as one of the manual's users, with the further permissions that it gives for a fence.
func (f stockFleet) asManualUser(name string) stockFleet {
	f.world = f.as(name)
	for _, line := range manualFenceACLs.FindAllString(read(f.t, "../../../docs/redis.md"), -1) {
		for _, node := range f.nodes() {
			node.Do(strings.Fields(line)...)
		}
	}
	return f
}

func TestFenceOnAClusterUnderTheLeastACL(t *testing.T) {
	t.Parallel()
	f, ok := fencedFleet(clustered(t, 1, redistest.Options{}))
	if !ok {
		return
	}
	reader, writer := f.asManualUser("read"), f.asManualUser("apply")
	before := f.server.Do("ACL", "LIST")

	reader.run("preflight").exits(0)
	reader.run("apply", "--dry-run", "--format", "text").exits(0).says("ACL SETUSER default -eval -evalsha", "+evalsha|"+scriptWithFix.SHA1())
	f.requireFence(false, f.nodes()...)

	writer.run("apply").exits(0).gate(true, 1)
	f.requireFence(true, f.nodes()...)
	if checked := reader.run("preflight").exits(0); checked.has("warn fence-log-unseen") {
		checked.fail("want ACL LOG to be readable")
	}

	writer.run("rollback", "--reason", "a drill").exits(0).gate(false, 2)
	for _, node := range f.nodes() {
		if after := node.Do("ACL", "LIST"); after != before {
			t.Errorf("%s had %s, and has %s", node.Addr, before, after)
		}
	}
}

func TestFenceWaitsForTheChecks(t *testing.T) {
	t.Parallel()
	f, ok := fencedFleet(standalone(t))
	if !ok {
		return
	}
	f.publishers(oldVersion)
	f.run("apply").exits(1, "fail publisher-outdated").gate(false, 0)
	f.requireFence(false, f.server)
}

func TestFenceWithTheWrongPins(t *testing.T) {
	t.Parallel()
	f, ok := fencedFleet(standalone(t))
	if !ok {
		return
	}
	builtInOnly := *f.world
	builtInOnly.scripts = pins()
	builtInOnly.run("apply").exits(1, "fail fence-impossible").says("built-in").gate(false, 0)
	f.requireFence(false, f.server)

	// The current publisher turns out to run a script that the plan does not pin.
	f.run("apply").exits(0).gate(true, 1)
	f.sendRefusedDelete(f.fleet[0].IP(), stockscripts.ThreeIDOwner)
	f.run("preflight").exits(1, "fail publisher-refused").says(f.fleet[0].IP(), "rollback")
}

func TestAHostThatTheFenceRefusedPreventsAPass(t *testing.T) {
	t.Parallel()
	f, ok := fencedFleet(standalone(t))
	if !ok {
		return
	}
	f.run("apply").exits(0).gate(true, 1)
	f.sendRefusedDelete(oldHost(0), scriptBeforeFix.Source)
	checked := f.run("preflight").says(oldHost(0))
	if checked.code == 0 {
		checked.fail("want no pass while the refusal is recent")
	}
}

func TestFenceIsRestoredAfterARestart(t *testing.T) {
	t.Parallel()
	f, ok := fencedFleet(standalone(t))
	if !ok {
		return
	}
	f.run("apply").exits(0).gate(true, 1)
	restart := func() {
		f.server.Do("SAVE")
		f.server.Restart()
		f.run("pin").exits(0)
		f.run("preflight").exits(1, "fail fence-missing").says(f.server.Addr)
	}
	restart()
	f.run("apply").exits(0).gate(true, 1)
	f.run("preflight").exits(0)

	restart()
	watch := f.start("watch", "--repin")
	testbed.Eventually(t, "watch to restore the fence", func() bool { return strings.Contains(f.server.Do("ACL", "LIST"), "-eval") })
	watch.await(`"pass"`)
	check(t, watch.process.Kill())
	watch.wait()

	// An old build that has returned is the very reason to restore it.
	restart()
	f.publishers(oldVersion)
	f.run("apply").exits(1, "fail publisher-outdated").gate(true, 1)
	f.requireFence(true, f.server)
}

func TestRollbackSaysWhereTheFenceIsLeft(t *testing.T) {
	t.Parallel()
	f, ok := fencedFleet(clustered(t, 1, redistest.Options{}))
	if !ok {
		return
	}
	f.run("apply").exits(0).gate(true, 1)
	down := f.nodes()[5]
	down.Kill()
	f.rollBackWithoutPlan().exits(3, "unknown fence-left").gate(false, 2).says(down.Addr)
	f.requireFence(false, f.nodes()[:5]...)

	down.Restart()
	f.cluster.Settle()
	f.rollBackWithoutPlan().exits(0)
	if f.client.Exists(t.Context(), fenceRecordKey).Val() != 0 {
		t.Error("the fence's record is left")
	}
}

func TestKilledFenceChangesAreCompleted(t *testing.T) {
	t.Parallel()
	f, ok := fencedFleet(standalone(t))
	if !ok {
		return
	}
	before := f.server.Do("ACL", "LIST")
	f.intercept()
	killAt := func(request string, nth int, args ...string) bool {
		_, struck := f.during(func() *running { return f.start(args...) }, request, nth, func(r *running) redistest.Action {
			_ = r.process.Kill()
			return redistest.Forward
		})
		f.hook(nil)
		return struck
	}
	requireLifted := func() {
		t.Helper()
		f.rollBackWithoutPlan().exits(0)
		f.requireNoTrace(before)
	}

	for _, at := range []struct {
		request string
		nth     int
	}{{word("setuser"), 1}, {`"replaced"`, 1}, {word("setuser") + "\n$7\r" + word("default"), 1}, {`"replaced"`, 2}} {
		if !killAt(at.request, at.nth, "apply", "--after-rollback") {
			t.Fatalf("apply never sent %q", at.request)
		}
		requireLifted()

		killAt(at.request, at.nth, "apply", "--after-rollback")
		f.run("apply", "--after-rollback").exits(0)
		f.requireFence(true, f.server)

		killAt(at.request, 1, "rollback", "--reason", "a drill")
		requireLifted()
	}
}
