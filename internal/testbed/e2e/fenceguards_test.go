package e2e_test

import (
	"net"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/routetest"
	"example.com/routegate/lua"
)

var changedScript = lua.Script{Contract: lua.LifecycleDelete, Source: "\n-- changed" + scriptWithFix.Source}

// withFence runs a test on a fenced fleet on one server, unless that is too old for a fence.
func withFence(t *testing.T, test func(f stockFleet)) {
	t.Parallel()
	if f, ok := fencedFleet(standalone(t)); ok {
		test(f)
	}
}

// pinning returns the same fleet with a plan that pins these scripts.
func (f stockFleet) pinning(scripts ...lua.Script) stockFleet {
	other := *f.world
	other.scripts = "scripts:\n"
	for _, s := range scripts {
		other.scripts += pinOfFile(f.t, s)
	}
	return stockFleet{&other}
}

func (f stockFleet) requireAllowed(script lua.Script, want bool) {
	f.t.Helper()
	answer := f.server.Do("ACL", "DRYRUN", "default", "EVALSHA", script.SHA1(), "1", "sandbox:routing:i1")
	if (answer == "OK") != want {
		f.t.Fatalf("want %.7s allowed: %t; the ACL is %s", script.SHA1(), want, f.server.Do("ACL", "LIST"))
	}
}

// connectPublisher opens a connection from the first publisher's host.
func (f stockFleet) connectPublisher() *redis.Client { return f.connectFrom(f.fleet[0].IP()) }

func (f stockFleet) connectFrom(host string) *redis.Client {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(host)}}
	client := redis.NewClient(&redis.Options{Addr: f.server.Addr, Dialer: dialer.DialContext})
	f.t.Cleanup(func() { _ = client.Close() })
	check(f.t, client.Ping(f.t.Context()).Err())
	return client
}

// This runs alone: the winner must end before the request that the loser is held at times out.
func TestAnApplyThatLosesTheRaceLeavesTheWinnersFence(t *testing.T) {
	f, ok := fencedFleet(standalone(t))
	if !ok {
		return
	}
	f.intercept()
	next := f.pinning(scriptWithFix, changedScript)
	winner := func() { next.run("apply").exits(0) }
	f.meanwhile([]string{"apply"}, word("setuser"), 1, winner).exits(1, "fail gate-other-plan")
	f.requireAllowed(changedScript, true)

	next.run("apply", "--downgrade").exits(0)
	f.run("apply", "--downgrade").exits(0)
	f.meanwhile([]string{"apply"}, word("hgetall"), 2, winner).exits(1, "fail gate-other-plan")
	f.requireAllowed(changedScript, true)
}

func TestTheFenceIsHeldToTheGatesPins(t *testing.T) {
	withFence(t, func(f stockFleet) {
		f.run("apply").exits(0)
		record := f.server.Do("GET", fenceRecordKey)
		next := f.pinning(scriptWithFix, changedScript)
		next.run("apply").exits(0).says(`"changes"`)
		f.server.Do("SET", fenceRecordKey, record)
		f.server.Do("ACL", "SETUSER", "default", "-evalsha", "+evalsha|"+scriptWithFix.SHA1())
		next.run("preflight").exits(1, "fail fence-missing")
		next.run("apply").exits(0)
		f.requireAllowed(changedScript, true)
	})
}

func TestOnlyASupersededPinIsDroppedWithoutDowngrade(t *testing.T) {
	withFence(t, func(f stockFleet) {
		f.run("apply").exits(0)
		onlyNew := f.pinning(changedScript)
		onlyNew.run("apply").exits(1, "fail gate-other-plan")
		f.pinning(scriptWithFix, changedScript).run("apply").exits(0)
		f.run("preflight").exits(1, "fail gate-other-plan")
		f.run("apply").exits(1, "fail gate-other-plan").says(changedScript.SHA1())
		onlyNew.run("apply").exits(0)
		f.requireAllowed(scriptWithFix, false)
	})
}

func TestTheFenceMovesOnlyOnRequest(t *testing.T) {
	withFence(t, func(f stockFleet) {
		f.run("apply").exits(0)
		plan := read(t, f.plan())
		with := func(prefix string, args ...string) outcome {
			edited := strings.Replace(plan, `"sandbox:routing:"`, prefix+"\n  allow_empty: true", 1)
			return run(t, nil, append(args, "-f", file(t, "plan.yaml", edited))...)
		}
		with(`"sandbox:routes:"`, "apply").exits(1, "fail gate-other-plan")
		f.requireFence(true, f.server)
		with(`"sandbox:routes:"`, "apply", "--downgrade").exits(0).gate(true, 2)
		f.run("preflight").exits(1, "fail fence-missing")

		f.server.Do("SET", "sandbox:rate:1", "7")
		with(`"sandbox:r"`, "apply", "--downgrade").exits(1, "fail fence-impossible").says("another service")
	})
}

func TestAFenceMustCoverThePublishersUser(t *testing.T) {
	withFence(t, func(f stockFleet) {
		f.connectPublisher()
		f.server.Do("ACL", "SETUSER", "unused", "on", ">secret", "~*", "+@all")
		f.topKeys = []string{"fence: {users: [unused]}"}
		f.run("apply").exits(1, "fail fence-missing").gate(false, 0).says("logs in to Redis as default")
		f.topKeys = []string{"fence: {users: [default]}"}
		f.run("apply").exits(0)
	})
}

func TestAnotherDatabasesFenceIsLeftAlone(t *testing.T) {
	withFence(t, func(f stockFleet) {
		f.run("apply").exits(0)
		second := redis.NewClient(&redis.Options{Addr: f.server.Addr, DB: 1})
		defer second.Close()
		routetest.Set{Name: "staging", Owner: f.fleet[0].Info().Instance, IP: f.fleet[0].IP(), Lifecycle: 1}.Write(t, second)
		staging, url := f.pinning(changedScript), "redis://"+f.server.Addr+"/1"
		staging.run("apply", "--redis", url).exits(1, "fail fence-impossible").says("database 0")
		staging.run("rollback", "--reason", "r", "--redis", url).exits(0)
		f.run("preflight").exits(0)
	})
}

func TestRollbackFindsAFenceWhoseRecordIsLost(t *testing.T) {
	withFence(t, func(f stockFleet) {
		f.run("apply").exits(0)
		f.server.Do("DEL", fenceRecordKey, gate.StateKey, gate.HistoryKey)
		f.run("preflight").exits(0, "warn fence-left")
		f.rollBackWithoutPlan().exits(0)
		f.requireFence(false, f.server)
	})
}

func TestRollbackRemembersAReplicaThatIsAway(t *testing.T) {
	withFence(t, func(f stockFleet) {
		replica := f.server.AddReplica()
		f.run("apply").exits(0)
		replica.Do("REPLICAOF", "NO", "ONE")
		testbed.Eventually(t, "the replica to leave", func() bool { return f.server.Info("connected_slaves") == "0" })
		f.run("apply").exits(0)
		f.rollBackWithoutPlan().exits(3, "unknown fence-left").says(replica.Addr)
	})
}
