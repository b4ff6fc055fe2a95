package fence_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/fence"
	"example.com/routegate/plans"
	"example.com/routegate/plans/connect"
)

func TestRaiseAndLift(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	servers := []*redistest.Server{primary, primary.AddReplica()}
	s, ok := siteOf(t, primary)
	if !ok {
		return
	}
	plan, before := planFor("default"), primary.Do("ACL", "LIST")
	primary.Do("SET", routeKey, `{"execution_id":"e","lifecycle_id":"new"}`)
	primary.Do("SCRIPT", "LOAD", oldScript.Source)
	expect(t, s.check(plan), finding.FenceMissing)

	expect(t, s.raise(plan))
	expect(t, s.check(plan))
	for _, server := range servers {
		for _, sha := range ruleOf(plan).SHAs {
			if server.Do("SCRIPT", "EXISTS", sha) != "[1]" {
				t.Errorf("%s lacks %s", server.Addr, sha)
			}
		}
		if users := server.Do("ACL", "USERS"); users != "[default]" {
			t.Errorf("users: %s", users)
		}
	}
	for _, call := range [][]string{
		{"EVALSHA", oldScript.SHA1(), "1", routeKey, "e"},
		{"EVALSHA", strings.ToUpper(oldScript.SHA1()), "1", routeKey, "e"},
		{"EVAL", oldScript.Source, "1", routeKey, "e"},
		{"EVAL", oldScript.Source, "2", routeKey, "other", "e"},
	} {
		if _, err := primary.Try(call...); !denied(err) {
			t.Errorf("%.60q: %v", call, err)
		}
	}
	if _, err := primary.Try("EVAL_RO", oldScript.Source, "1", routeKey, "e"); err == nil {
		t.Error("EVAL_RO deleted the route")
	}
	primary.Do("EVAL", "return 1", "0")
	primary.Do("EVAL", "return redis.call('INCR', KEYS[1])", "1", "sandbox:routing")
	if answer := primary.Do("EVALSHA", strings.ToUpper(newScript.SHA1()), "1", routeKey, "e", "new"); answer != "1" {
		t.Errorf("the pinned script answered %s", answer)
	}

	primary.Do("ACL", "LOG", "RESET")
	calls, record := setUserCalls(primary), primary.Do("GET", fence.RecordKey)
	expect(t, s.raise(plan))
	if setUserCalls(primary) != calls || primary.Do("GET", fence.RecordKey) != record {
		t.Error("a fence that was right was written again")
	}

	primary.Do("CONFIG", "SET", "maxmemory", "1")
	expect(t, s.lift(nil))
	for _, server := range servers {
		if after := server.Do("ACL", "LIST"); after != before {
			t.Errorf("was %s, is %s", before, after)
		}
	}
	if s.recorded() != nil {
		t.Error("the record is left")
	}
}

func TestOneRefusalChangesNothingAnywhere(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	replica := primary.AddReplica()
	s, ok := siteOf(t, primary)
	if !ok {
		return
	}
	setUser(primary, "app", "on >secret ~* +@all")
	before := primary.Do("ACL", "LIST")
	for rules, why := range map[string]string{
		"":                              "no such user",
		"+@all ~*:lock ~sandbox:*":      "~*:lock",
		"+@all ~sandbox:* ~it's":        "cannot save",
		"+@all ~* (+eval ~sandbox:*)":   "its own selector",
		"+@all ~* (+evalsha|abc ~*)":    "its own selector",
		"+@all ~jobs:*":                 "grants nothing new",
		"+@all %R~* %W~sandbox:*":       "grants nothing new",
		"+@all -@scripting +eval ~*":    "grants nothing new",
		"+@all -evalsha +evalsha|ab ~*": "grants nothing new",
	} {
		replica.Do("ACL", "DELUSER", "app")
		if rules != "" {
			setUser(replica, "app", rules)
		}
		plan := planFor("default", "app")
		expect(t, s.check(plan), finding.FenceImpossible, finding.FenceMissing)
		findings := s.raise(plan)
		expect(t, findings, finding.FenceImpossible)
		if f := findings[0]; f.Level != finding.Fail || f.Subject != replica.Addr || !strings.Contains(f.Message, why) {
			t.Errorf("%q: %+v", rules, f)
		}
		if primary.Do("ACL", "LIST") != before || !mayRun(replica, "default", oldScript, routeKey) || s.recorded() != nil {
			t.Fatalf("%q: something changed", rules)
		}
	}
}

