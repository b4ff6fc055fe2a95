package migrate

import (
	"context"
	"slices"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/migrate/fence"
	"example.com/routegate/migrate/shards"
)

// maxFollows bounds how often one raising of the fence follows a gate that keeps changing.
const maxFollows = 3

// raiseFence raises a rule that was worked out for the gate's change with the given ID. If
// another run has changed the gate since, the fence follows: it is lifted after a rollback,
// and takes the pins of a later apply. Otherwise the slower run would undo the faster one's fence.
func (ro *Rollout) raiseFence(ctx context.Context, nodes []shards.Node, rule fence.Rule, changeID string) (fence.Status, []finding.Finding) {
	gateNode, _ := ro.Pool.Locate(ctx, gate.StateKey)
	for follows := 0; ; follows++ {
		status, findings := fence.Raise(ctx, gateNode, nodes, rule)
		if !status.Changed() {
			return status, findings
		}
		now, err := gate.NewStore(gateNode.Client).Read(ctx)
		switch {
		case err != nil:
			return status, append(findings, gateProblem(gateNode, err))
		case now.ChangeID == changeID || now.Epoch == 0:
			return status, findings
		case now.RolledBack:
			status, findings = fence.Lift(ctx, gateNode, nodes, &rule)
			return status, append(findings, rolledBack(now))
		case follows == maxFollows:
			return status, append(findings, keptChanging())
		}
		rule, changeID = rule.WithPins(now.Requirement.SHAs()), now.ChangeID
	}
}

// applyFence makes the fence that of the plan, for the gate as the result has it.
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
		status, findings := ro.raiseFence(ctx, t.Nodes, *planned, r.Gate.ChangeID)
		r.Fence = &Fence{Status: status}
		r.fenceChanged = r.fenceChanged || status.Changed()
		return findings
	})...)
}

// trialTime is how long apply watches a fence that it has just changed.
const trialTime = time.Second

// tryFence fails at once if a fence that has just changed refuses a current publisher.
func (ro *Rollout) tryFence(ctx context.Context, r *round) {
	// A library publisher reports its scripts, so it has been judged already.
	if !r.fenceChanged || len(stockPublishers(r.Publishers)) == 0 || !shards.Pause(ctx, trialTime) {
		return
	}
	refusals, findings := fence.Refusals(ctx, ro.Pool.Discover(ctx, shards.AllNodes).Nodes, r.Fence.Rule)
	fresh := slices.DeleteFunc(refusals, func(refusal fence.Refusal) bool { return refusal.Age > trialTime })
	r.add(CheckFence, slices.Concat(findings, refusedCurrent(fresh, r.Publishers))...)
}

// liftFence lifts the recorded fence. If the record is lost, it lifts the plan's fence and any other
// of routegate's that it finds. Where there is none, it asks only the gate's node.
func (ro *Rollout) liftFence(ctx context.Context, r *Result, planned *fence.Rule) {
	gateNode, _ := ro.Pool.Locate(ctx, gate.StateKey)
	record, findings := fence.Recorded(ctx, gateNode)
	if record == nil && len(findings) == 0 {
		users := fence.Marked(ctx, gateNode)
		if planned != nil {
			users = append(users, planned.Users...)
		}
		users = slices.DeleteFunc(users, func(user string) bool {
			return fence.HeldElsewhere(ctx, gateNode, ro.Pool.Connection().DB, []string{user}) != nil
		})
		if len(users) == 0 {
			return
		}
		planned = new(fence.NewRule(ro.Plan.Records.Prefix, users, ro.Plan.Scripts))
	}
	status, findings := fence.Lift(ctx, gateNode, ro.Pool.Discover(ctx, shards.AllNodes).Nodes, planned)
	r.Fence = &Fence{Status: status}
	r.add(CheckFence, findings...)
}
