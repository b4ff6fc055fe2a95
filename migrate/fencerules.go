package migrate

import (
	"fmt"
	"slices"
	"strings"

	"example.com/routegate/migrate/fence"
	"example.com/routegate/plans"
)

// standingFence is the fence that was raised for the open gate, or nil.
func standingFence(plan *plans.Plan, g *gateReading) *fence.Rule {
	if g == nil || g.fence == nil || !g.intended().Enabled {
		return nil
	}
	// The gate says which pins are right. A gate that only a heartbeat remembers has none, and then the record does.
	pins := g.intended().Requirement.SHAs()
	if len(pins) == 0 {
		pins = g.fence.SHAs
	}
	return new(fence.NewRule(g.fence.Prefix, g.fence.Users, plan.Scripts).WithPins(pins))
}

// plannedFence is the fence that apply would leave, or nil. A plan that leaves out a fenced
// user may be out of date, so that user stays fenced unless the command is told to downgrade.
func plannedFence(plan *plans.Plan, g *gateReading, downgrade bool) *fence.Rule {
	var users []string
	if plan.Fence != nil {
		users = plan.Fence.Users
	}
	if g != nil && g.fence != nil && !downgrade {
		users = slices.Concat(users, missingFrom(users, g.fence.Users))
	}
	if len(users) == 0 {
		return nil
	}
	return new(fence.NewRule(plan.Records.Prefix, users, plan.Scripts))
}

// missingFrom returns the items that list lacks.
func missingFrom(list, items []string) []string {
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool { return slices.Contains(list, item) })
}

// covers reports whether a fence, which may be nil, has the prefix and the users of another.
func covers(standing *fence.Rule, planned fence.Rule) bool {
	return standing != nil && standing.Prefix == planned.Prefix && len(missingFrom(standing.Users, planned.Users)) == 0
}

func sameFence(a, b *fence.Rule) bool {
	if a == nil || b == nil {
		return a == b
	}
	sameItems := func(x, y []string) bool { return len(missingFrom(x, y)) == 0 && len(missingFrom(y, x)) == 0 }
	return a.Prefix == b.Prefix && sameItems(a.Users, b.Users) && sameItems(a.SHAs, b.SHAs)
}

// fenceChanges says in words how the fenced users and keys would change.
func fenceChanges(standing, planned *fence.Rule) []string {
	var before, after, changes []string
	if standing != nil {
		before = standing.Users
	}
	if planned != nil {
		after = planned.Users
	}
	if added := missingFrom(before, after); len(added) > 0 {
		changes = append(changes, "raise the fence for "+strings.Join(added, ", "))
	}
	if dropped := missingFrom(after, before); len(dropped) > 0 {
		changes = append(changes, "lift the fence for "+strings.Join(dropped, ", "))
	}
	if standing != nil && planned != nil && standing.Prefix != planned.Prefix {
		changes = append(changes, fmt.Sprintf("move the fence from the prefix %q to %q", standing.Prefix, planned.Prefix))
	}
	return changes
}