func TestPinsChangeWithoutAGap(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s, ok := siteOf(t, server)
	if !ok {
		return
	}
	before := server.Do("ACL", "LIST")
	changed := lua.Script{Contract: newScript.Contract, Source: newScript.Source + "\n"}
	both := planOf(prefix, []string{"default"}, newScript, changed)
	expect(t, s.raise(planFor("default")))

	var done atomic.Bool
	var publisher sync.WaitGroup
	defer publisher.Wait()
	defer done.Store(true)
	publisher.Go(func() {
		for !done.Load() {
			_, pinned := server.Try("EVALSHA", newScript.SHA1(), "1", routeKey, "e", "l")
			_, old := server.Try("EVAL", oldScript.Source, "1", routeKey, "e")
			_, other := server.Try("EVAL", "return 1", "1", "jobs:1")
			if pinned != nil || !denied(old) || other != nil {
				t.Errorf("pinned: %v; old: %v; other: %v", pinned, old, other)
				return
			}
		}
	})
	for range 10 {
		for _, plan := range []*plans.Plan{both, planFor("default")} {
			expect(t, s.check(plan), finding.FenceMissing)
			expect(t, s.raise(plan))
			if mayRun(server, "default", changed, routeKey) != (plan == both) {
				t.Fatal("the changed script's pin did not follow the rule")
			}
		}
	}
	done.Store(true)
	publisher.Wait()
	expect(t, s.lift(nil))
	if after := server.Do("ACL", "LIST"); after != before {
		t.Errorf("was %s, is %s", before, after)
	}
}

func TestAUserOrPrefixThatLeavesThePlanIsLifted(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s, ok := siteOf(t, server)
	if !ok {
		return
	}
	setUser(server, "app", "on >secret ~* +@all")
	before := server.Do("ACL", "GETUSER", "default")
	expect(t, s.raise(planFor("default", "app")))
	expect(t, s.raise(planFor("app")))
	if server.Do("ACL", "GETUSER", "default") != before || fmt.Sprint(s.recorded().Users) != "[app]" {
		t.Errorf("%s; %+v", server.Do("ACL", "LIST"), s.recorded())
	}
	expect(t, s.raise(planOf(prefix+"eu:", []string{"app"}, newScript)))
	if !mayRun(server, "app", oldScript, routeKey) || mayRun(server, "app", oldScript, prefix+"eu:1") {
		t.Error(server.Do("ACL", "LIST"))
	}
}

// Each change is made to a fenced user and to a twin that never was. After the lift the two must be alike.
func TestLiftKeepsWhatAnAdministratorChanged(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s, ok := siteOf(t, server)
	if !ok {
		return
	}
	for _, change := range []string{
		"", ">another off", "-flushall +keys", "~more:*", "resetkeys ~sandbox:*", "(+get ~\"it's\")", "&news",
		"clearselectors", "+@all", "reset",
	} {
		for _, recordLost := range []bool{false, true} {
			if recordLost && change == "clearselectors" {
				continue // nothing is left that tells what the user had
			}
			setUser(server, "app", "reset on >secret ~sandbox:* ~jobs:* +@all -keys (+set ~own:*)")
			setUser(server, "twin", "reset on >secret ~sandbox:* ~jobs:* +@all -keys (+set ~own:*)")
			expect(t, s.raise(planFor("app")))
			setUser(server, "app", change)
			setUser(server, "twin", change)
			var plan *plans.Plan
			if recordLost {
				server.Do("DEL", fence.RecordKey)
				plan = planFor("app")
			}
			expect(t, s.lift(plan))
			got, want := server.Do("ACL", "GETUSER", "app"), server.Do("ACL", "GETUSER", "twin")
			if got != want {
				t.Errorf("after %q, record lost %t:\n got %s\nwant %s", change, recordLost, got, want)
			}
		}
	}
}

