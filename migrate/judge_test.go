package migrate

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/fence"
	"example.com/routegate/migrate/gatekeeper"
	"example.com/routegate/migrate/pin"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/plans"
	"example.com/routegate/plans/connect"
	"example.com/routegate/verify"
)

var (
	pinned, notYetPinned = lua.Builtins()[0], lua.Builtins()[1]
	nodeDown             = shards.Fault{Node: "127.0.0.1:1", Cause: shards.Unreachable}
)

// healthyRound is what a round finds under an open gate when nothing is wrong.
func healthyRound() facts {
	now, required := time.Unix(1e9, 0), gate.NewRequirement("1.0.0", nil, []lua.Script{pinned})
	reading := &gatekeeper.Reading{State: gate.State{Enabled: true, Epoch: 1, Requirement: required, ChangedAt: now.Add(-time.Hour)}, Now: now}
	f := facts{
		at: now, gate: new(gatekeeper.Judge(reading, gatekeeper.Intent{Requirement: required})),
		census: &census{}, scripts: &scripts{readOnly: true}, fence: &fence.Review{}, fleet: &fleet{roster: verify.Roster{Complete: true}},
	}
	f.census.Complete, f.census.Total, f.census.Lifecycle = true, 1, 1
	return f
}

func lacks(script lua.Script) func(*facts) {
	return func(f *facts) { f.scripts.Missing = []pin.Missing{{Node: "127.0.0.1:1", Script: script}} }
}

func scanFailed(f *facts) { f.census.Complete, f.census.Faults = false, shards.Faults{nodeDown} }

func publisherLags(f *facts) {
	f.gate.Heartbeats = []gate.Heartbeat{{Instance: "a", Live: true, Seen: f.at}}
	f.fleet.heartbeats = f.gate.Heartbeats
}

func TestJudge(t *testing.T) {
	preflight, scanOnly, verifyOnly := everything("preflight"), scope{records: true}, scope{publishers: true}
	for name, c := range map[string]struct {
		scope   scope
		limits  plans.Records
		change  func(*facts)
		verdict finding.Verdict
		want    string
	}{
		"healthy":                       {preflight, plans.Records{}, func(*facts) {}, finding.Passed, "[]"},
		"Redis is down":                 {preflight, plans.Records{}, func(f *facts) { *f = facts{unreached: &nodeDown} }, finding.Undecided, "[unknown redis-unreachable]"},
		"the scan failed":               {preflight, plans.Records{}, scanFailed, finding.Undecided, "[unknown redis-unreachable]"},
		"verify needs the scan too":     {verifyOnly, plans.Records{}, func(f *facts) { scanFailed(f); f.scripts = nil }, finding.Undecided, "[unknown redis-unreachable]"},
		"a promised script is missing":  {preflight, plans.Records{}, lacks(pinned), finding.Failed, "[fail script-missing]"},
		"apply will load the script":    {preflight, plans.Records{}, lacks(notYetPinned), finding.Passed, "[warn script-missing]"},
		"a publisher lags":              {preflight, plans.Records{}, publisherLags, finding.Undecided, "[unknown gate-unacknowledged]"},
		"no records":                    {preflight, plans.Records{}, func(f *facts) { f.census.Total = 0 }, finding.Undecided, "[unknown records-none]"},
		"no records, as planned":        {preflight, plans.Records{AllowEmpty: true}, func(f *facts) { f.census.Total = 0 }, finding.Passed, "[]"},
		"too many legacy records":       {preflight, plans.Records{MaxLegacy: new(0)}, func(f *facts) { f.census.Legacy = 1 }, finding.Failed, "[fail records-legacy]"},
		"verify ignores the limits":     {verifyOnly, plans.Records{MaxLegacy: new(0)}, func(f *facts) { f.census.Legacy, f.scripts = 1, nil }, finding.Passed, "[]"},
		"scan cannot count the orphans": {scanOnly, plans.Records{MaxOrphaned: new(0)}, func(f *facts) { *f = facts{census: f.census} }, finding.Passed, "[warn records-orphaned]"},
		"pin --check misses a script":   {scope{scripts: true}, plans.Records{}, func(f *facts) { lacks(notYetPinned)(f); *f = facts{scripts: f.scripts} }, finding.Failed, "[fail script-missing]"},
	} {
		f, plan := healthyRound(), &plans.Plan{Records: c.limits}
		f.fence.Plan = fence.NewPlan(plan, f.gate.State, nil, f.at, false)
		c.change(&f)
		r := (&Rollout{Plan: plan, Pool: shards.Open(t.Context(), connect.Redis{})}).judge(c.scope, f)
		var got []string
		for _, found := range r.Findings {
			got = append(got, fmt.Sprint(found.Level, " ", found.Code))
		}
		if r.Verdict != c.verdict || fmt.Sprint(got) != c.want {
			t.Errorf("%s: got %s and %v", name, r.Verdict, got)
		}
		for _, check := range c.scope.checks() {
			if !slices.ContainsFunc(r.Checks, func(o Outcome) bool { return o.Check == check }) {
				t.Errorf("%s: no outcome for %s", name, check)
			}
		}
	}
}

