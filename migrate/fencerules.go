package migrate

import (
	"fmt"
	"slices"
	"strings"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/fence"
	"example.com/routegate/plans"
	"example.com/routegate/verify"
)

// standingFence is the fence that was raised for the open gate, or nil.
func standingFence(plan *plans.Plan, g *gateReading) *fence.Rule {
	if g == nil || g.fence == nil || !g.intended().Enabled {
		return nil
	}
	// The record has only SHAs. The plan supplies the scripts that it can, for a node that has lost them.
	known := slices.DeleteFunc(slices.Clone(plan.Scripts), func(s lua.Script) bool { return !slices.Contains(g.fence.SHAs, s.SHA1()) })
	rule := fence.NewRule(g.fence.Prefix, g.fence.Users, known)
	rule.SHAs = g.fence.SHAs
	return &rule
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

func sameFence(a, b *fence.Rule) bool {
	if a == nil || b == nil {
		return a == b
	}
	sameItems := func(x, y []string) bool { return len(missingFrom(x, y)) == 0 && len(missingFrom(y, x)) == 0 }
	return a.Prefix == b.Prefix && sameItems(a.Users, b.Users) && sameItems(a.SHAs, b.SHAs)
}

// fenceChanges says in words how the fenced users would change.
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
	return changes
}

// wrongPins refuses a fence that would stop every delete of the publishers that
// are not built on the library: only the library runs the built-in scripts.
func wrongPins(scripts []lua.Script, publishers []verify.Publisher) []finding.Finding {
	onlyBuiltIn := !slices.ContainsFunc(scripts, func(s lua.Script) bool { return !slices.Contains(lua.Shipped(), s) })
	var stock []string
	for _, p := range publishers {
		if p.State == verify.Current && !p.Heartbeat {
			stock = append(stock, p.Addr)
		}
	}
	if !onlyBuiltIn || len(stock) == 0 {
		return nil
	}
	return []finding.Finding{{
		Level: finding.Fail, Code: finding.FenceImpossible, Subject: "scripts",
		Message: fmt.Sprintf("the plan pins only built-in scripts, so the fence would stop every delete of %s without heartbeats, such as %s",
			prose.Count(len(stock), "publisher"), stock[0]),
		Hint: "Pin the scripts that their release runs: `routegate init --from-go FILE` finds them.",
	}}
}

// excuseRefusals lets apply add the pin that a refused publisher may be waiting for.
func excuseRefusals(findings []finding.Finding, standing, planned *fence.Rule) {
	if standing == nil {
		return
	}
	addsPins := planned == nil || len(missingFrom(standing.SHAs, planned.SHAs)) > 0
	for i, f := range findings {
		if addsPins && f.Code == finding.PublisherRefused {
			findings[i].Level = finding.Warn
		}
	}
}
