package migrate

import (
	"context"
	"slices"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/migrate/fence"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/verify"
)

// refusalsRecentFor is how long a refused delete keeps its host on the roster.
const refusalsRecentFor = 2 * time.Minute

// Fence is the fence's section of a result.
type Fence struct {
	fence.Status
	// Commands are the ACL commands that would make the fence that of the plan, once each.
	Commands []string `json:"commands,omitempty"`
	// Refusals are the hosts whose deletes Redis has refused recently. It is nil if they were not looked for.
	Refusals []fence.Refusal `json:"refusals,omitzero"`
}

// checkFence checks the fence that an open gate stands behind, and restores it if the
// command may. It also checks that the plan's fence, if that is another, could be raised.
func (ro *Rollout) checkFence(ctx context.Context, m mode, r *round, nodes []shards.Node) []finding.Finding {
	standing, planned := standingFence(ro.Plan, r.gate), plannedFence(ro.Plan, r.gate, m.downgrades())
	var findings []finding.Finding

	if standing != nil {
		status, problems := fence.Check(ctx, nodes, *standing)
		if m.effect != readOnly && !status.Up() {
			status, problems = ro.raiseFence(ctx, r, nodes, *standing)
			r.repairs = append(r.repairs, restored(status)...)
		}
		r.Fence = &Fence{Status: status, Commands: commandsOf(status)}
		// The standing fence may be beyond repair, such as for a script that the plan has dropped.
		aboutToBeReplaced := m.effect == applies && !sameFence(standing, planned)
		if !aboutToBeReplaced {
			findings = problems
		}
	}

	if planned != nil && !sameFence(standing, planned) {
		status, problems := fence.Check(ctx, nodes, *planned)
		if standing == nil {
			r.Fence = &Fence{Status: status}
		}
		r.Fence.Commands = commandsOf(status)
		// Under an open gate, preflight and watch want the fence that the plan asks for.
		overdue := m.apply == nil && standing == nil && r.gate.intended().Enabled
		if !overdue {
			problems = slices.DeleteFunc(problems, func(f finding.Finding) bool { return f.Code == finding.FenceMissing })
		}
		findings = append(findings, problems...)
	}
	return findings
}

func commandsOf(status fence.Status) []string {
	var commands []string
	for _, at := range status.Nodes {
		if at.Command != "" && !slices.Contains(commands, at.Command) {
			commands = append(commands, at.Command)
		}
	}
	return commands
}

func restored(status fence.Status) []string {
	var repairs []string
	for _, at := range status.Nodes {
		if at.Changed {
			repairs = append(repairs, at.Addr+" lacked the fence for "+at.User+", and was given it again")
		}
	}
	return repairs
}

// raiseFence lifts the fence again if a rollback came since the round read the gate.
// That rollback may have looked for a fence before this one was there.
func (ro *Rollout) raiseFence(ctx context.Context, r *round, nodes []shards.Node, rule fence.Rule) (fence.Status, []finding.Finding) {
	gateNode, _ := ro.Pool.Locate(ctx, gate.StateKey)
	status, findings := fence.Raise(ctx, gateNode, nodes, rule)
	if !status.Changed() {
		return status, findings
	}
	now, err := gate.NewStore(gateNode.Client).Read(ctx)
	if err != nil {
		return status, append(findings, gateProblem(gateNode, err))
	}
	if now.RolledBack && now.ChangeID != r.gate.state.ChangeID {
		status, findings = fence.Lift(ctx, gateNode, nodes, &rule)
		findings = append(findings, rolledBack(now))
	}
	return status, findings
}

// applyFence makes the fence that of the plan, before the gate changes. A gate that
// is open therefore never promises more than the fence enforces.
func (ro *Rollout) applyFence(ctx context.Context, m mode, r *round) {
	planned := plannedFence(ro.Plan, r.gate, m.downgrades())
	if planned == nil {
		if r.gate.fence != nil && m.downgrades() {
			ro.liftFence(ctx, r.Result, nil)
		}
		return
	}
	r.add(CheckFence, ro.Pool.Steady(ctx, shards.AllNodes, func(t shards.Topology) []finding.Finding {
		if finding.Judge(t.Findings) != finding.Passed {
			return nil
		}
		status, findings := ro.raiseFence(ctx, r, t.Nodes, *planned)
		r.Fence = &Fence{Status: status}
		return findings
	})...)
}

// liftFence lifts the recorded fence and that of the plan. Without either it asks only the gate's node.
func (ro *Rollout) liftFence(ctx context.Context, r *Result, planned *fence.Rule) {
	gateNode, _ := ro.Pool.Locate(ctx, gate.StateKey)
	record, findings := fence.Recorded(ctx, gateNode)
	if record == nil && planned == nil && len(findings) == 0 {
		return
	}
	status, findings := fence.Lift(ctx, gateNode, ro.Pool.Discover(ctx, shards.AllNodes).Nodes, planned)
	r.Fence = &Fence{Status: status}
	r.add(CheckFence, findings...)
}

// recentRefusals lists the hosts that the standing fence has refused. Refusals from before the
// gate's last change are left out: they may be of a script that has been pinned since.
func (ro *Rollout) recentRefusals(ctx context.Context, r *round, nodes []shards.Node) ([]verify.Refusal, []finding.Finding) {
	standing := standingFence(ro.Plan, r.gate)
	if standing == nil {
		return nil, nil
	}
	all, findings := fence.Refusals(ctx, nodes, *standing)
	window := min(refusalsRecentFor, time.Since(r.gate.local(r.gate.state.ChangedAt)))
	recent := slices.DeleteFunc(append([]fence.Refusal{}, all...), func(refusal fence.Refusal) bool { return refusal.Age > window })
	if r.Fence != nil && (len(findings) == 0 || len(recent) > 0) {
		r.Fence.Refusals = recent
	}
	var evidence []verify.Refusal
	for _, refusal := range recent {
		evidence = append(evidence, verify.Refusal{IP: refusal.IP, Count: refusal.Count, Age: refusal.Age})
	}
	return evidence, findings
}