func TestPromise(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*facts)
		want   Promise
	}{
		"healthy":                      {func(*facts) {}, PromiseHolds},
		"only the plan's pin is gone":  {lacks(notYetPinned), PromiseHolds},
		"an optional replica is down":  {func(f *facts) { f.faults = shards.Faults{{Optional: true}} }, PromiseHolds},
		"a promised pin is gone":       {lacks(pinned), PromiseBroken},
		"a change was lost":            {func(f *facts) { f.gate.Lost = &gatekeeper.Loss{} }, PromiseBroken},
		"broken outweighs unchecked":   {func(f *facts) { scanFailed(f); lacks(pinned)(f) }, PromiseBroken},
		"the scan failed":              {scanFailed, PromiseUnchecked},
		"a node is down":               {func(f *facts) { f.faults = shards.Faults{nodeDown} }, PromiseUnchecked},
		"the clients were not listed":  {func(f *facts) { f.fleet.clients.Faults = shards.Faults{nodeDown} }, PromiseUnchecked},
		"the heartbeats were not read": {func(f *facts) { f.fleet.troubles = gatekeeper.Troubles{{Fault: &nodeDown}} }, PromiseUnchecked},
		"the history was not read":     {func(f *facts) { f.gate.Troubles = gatekeeper.Troubles{{Fault: &nodeDown}} }, PromiseUnchecked},
		"the fence was not reviewed":   {func(f *facts) { f.fence = nil }, PromiseUnchecked},
		"an inventory failed":          {func(f *facts) { f.fleet.roster.Complete = false }, PromiseUnchecked},
		"a publisher is unknown":       {func(f *facts) { f.fleet.roster.Publishers = []verify.Publisher{{State: verify.Unknown}} }, PromiseUnchecked},
		"a publisher lags":             {publisherLags, PromiseUnchecked},
	} {
		f := healthyRound()
		c.change(&f)
		if got := promise(f); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestHopeless(t *testing.T) {
	preflight, override := everything("preflight"), everything("apply")
	override.apply = &ApplyOptions{AfterRollback: true}
	for name, c := range map[string]struct {
		scope  scope
		facts  facts
		memory memory
		want   bool
	}{
		"healthy":                       {scope: preflight, facts: healthyRound()},
		"Redis is down":                 {scope: preflight, facts: facts{unreached: &nodeDown}},
		"the gate's node is down":       {scope: preflight, facts: facts{gate: &gatekeeper.Check{Troubles: gatekeeper.Troubles{{Fault: &nodeDown}}}}},
		"the gate is damaged":           {facts: facts{gate: &gatekeeper.Check{Troubles: gatekeeper.Troubles{{Err: errors.New("not JSON")}}}}, want: true},
		"another environment":           {facts: facts{gate: &gatekeeper.Check{Foreign: true}}, want: true},
		"a rollback":                    {scope: preflight, facts: facts{gate: &gatekeeper.Check{RolledBack: true}}, want: true},
		"a rollback is not verify's":    {scope: scope{publishers: true}, facts: facts{gate: &gatekeeper.Check{RolledBack: true}}},
		"a rejected script":             {facts: facts{scripts: &scripts{Result: pin.Result{Rejected: []pin.Rejection{{}}}}}, want: true},
		"a missing script":              {facts: facts{scripts: &scripts{Result: pin.Result{Missing: []pin.Missing{{}}}}}},
		"an override that saw no gate":  {scope: override, facts: facts{unreached: &nodeDown}, want: true},
		"an override that saw the gate": {scope: override, facts: facts{unreached: &nodeDown}, memory: memory{firstGate: &gate.State{}}},
	} {
		if got := hopeless(c.scope, c.facts, c.memory); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestDepth(t *testing.T) {
	accepts, refuses := &gatekeeper.Check{}, &gatekeeper.Check{RolledBack: true}
	here := shards.Topology{Nodes: []shards.Node{{Addr: "127.0.0.1:1", Role: shards.Primary}}}
	proven := scripts{proofs: []pin.Script{{}}, provenOn: here}
	for name, c := range map[string]struct {
		effect   effect
		gate     *gatekeeper.Check
		earlier  scripts
		topology shards.Topology
		want     pin.Depth
	}{
		"a read-only command":          {readOnly, accepts, scripts{}, here, pin.Check},
		"apply":                        {applies, accepts, scripts{}, here, pin.Prove},
		"apply at a gate that refuses": {applies, refuses, proven, here, pin.Check},
		"pin, which reads no gate":     {repairs, nil, scripts{}, here, pin.Prove},
		"a repair after a rollback":    {repairs, refuses, scripts{}, here, pin.Prove},
		"proven on these nodes":        {applies, accepts, proven, here, pin.Load},
		"proven, and a node is down":   {applies, accepts, proven, shards.Topology{Faults: shards.Faults{nodeDown}}, pin.Prove},
	} {
		if got := (scope{effect: c.effect}).depth(c.gate, c.earlier, c.topology); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
