package migrate

import (
	"fmt"
	"strings"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/plans"
	"example.com/routegate/verify"
)

// judgeGate says whether the gate lets a command open it, or leave it open.
// firstEpoch is the epoch that the command read first.
func judgeGate(m mode, plan *plans.Plan, g *gateReading, firstEpoch int64) []finding.Finding {
	var findings []finding.Finding
	intended := g.intended()

	if g.lost != nil {
		level := finding.Fail
		if m.effect == applies || (m.afterRollback() && intended.RolledBack) {
			level = finding.Warn // apply writes the gate again
		}
		findings = append(findings, vanished(level, intended))
	}

	// --after-rollback lifts only a rollback that was there when the command began.
	overridden := m.afterRollback() && g.state.Epoch == firstEpoch
	if intended.RolledBack && !overridden {
		findings = append(findings, rolledBack(intended))
	}

	if intended.Enabled {
		lowers, why := verify.Requirement(plan).Lowers(intended.Requirement)
		pending := pendingChanges(m, plan, g)
		switch {
		case lowers && !m.downgrades():
			findings = append(findings, gateFinding(finding.Fail, finding.GateOtherPlan, "this plan asks for less than the open gate does: "+why,
				"The plan may be out of date. To lower the requirement on purpose, run `routegate apply --downgrade`."))
		case len(pending) > 0 && m.apply == nil:
			findings = append(findings, gateFinding(finding.Warn, finding.GateOtherPlan,
				"this plan has not been applied yet; it would "+strings.Join(pending, ", and "),
				"Once every check passes, `routegate apply` makes that change. The gate stays open."))
		}
	}
	return findings
}

// pendingChanges says in words what apply would change about an open gate.
func pendingChanges(m mode, plan *plans.Plan, g *gateReading) []string {
	if !g.state.Enabled {
		return nil
	}
	changes := verify.Requirement(plan).Changes(g.state.Requirement)
	changes = append(changes, fenceChanges(standingFence(plan, g), plannedFence(plan, g, m.downgrades()))...)
	if plan.Environment != "" && g.state.Environment == "" {
		changes = append(changes, "record the environment "+plan.Environment)
	}
	return changes
}

const otherEnvironmentHint = "Nothing was changed. Check the Redis address in this report, and where it came from."

// otherEnvironment refuses a plan for one environment on the Redis of another.
func otherEnvironment(planned, stored string) []finding.Finding {
	if planned == "" || stored == "" || planned == stored {
		return nil
	}
	message := fmt.Sprintf("the plan is for the environment %q, and this Redis belongs to %q", planned, stored)
	return []finding.Finding{gateFinding(finding.Fail, finding.GateOtherEnvironment, message, otherEnvironmentHint)}
}

func evictable(node shards.Node) []finding.Finding {
	policy := node.Info("maxmemory_policy")
	if !strings.HasPrefix(policy, "allkeys-") {
		return nil
	}
	return []finding.Finding{gateFinding(finding.Warn, finding.GateEvictable,
		fmt.Sprintf("%s has the eviction policy %s, which can drop the gate", node.Addr, policy),
		"Use noeviction or a volatile-* policy, or keep `routegate watch` running.")}
}

func vanished(level finding.Level, lost gate.State) finding.Finding {
	hint := "`routegate apply` opens it again. Until then, a publisher that starts takes the gate as Redis has it."
	if !lost.Enabled {
		hint = "The rollback still holds. Run `routegate rollback` to store it again."
	}
	return gateFinding(level, finding.GateVanished, fmt.Sprintf("the gate was at epoch %d, and Redis has lost that change", lost.Epoch), hint)
}

func rolledBack(state gate.State) finding.Finding {
	message := "the gate was rolled back"
	if state.By != "" {
		message = fmt.Sprintf("%s rolled the gate back: %s", state.By, state.Reason)
	}
	return gateFinding(finding.Fail, finding.GateRolledBack, message,
		"Once that is resolved, run `routegate apply --after-rollback`; add --dry-run to check first.")
}

// gateRefuses reports whether the gate rules out an apply, whatever the other checks find.
func (r *Result) gateRefuses() bool {
	return r.blockedBy(finding.GateRolledBack, finding.GateUnreadable, finding.GateNewer, finding.GateOtherPlan, finding.GateOtherEnvironment)
}