func TestLiftGivesBackNoRightThatMayHaveBeenTakenAway(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s, ok := siteOf(t, server)
	if !ok {
		return
	}
	change := func(rules string) {
		setUser(server, "app", "reset on >secret ~* +@all")
		expect(t, s.raise(planFor("app")))
		setUser(server, "app", rules)
	}
	for _, rules := range []string{"-@scripting", "-evalsha"} {
		change(rules)
		expect(t, s.lift(nil))
		if mayRun(server, "app", newScript, routeKey) || mayRun(server, "app", oldScript, "jobs:1") {
			t.Errorf("after %q: %s", rules, server.Do("ACL", "LIST"))
		}
	}
	// Whether the other of the two commands is meant to come back cannot be told.
	for _, rules := range []string{"+eval", "+evalsha"} {
		change(rules)
		before := server.Do("ACL", "LIST")
		expect(t, s.lift(nil), finding.FenceLeft)
		if after := server.Do("ACL", "LIST"); after != before {
			t.Errorf("was %s, is %s", before, after)
		}
		setUser(server, "app", "+eval +evalsha")
		expect(t, s.lift(nil))
		if !mayRun(server, "app", oldScript, routeKey) || s.recorded() != nil {
			t.Errorf("the advice did not lift the fence: %s", server.Do("ACL", "LIST"))
		}
	}
}

func TestNewKeysOfAFencedUserReachTheSelector(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s, ok := siteOf(t, server)
	if !ok {
		return
	}
	setUser(server, "app", "~sandbox:* +@all")
	expect(t, s.raise(planFor("app")))
	setUser(server, "app", "~jobs:*")
	expect(t, s.check(planFor("app")), finding.FenceStale)
	expect(t, s.raise(planFor("app")))

	// This pattern cannot be split, so the fence stays as it is.
	setUser(server, "app", "~*:lock")
	expect(t, s.check(planFor("app")), finding.FenceStale)
	expect(t, s.raise(planFor("app")), finding.FenceStale)
	if !mayRun(server, "app", oldScript, "jobs:1") || mayRun(server, "app", oldScript, routeKey) {
		t.Error(server.Do("ACL", "LIST"))
	}
}

func TestAFenceSetByHandIsUp(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s, ok := siteOf(t, server)
	if !ok {
		return
	}
	plan := planOf("ab:", []string{"app"}, newScript)
	setUser(server, "app", "on >secret ~* +@all")
	before := server.Do("ACL", "LIST")
	printed := strings.TrimPrefix(s.pending(plan).Nodes[0].Command, "ACL SETUSER app ")
	if strings.ContainsAny(printed, "#>") {
		t.Errorf("a password in %s", printed)
	}
	pins := "-eval -evalsha +evalsha|" + strings.ToUpper(strings.Join(ruleOf(plan).SHAs, " +evalsha|"))
	for _, rules := range []string{printed, pins + " (+eval +evalsha ~[^a]* ~a[^b]* ~ab[^:]* ~a ~ab)"} {
		setUser(server, "app", rules)
		calls := setUserCalls(server)
		expect(t, s.check(plan))
		expect(t, s.raise(plan))
		if setUserCalls(server) != calls {
			t.Errorf("%s was written again", rules)
		}
		expect(t, s.lift(nil))
		if after := server.Do("ACL", "LIST"); after != before {
			t.Errorf("was %s, is %s", before, after)
		}
	}

	// This one never allowed every script, so it is the user's own rule: lifting it would grant something new.
	setUser(server, "app", pins+" (+eval ~jobs:*)")
	strict := server.Do("ACL", "LIST")
	expect(t, s.raise(plan))
	expect(t, s.lift(nil), finding.FenceLeft)
	if after := server.Do("ACL", "LIST"); after != strict {
		t.Errorf("was %s, is %s", strict, after)
	}
}

func TestASavedFenceSurvivesARestart(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "users.acl")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	server := redistest.Start(t, fmt.Sprintf("aclfile %q", file))
	s, ok := siteOf(t, server)
	if !ok {
		return
	}
	plan := planOf(`r[*]?\(:`, []string{"default"}, newScript)
	expect(t, s.raise(plan))
	server.Do("ACL", "SAVE")
	server.Restart()
	s = reach(t.Context(), t, connect.Redis{Addr: server.Addr})
	expect(t, s.check(plan))
	expect(t, s.lift(plan))
	expect(t, s.check(plan), finding.FenceMissing)
}

