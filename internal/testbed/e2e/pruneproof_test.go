package e2e_test

import (
	"strings"
	"testing"
	"time"

	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/stockfleet"
)

// inMidRun is meanwhile for a world with stock publishers. It strikes at the first request with the command.
func (w *stockWorld) inMidRun(args []string, command string, strike func()) outcome {
	w.t.Helper()
	o, struck := w.during(func() *running { return w.start(args...) }, word(command), 1, func(*running) redistest.Action {
		strike()
		return redistest.Forward
	})
	if !struck {
		o.fail("the command never sent %q", command)
	}
	return o
}

func (w *stockWorld) pruneArgs(dead ...string) []string {
	args := []string{"prune", "--yes", "--backup", newBackup(w.t), "--reason", "host lost"}
	for _, instance := range dead {
		args = append(args, "--dead", instance)
	}
	return args
}

func (w *stockWorld) pruneNow(dead ...string) outcome { return w.run(w.pruneArgs(dead...)...) }

func TestPruneLeavesTheRoutesOfHostsThatStillWork(t *testing.T) {
	t.Parallel()
	for name, hide := range map[string]func(*stockWorld){
		"a new machine at a waived IP cannot be probed": func(w *stockWorld) {
			w.waive(insideHost(1))
			w.probeKeys = ", timeout: 2s"
			p := w.stock.Publisher(insideHost(1), stockfleet.Fixed)
			startOldSandboxes(p, 40)
			p.CutOff()
		},
		"a waived host works behind NAT": func(w *stockWorld) {
			w.waive(insideHost(1))
			p := w.stock.PublisherBehindNAT(insideHost(1), outsideHost(0), stockfleet.Old)
			startOldSandboxes(p, 40)
			p.ClosePort()
		},
		"a process that gave up its port still drains": func(w *stockWorld) {
			other := stockfleet.Fixed
			other.NoList = true
			p := w.stock.Publisher(insideHost(1), other)
			startOldSandboxes(p, 39)
			p.ClosePort()
			startOldSandboxes(w.stock.Publisher(insideHost(1), other), 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, _ := auditedFleet(standalone(t), stockfleet.Fixed)
			hide(w)
			w.pruneNow().exits(0, "warn prune-kept").says(`"deleted": 0`, "--dead")
			w.holds(42)
		})
	}
}

func TestPruneRemovesWhatAHostConfirms(t *testing.T) {
	t.Parallel()
	w, hosts := auditedFleet(standalone(t), stockfleet.Old, stockfleet.Fixed, stockfleet.Fixed)
	leakRoute(hosts[0])
	leakRoute(hosts[1])
	misleadRoute(t, hosts[0], hosts[1])
	check(t, hosts[1].End(startOldSandboxes(hosts[1], 1)[0], true))
	hosts[2].Replace(stockfleet.Fixed)
	w.run("prune").exits(0).says(`"orphans": 4`)
	w.holds(10)
	w.pruneNow().exits(0).says(`"deleted": 4`)
	w.holds(6)
	w.pruneNow().exits(0).says(`"orphans": 0`)
}

func TestPruneOfALostHostWhoseIPWentToAnotherService(t *testing.T) {
	t.Parallel()
	w, hosts := auditedFleet(standalone(t), stockfleet.Fixed)
	var lost []string
	for i := 1; i <= 2; i++ {
		p := w.stock.Publisher(insideHost(i), stockfleet.Old)
		vms := startOldSandboxes(p, 3)
		p.Die()
		check(t, hosts[0].Enter(vms[0].Replacement()))
		lost = append(lost, p.Instance)
	}
	w.stock.WebService(insideHost(1))
	w.pruneNow().exits(0, "warn prune-kept").says("--dead "+lost[0]+" --reason 'why' --yes` (but its host is connected to Redis", "--dead "+lost[1])
	w.holds(8)
	w.pruneNow(lost...).exits(0, "warn prune-owner-alive").says(`"deleted": 4`, `"dead": true`, lost[0]+" is given as dead, but its host")
	w.holds(4)
	w.run("status").exits(0).says(`"pruned": 4`, "host lost")
}

