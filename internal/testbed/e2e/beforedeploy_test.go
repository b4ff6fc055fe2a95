package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/routegate/internal/testbed/stockfleet"
	"example.com/routegate/lua"
)

// notDeployedYet is a standalone server with two listed publishers, which are outdated and own legacy records.
func notDeployedYet(t *testing.T) (*stockWorld, *stockfleet.Publisher) {
	w := withStockFleet(standalone(t))
	w.probeKeys = ", timeout: 30s"
	var p *stockfleet.Publisher
	for i := range 2 {
		p = w.stock.Publisher(insideHost(i), stockfleet.Old)
		p.Write(stockfleet.NewVM(), longAgo)
		w.list(p)
	}
	return w, p
}

func (w *stockWorld) checkBeforeDeploy() outcome { return w.run("preflight", "--before-deploy") }

func TestBeforeDeployExpectsOutdatedPublishers(t *testing.T) {
	t.Parallel()
	w, p := notDeployedYet(t)
	w.publisherKeys, w.recordKeys = []string{"at_least: 2"}, []string{"max_legacy: 0"}
	before := w.snapshot()
	w.run("preflight").exits(1, "fail publisher-outdated", "fail records-legacy")
	w.checkBeforeDeploy().exits(0).judges(p, "outdated").gate(false, 0).says(`"before_deploy": true`)
	if w.server.Do("DBSIZE") != "2" || before.Changed(w.snapshot(), 0) != 0 || w.server.Info("number_of_cached_scripts") != "0" {
		t.Error("the check wrote to Redis")
	}
}

func TestBeforeDeployStopsAtWhatWouldStopApply(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spoil   func(*stockWorld, *stockfleet.Publisher)
		exit    int
		finding string
	}{
		"a host that cannot be checked": {func(_ *stockWorld, p *stockfleet.Publisher) { p.Die() }, 3, "unknown publisher-unreachable"},
		"too few hosts":                 {func(w *stockWorld, _ *stockfleet.Publisher) { w.publisherKeys = []string{"at_least: 3"} }, 1, "fail roster-too-few"},
		"a node that cannot be checked": {func(w *stockWorld, _ *stockfleet.Publisher) {
			replica := w.server.AddReplica()
			w.redisKeys = []string{fmt.Sprintf("address_map: {%q: %q}", replica.Addr, nowhere())}
		}, 3, "unknown redis-unreachable"},
		"no permission to scan": {func(w *stockWorld, _ *stockfleet.Publisher) {
			w.server.Do("ACL", "SETUSER", "default", "-scan")
		}, 3, "unknown redis-denied"},
		"no permission to write the gate": {func(w *stockWorld, _ *stockfleet.Publisher) {
			w.server.Do("ACL", "SETUSER", "default", "-hset")
		}, 3, "unknown redis-denied"},
		"a script that breaks its contract": {func(w *stockWorld, _ *stockfleet.Publisher) {
			w.scripts = "scripts:\n" + pinOfFile(w.t, lua.Script{Contract: lua.LifecycleDelete, Source: scriptBeforeFix.Source})
		}, 1, "fail script-broken"},
		"a fence for a user that Redis lacks": {func(w *stockWorld, _ *stockfleet.Publisher) {
			w.topKeys = []string{"fence: {users: [nobody]}"}
		}, 1, "fail fence-impossible"},
		"a gate that was rolled back": {func(w *stockWorld, _ *stockfleet.Publisher) {
			w.run("rollback", "--reason", "a drill").exits(0)
		}, 1, "fail gate-rolled-back"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, p := notDeployedYet(t)
			c.spoil(w, p)
			if o := w.checkBeforeDeploy().exits(c.exit, c.finding); o.has("fail publisher-outdated") {
				o.fail("outdated publishers are expected")
			}
		})
	}
}

func TestBeforeDeploySaysWhetherItCheckedApplysPermissions(t *testing.T) {
	t.Parallel()
	w, _ := notDeployedYet(t)
	const unchecked = "apply's permissions were not checked"
	w.as("read").run("preflight", "--before-deploy").exits(0, "warn redis-unseen").says(unchecked)
	if o := w.as("apply").run("preflight", "--before-deploy").exits(0); strings.Contains(o.stdout, unchecked) {
		o.fail("this user's permissions can be checked")
	}
	if w.server.Do("DBSIZE") != "2" || w.server.Info("number_of_cached_scripts") != "0" {
		t.Error("the check wrote to Redis")
	}
}

func TestBeforeDeployFailsUntilTheFenceAllowsTheNewScript(t *testing.T) {
	t.Parallel()
	w, p := upgraded(t)
	w.run("apply").exits(0)
	fenced := w.raiseFence(p)
	w.scripts += pinOfFile(t, changedScript)
	w.minVersion = "0.18.0"
	if !fenced {
		w.checkBeforeDeploy().exits(0)
		return
	}
	o := w.checkBeforeDeploy().exits(1, "fail gate-other-plan").says("the fence would refuse the lifecycle-delete script " + changedScript.SHA1()[:7])
	if strings.Count(o.stdout, "the fence would refuse") != 1 {
		o.fail("want only the new script named")
	}

	w.minVersion = newVersion
	w.run("apply").exits(0)
	w.minVersion = "0.18.0"
	w.checkBeforeDeploy().exits(0)
}