func TestDeniedPermissionsAreNamed(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	admin, ok := siteOf(t, server)
	if !ok {
		return
	}
	setUser(server, "routegate", "on >secret ~* +@all -acl")
	s := reach(t.Context(), t, connect.Redis{Addr: server.Addr, Username: "routegate", Password: "secret"})
	expect(t, s.lift(nil))

	for _, subcommand := range []string{"getuser", "setuser", "dryrun", "deluser"} {
		setUser(server, "routegate", "+acl -acl|"+subcommand)
		before := server.Do("ACL", "LIST")
		findings := s.raise(planFor("default"))
		expect(t, findings, finding.RedisDenied)
		if findings[0].Level != finding.Unknown || !strings.Contains(findings[0].Hint, "+acl|"+subcommand) {
			t.Errorf("%+v", findings)
		}
		if server.Do("ACL", "LIST") != before || s.recorded() != nil {
			t.Errorf("without %s, something changed", subcommand)
		}
	}

	expect(t, admin.raise(planFor("default")))
	setUser(server, "routegate", "+acl -acl|dryrun")
	expect(t, s.check(planFor("default")), finding.RedisDenied)
	setUser(server, "routegate", "+acl -acl|setuser")
	findings := s.lift(nil)
	expect(t, findings, finding.FenceLeft)
	_, byHand, _ := strings.Cut(findings[0].Hint, "ACL SETUSER default ")
	setUser(server, "default", byHand)
	expect(t, s.lift(nil))
	if !mayRun(server, "default", oldScript, routeKey) || s.recorded() != nil {
		t.Errorf("%q did not lift the fence", byHand)
	}
}

func TestLiftNamesANodeThatIsGone(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	replica := primary.AddReplica()
	s, ok := siteOf(t, primary)
	if !ok {
		return
	}
	expect(t, s.raise(planFor("default")))
	replica.Kill()
	testbed.Eventually(t, "the primary to notice", func() bool { return primary.Info("connected_slaves") == "0" })
	for _, s := range []site{s, reach(t.Context(), t, connect.Redis{Addr: primary.Addr})} {
		findings := s.lift(nil)
		expect(t, findings, finding.FenceLeft)
		if findings[0].Level != finding.Unknown || findings[0].Subject != replica.Addr || s.recorded() == nil {
			t.Errorf("%+v", findings)
		}
	}
	if !mayRun(primary, "default", oldScript, routeKey) {
		t.Error("the primary is still fenced")
	}
}

func TestADeadNodeHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	replica := primary.AddReplica()
	s, ok := siteOf(t, primary)
	if !ok {
		return
	}
	expect(t, s.raise(planFor("default")))
	setUser(primary, "default", "+@all clearselectors")
	nodes := s.nodes()
	replica.Kill()
	testbed.Eventually(t, "the primary to notice", func() bool { return primary.Info("connected_slaves") == "0" })
	_, status := fence.Settle(t.Context(), s.pool, nodes, planFor("default"))
	expect(t, status.Findings(), finding.RedisUnreachable)
	if mayRun(primary, "default", oldScript, routeKey) {
		t.Error("the primary is not fenced")
	}
}

func TestNothingIsRaisedWithoutARecord(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s, ok := siteOf(t, server)
	if !ok {
		return
	}
	for _, command := range [][]string{
		{"SET", fence.RecordKey, "{"}, {"SET", fence.RecordKey, `{"format":2,"users":7}`}, {"LPUSH", fence.RecordKey, "x"},
	} {
		server.Do(command...)
		expect(t, s.raise(planFor("default")), finding.FenceRecord)
		expect(t, s.lift(nil), finding.FenceRecord)
		server.Do("DEL", fence.RecordKey)
	}
	server.Do("CONFIG", "SET", "min-replicas-to-write", "1")
	expect(t, s.raise(planFor("default")), finding.RedisUnavailable)
	if !mayRun(server, "default", oldScript, routeKey) {
		t.Error("the fence went up")
	}
}

func TestRunsAtOnce(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s, ok := siteOf(t, server)
	if !ok {
		return
	}
	plan, before := planFor("default"), server.Do("ACL", "LIST")
	for range 20 {
		var runs sync.WaitGroup
		for range 3 {
			runs.Go(func() {
				if findings := s.raise(plan); len(findings) > 0 {
					t.Errorf("%+v", findings)
				}
			})
		}
		runs.Wait()
		if list := server.Do("ACL", "LIST"); strings.Count(list, "(") != 1 {
			t.Fatalf("after three applies: %s", list)
		}
		// Whichever of these wins, a rollback without a plan must still find all that is up.
		runs.Go(func() { s.lift(nil) })
		runs.Go(func() { s.raise(plan) })
		runs.Wait()
		expect(t, s.lift(nil))
		if after := server.Do("ACL", "LIST"); after != before {
			t.Fatalf("was %s, is %s", before, after)
		}
	}
}
