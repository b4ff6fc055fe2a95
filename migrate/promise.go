package migrate

import (
	"slices"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/verify"
)

// Promise is whether the fleet is still what an open gate requires. It can hold
// while a command fails: the plan may ask for more than the gate does.
type Promise string

// The answers.
const (
	PromiseHolds     Promise = "holds"
	PromiseBroken    Promise = "broken"
	PromiseUnchecked Promise = "unknown"
)

// judgeGateAgainstFleet adds what takes both the gate and the roster to judge.
func (r *round) judgeGateAgainstFleet() {
	if !r.gate.state.Enabled {
		return
	}
	r.add(CheckGate, overdue(r.gate, r.heartbeats)...)
	findings := r.Findings
	if r.gate.fence == nil {
		// A fence that only the plan asks for is not part of the promise.
		findings = slices.DeleteFunc(slices.Clone(findings), func(f finding.Finding) bool { return f.Code == finding.FenceMissing })
	}
	r.Gate.Promise = judgePromise(r.gate.state.Requirement, findings, r.Publishers, r.heartbeats)
}

// aboutThePlan are the causes that measure the fleet against the plan. Publishers
// among them are judged again, against the gate's own requirement.
var aboutThePlan = []finding.Code{
	finding.PublisherOutdated, finding.RosterTooFew, finding.GateOtherPlan,
	finding.RecordsLegacy, finding.RecordsUnverifiable, finding.RecordsOrphaned,
	finding.ScriptBroken, finding.ScriptUnsafe, finding.ScriptUnproven, finding.FenceImpossible,
}

func judgePromise(required gate.Requirement, findings []finding.Finding, publishers []verify.Publisher, heartbeats []gate.Heartbeat) Promise {
	verdict := finding.Judge(slices.DeleteFunc(slices.Clone(findings), func(f finding.Finding) bool {
		return slices.Contains(aboutThePlan, f.Code)
	}))
	standings := map[gate.Standing]bool{}
	for _, p := range publishers {
		if p.State == verify.Outdated || p.State == verify.Current {
			standing, _ := required.Judge(gate.Build{Version: p.Version, Commit: p.Commit})
			standings[standing] = true
		}
	}
	for _, h := range heartbeats {
		if h.Live {
			standing, _ := required.Judge(h.Build)
			standings[standing] = true
		}
	}
	switch {
	case verdict == finding.Failed || standings[gate.Outdated]:
		return PromiseBroken
	case verdict == finding.Undecided || standings[gate.Undecided]:
		return PromiseUnchecked
	}
	return PromiseHolds
}
