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
		needsWork := !status.Up() || len(commandsOf(status)) > 0
		if m.effect != readOnly && needsWork {
			status, problems = ro.raiseFence(ctx, nodes, *standing, r.gate.state.ChangeID)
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
		// Under an open gate, preflight and watch want the users and the prefix that the plan asks for.
		overdue := m.apply == nil && r.gate.intended().Enabled && !covers(standing, *planned)
		if !overdue {
			problems = slices.DeleteFunc(problems, func(f finding.Finding) bool { return f.Code == finding.FenceMissing })
		}
		findings = slices.Concat(findings, problems, ro.heldElsewhere(ctx, nodes, planned.Users))
		if m.effect != applies && !r.gate.intended().Enabled {
			findings = append(findings, leftUp(status)...)
		}
	}
	return findings
}

func (ro *Rollout) heldElsewhere(ctx context.Context, nodes []shards.Node, users []string) []finding.Finding {
	for _, node := range nodes {
		if node.Err == nil && node.Owns(gate.StateKey) {
			return fence.HeldElsewhere(ctx, node, ro.Pool.Connection().DB, users)
		}
	}
	return nil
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

// recentRefusals lists the hosts that the standing fence has refused. Refusals from before the
// gate's last change are left out: they may be of a script that has been pinned since.
func (ro *Rollout) recentRefusals(ctx context.Context, m mode, r *round, nodes []shards.Node) ([]verify.Refusal, []finding.Finding) {
	standing := standingFence(ro.Plan, r.gate)
	// A fence on the wrong keys refuses other services, and they must not keep it from being corrected.
	aboutToMove := m.downgrades() && standing != nil && standing.Prefix != ro.Plan.Records.Prefix
	if standing == nil || aboutToMove {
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
