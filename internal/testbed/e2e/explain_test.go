package e2e_test

import (
	"strings"
	"testing"

	"example.com/routegate/internal/testbed/stockfleet"
)

func TestExplainHasAVerdict(t *testing.T) {
	t.Parallel()
	w, hosts := auditedFleet(standalone(t), stockfleet.Old, stockfleet.Fixed, stockfleet.Fixed)
	old, fixed, dead := hosts[0], hosts[1], hosts[2]
	right, stranded := startOldSandboxes(fixed, 1)[0], startOldSandboxes(dead, 1)[0]
	dead.Die()

	o := w.run("explain", right.Key()).exits(0).says(`"route": "right"`, `"written_at"`, `"runs_on": "`+fixed.Endpoint.Addr(), "runs "+stockfleet.Fixed.Version)
	if d := o.Record.Deletes; len(d) != 1 || d[0].Contract != string(scriptWithFix.Contract) {
		o.fail("want only the plan's delete script")
	}
	if old.Endpoint.ListCalls() > 0 {
		t.Error("a right route took the list of another host")
	}

	for _, c := range []struct {
		sandbox string
		code    int
		says    []string
	}{
		{right.Sandbox, 0, []string{"The route is right", "Written", "Probe"}},
		{loseRoute(t, old, fixed).Sandbox, 1, []string{"runs on " + fixed.Endpoint.Addr(), "has no route", "routegate audit"}},
		{misleadRoute(t, fixed, old).Sandbox, 1, []string{"runs on " + old.Endpoint.Addr(), "another host or execution"}},
		{leakRoute(fixed).Sandbox, 1, []string{"is an orphan", "--owner " + fixed.Instance + " --yes"}},
		{stranded.Sandbox, 3, []string{"not known", "refused", "--dead " + dead.Instance}},
		{"inobody", 1, []string{"has no record", "There is no such route"}},
	} {
		o := w.run("explain", c.sandbox, "--format", "text").exits(c.code)
		o.stdout = strings.Join(strings.Fields(o.stdout), " ")
		o.says(c.says...)
	}
}

func TestExplainDoesNotJudgeASandboxThatIsStarting(t *testing.T) {
	t.Parallel()
	w, hosts := auditedFleet(standalone(t).intercept(), stockfleet.Fixed)
	vm := stockfleet.NewVM()
	// The heartbeats are read between the record and the lists.
	w.inMidRun([]string{"explain", vm.Sandbox}, "hgetall", func() { check(t, hosts[0].Start(vm)) }).exits(3).says("changed")
	w.run("explain", vm.Sandbox).exits(0)
}
