package e2e_test

import (
	"strings"
	"testing"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/simfleet"
)

// nextPlan returns the same world with a plan whose min_version is 0.18.0.
func (w *world) nextPlan() *world {
	other := *w
	other.minVersion = "0.18.0"
	return &other
}

func (o outcome) promise(want string) {
	o.t.Helper()
	if o.Gate == nil || o.Gate.Promise != want {
		o.fail("want the promise %q", want)
	}
}

func (w *world) runs(p *simfleet.Publisher, version string) {
	p.Update(func(info *simfleet.Info) { info.Version = version })
}

func TestTheRequirementIsRaisedInPlace(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion, newVersion)
	w.run("apply").exits(0).gate(true, 1)
	next := w.nextPlan()

	w.runs(w.fleet[0], "0.18.0")
	next.run("preflight").exits(1, "fail publisher-outdated", "warn gate-other-plan").promise("holds")
	if o := next.run("preflight", "--format", "text").says("guarantee holds", "an old build that comes back"); strings.Contains(o.stdout, "rollback") {
		o.fail("want no advice to roll back")
	}
	next.run("apply").exits(1).gate(true, 1)
	w.runs(w.fleet[1], oldVersion)
	next.run("preflight").exits(1).promise("broken")

	w.runs(w.fleet[1], "0.18.0")
	next.run("apply", "--dry-run", "--format", "text").exits(0).says("raise min_version from 0.17.0 to 0.18.0")
	next.run("apply").exits(0).gate(true, 2)
	next.run("apply").exits(0).gate(true, 2)
	status := next.run("status")
	if history := status.Gate.History; len(history) != 2 || !history[0].Enabled || !history[1].Enabled {
		status.fail("want two changes, and the gate open after each")
	}

	for _, stale := range [][]string{{"preflight"}, {"apply", "--dry-run"}, {"apply", "--wait", "1m"}} {
		w.run(stale...).exits(1, "fail gate-other-plan").gate(true, 2).says("--downgrade")
	}
	w.run("apply", "--downgrade").exits(0).gate(true, 3)
}

func TestALostUpdateIsNotUndoneByAStalePlan(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers("0.18.0")
	w.run("apply").exits(0)
	first := w.server.Do("GET", gate.StateKey)
	next := w.nextPlan()
	next.run("apply").exits(0).gate(true, 2)
	w.server.Do("SET", gate.StateKey, first)

	w.run("apply").exits(1, "fail gate-other-plan")
	next.run("preflight").exits(1, "fail gate-vanished")
	next.run("apply").exits(0).gate(true, 3)
}

func TestARollbackDoesNotNameTheEnvironment(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion)
	w.run("apply").exits(0)
	w.topKeys = []string{"environment: staging"}
	w.run("rollback", "--reason", "the wrong Redis").exits(0)
	w.topKeys = []string{"environment: production"}
	w.run("apply", "--after-rollback").exits(0)
}

func TestAPlanForAnotherEnvironmentChangesNothing(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion)
	w.topKeys = []string{"environment: production"}
	w.run("apply").exits(0).gate(true, 1)
	w.server.Do("SCRIPT", "FLUSH")
	w.server.Do("CONFIG", "RESETSTAT")

	staging := *w
	staging.topKeys = []string{"environment: staging"}
	for _, args := range [][]string{
		{"scan"}, {"pin"}, {"verify"}, {"preflight"}, {"apply", "--wait", "1m"}, {"status"}, {"explain", "i1"}, {"rollback", "--reason", "r"},
	} {
		staging.run(args...).exits(1, "fail gate-other-environment").says("production", w.server.Addr)
	}
	if stats := w.server.Do("INFO", "commandstats"); strings.Contains(stats, "cmdstat_script") || strings.Contains(stats, "cmdstat_set") {
		t.Errorf("a plan for another environment wrote:\n%s", stats)
	}

	run(t, nil, "rollback", "--redis", w.server.Addr, "--reason", "r").exits(0).gate(false, 2)
	w.server.Do("DEL", gate.StateKey)
	staging.run("apply", "--after-rollback").exits(1, "fail gate-other-environment")
}