func TestPruneRefusesAnInstanceThatIsNotDead(t *testing.T) {
	t.Parallel()
	w, hosts := auditedFleet(standalone(t), stockfleet.Fixed, stockfleet.Fixed, stockfleet.Fixed)
	answers, wrote, gone := hosts[0], hosts[1], hosts[2]
	check(t, wrote.Start(stockfleet.NewVM()))
	wrote.ClosePort()
	gone.Die()
	w.follower("beats", w.stock.Addr(insideHost(3)), newVersion)
	w.server.Do("SET", prefix+"nobody", `{"execution_id":"e"}`)

	w.pruneNow(gone.Instance, answers.Instance).exits(1, "fail prune-owner-alive").says("it answers")
	w.pruneNow(gone.Instance, wrote.Instance).exits(1, "fail prune-owner-alive").says("in the last minute")
	w.pruneNow(gone.Instance, "beats").exits(1, "fail prune-owner-alive").says("live heartbeat")
	w.pruneNow(gone.Endpoint.IP()).exits(1, "fail prune-owner-alive").says("not an instance ID")
	w.pruneNow("mistyped").exits(0).says("no record names the instance")
	w.pruneNow("").exits(2)
	w.pruneNow(" ").exits(2)
	w.run("prune", "--yes", "--dead", gone.Instance).exits(2).says("--reason")
	w.holds(8)
}

func TestPruneUndoesTheDeleteOfASandboxThatCameBack(t *testing.T) {
	t.Parallel()
	for name, dead := range map[string]bool{"its host lists it again": false, "its dead owner answers": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, hosts := auditedFleet(standalone(t).intercept(), stockfleet.Fixed, stockfleet.Fixed)
			p, back := hosts[1], leakRoute(hosts[1])
			before := w.snapshot()
			leakRoute(p)
			if dead {
				p.ClosePort()
				w.inMidRun(w.pruneArgs(p.Instance), "evalsha", func() {
					check(t, p.Enter(back))
					check(t, p.Endpoint.Restart())
				}).exits(1, "fail prune-owner-alive").says(`"deleted": 1`, `"put_back": 3`)
			} else {
				w.inMidRun(w.pruneArgs(), "evalsha", func() { check(t, p.Enter(back)) }).exits(0).says(`"deleted": 1`, `"put_back": 1`)
			}
			if changed := before.Changed(w.snapshot(), time.Second); changed > 0 {
				t.Errorf("%d records are not as they were", changed)
			}
		})
	}
}

func TestPruneUnderAWrongPrefixDeletesNothing(t *testing.T) {
	t.Parallel()
	w, hosts := auditedFleet(standalone(t), stockfleet.Old, stockfleet.Fixed)
	w.publisherKeys = append(w.publisherKeys, "probe: {type: grpc, timeout: 10s}")
	// The API's record of a sandbox that has ended looks like an orphan, and is not prune's to delete.
	ended := leakRoute(hosts[0])
	w.server.Do("RENAME", ended.Key(), "sandbox:catalog:"+ended.Sandbox)
	var prunes, audits []*running
	for _, wrong := range []string{"sandbox:", "sandbox:catalog:", "sandbox:routing", "sandbox:routing:i", "sandbox:ruoting:"} {
		plan := file(t, "plan.yaml", strings.Replace(read(t, w.plan()), prefix, wrong, 1))
		prunes = append(prunes, start(t, nil, "prune", "--plan", plan, "--yes", "--backup", newBackup(t)))
		audits = append(audits, start(t, nil, "audit", "--plan", plan))
	}
	for i := range prunes {
		if o := prunes[i].wait(); o.code != 0 {
			o.exits(3).says("Nothing was deleted")
		}
		audits[i].wait().exits(1).says("check the prefix")
	}
	w.holds(4)
	if w.client.Exists(t.Context(), "sandbox:catalog:"+ended.Sandbox).Val() == 0 {
		t.Error("the API's record was deleted")
	}
}

func TestPruneWithAnotherFleetsPlanDeletesNothing(t *testing.T) {
	t.Parallel()
	w, hosts := auditedFleet(standalone(t), stockfleet.Fixed, stockfleet.Fixed)
	// The other fleet has the same addresses, as it may in another network, and its own Redis.
	other := stockfleet.New(t, redistest.Start(t))
	other.Port = w.stock.Port
	for _, p := range hosts {
		p.ClosePort()
		startOldSandboxes(other.Publisher(p.Endpoint.IP(), stockfleet.Fixed), 2)
	}
	w.pruneNow().exits(3, "unknown prune-kept").says("another fleet")
	w.holds(4)
	if o := w.run("audit").exits(1).says("plan is for this Redis"); o.audited().Confirmed > 0 {
		o.fail("another fleet confirms no orphan")
	}
}
