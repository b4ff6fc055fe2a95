package migrate

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/prose"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/clients"
	"example.com/routegate/migrate/fence"
	"example.com/routegate/migrate/gatekeeper"
	"example.com/routegate/plans"
	"example.com/routegate/verify"
)

// judgeFence holds the plan's fence to what the round has learnt of the records and the
// publishers. A wrong fence stops every delete, breaks another service, or protects nothing.
func judgeFence(m mode, plan *plans.Plan, r *round, hosts []clients.Host) []finding.Finding {
	standing, planned := standingFence(plan, r.gate), plannedFence(plan, r.gate, m.downgrades())
	if planned == nil {
		return nil
	}
	stock := stockPublishers(r.Publishers)
	findings := slices.Concat(onlyBuiltInPins(plan.Scripts, stock), unfencedUsers(planned.Users, r.Publishers, hosts))

	newKeys := standing == nil || standing.Prefix != planned.Prefix
	if newKeys && r.Records.Unverifiable > 0 && plan.Records.MaxUnverifiable == nil {
		findings = append(findings, fenceFinding(finding.FenceImpossible,
			fmt.Sprintf("the prefix %q also covers %s that may be another service's, whose scripts the fence would refuse",
				planned.Prefix, prose.Count(r.Records.Unverifiable, "key")),
			"`routegate list --class unverifiable` names them. Correct the prefix, or set records.max_unverifiable if they are damaged routes."))
	}
	if standing == nil || m.downgrades() {
		return findings
	}

	const outOfDate = "The plan may be wrong or out of date. "
	if standing.Prefix != planned.Prefix {
		findings = append(findings, fenceFinding(finding.GateOtherPlan,
			fmt.Sprintf("this plan would take the fence off the keys under %q", standing.Prefix),
			outOfDate+"To move the fence on purpose, run `routegate apply --downgrade`."))
	}
	inUse := droppedInUse(missingFrom(planned.SHAs, standing.SHAs), verify.Requirement(plan), r.gate)
	if inUse != "" && len(stock) > 0 {
		findings = append(findings, fenceFinding(finding.GateOtherPlan,
			fmt.Sprintf("this plan would have the fence refuse the script %s, which publishers may be running", inUse),
			outOfDate+"To change a script, add the new one, deploy, and then remove the old one. `routegate apply --downgrade` removes any."))
	}
	return findings
}

func fenceFinding(code finding.Code, message, hint string) finding.Finding {
	return finding.Finding{Level: finding.Fail, Code: code, Subject: string(CheckFence), Message: message, Hint: hint}
}

// stockPublishers are the current ones that send no heartbeats, and so do not say which scripts they run.
func stockPublishers(publishers []verify.Publisher) []verify.Publisher {
	return slices.DeleteFunc(slices.Clone(publishers), func(p verify.Publisher) bool { return p.State != verify.Current || p.Heartbeat })
}

// onlyBuiltInPins refuses a fence that would stop every delete of stock publishers: only the library runs the built-in scripts.
func onlyBuiltInPins(scripts []lua.Script, stock []verify.Publisher) []finding.Finding {
	pinsOthers := slices.ContainsFunc(scripts, func(s lua.Script) bool { return !slices.Contains(lua.Shipped(), s) })
	if pinsOthers || len(stock) == 0 {
		return nil
	}
	return []finding.Finding{fenceFinding(finding.FenceImpossible,
		fmt.Sprintf("the plan pins only built-in scripts, so the fence would stop every delete of %s without heartbeats, such as %s",
			prose.Count(len(stock), "publisher"), stock[0].Addr),
		"Pin the scripts that their release runs: `routegate init --from-go FILE` finds them.")}
}

// unfencedUsers finds the publishers whose host is connected, but not as any fenced user.
func unfencedUsers(fenced []string, publishers []verify.Publisher, hosts []clients.Host) []finding.Finding {
	usersAt := map[netip.Addr][]string{}
	for _, host := range hosts {
		usersAt[host.IP] = host.Users
	}
	var findings []finding.Finding
	for _, p := range publishers {
		var users []string
		for _, ip := range p.IPs {
			users = append(users, usersAt[ip]...)
		}
		usesFencedUser := len(missingFrom(fenced, users)) < len(users)
		if !answers(p.State) || len(users) == 0 || usesFencedUser {
			continue
		}
		slices.Sort(users)
		names := strings.Join(slices.Compact(users), ", ")
		findings = append(findings, finding.Finding{
			Level: finding.Fail, Code: finding.FenceMissing, Subject: p.Addr,
			Message: fmt.Sprintf("%s logs in to Redis as %s, which the fence does not cover", p.Addr, names),
			Group:   fmt.Sprintf("publishers log in to Redis as %s, which the fence does not cover", names),
			Hint:    "Name the publishers' user in fence.users.",
		})
	}
	return findings
}

// droppedInUse returns one of the dropped pins that publishers may still run, or "". A script is
// taken to be out of use if the plan asks for a later version, or keeps a script that was pinned after it.
func droppedInUse(dropped []string, planned gate.Requirement, g *gateReading) string {
	if raises, _ := g.intended().Requirement.Lowers(planned); raises {
		return ""
	}
	for _, sha := range dropped {
		superseded := slices.ContainsFunc(planned.SHAs(), func(kept string) bool {
			age := pinnedFor(kept, g.history)
			return age > 0 && age < pinnedFor(sha, g.history)
		})
		if !superseded {
			return sha
		}
	}
	return ""
}

// pinnedFor counts the latest openings and updates in a row that pin a script.
func pinnedFor(sha string, history []gatekeeper.HistoryEntry) int {
	changes := 0
	for _, entry := range history {
		if entry.IsNote() || !entry.Enabled {
			continue
		}
		if !slices.Contains(entry.Requirement.SHAs(), sha) {
			break
		}
		changes++
	}
	return changes
}

// leftUp warns of a fence under a closed gate, as the first release's rollback or a loss of all keys leaves it.
func leftUp(status fence.Status) []finding.Finding {
	if !slices.ContainsFunc(status.Nodes, func(at fence.Placement) bool { return at.Marked }) {
		return nil
	}
	f := fenceFinding(finding.FenceLeft, "the fence is up although the gate is closed, so Redis refuses every delete by a script that is not pinned and loaded",
		"Run `routegate apply` to open the gate, or `routegate rollback` to lift the fence.")
	f.Level = finding.Warn
	return []finding.Finding{f}
}

// refusedCurrent fails for each current publisher whose host has just had a delete refused.
func refusedCurrent(refusals []fence.Refusal, publishers []verify.Publisher) []finding.Finding {
	var findings []finding.Finding
	for _, p := range stockPublishers(publishers) {
		if slices.ContainsFunc(refusals, func(refusal fence.Refusal) bool { return slices.Contains(p.IPs, refusal.IP) }) {
			findings = append(findings, finding.Finding{
				Level: finding.Fail, Code: finding.PublisherRefused, Subject: p.Addr,
				Message: "the fence refuses the deletes of " + p.Addr + ", which is current: the plan pins other scripts than it runs",
				Group:   "current publishers have their deletes refused: the plan pins other scripts than they run",
				Hint:    "Add their script to the plan and run `routegate apply`, or run `routegate rollback` to lift the fence.",
			})
		}
	}
	return findings
}

// excuseRefusals lets apply add the pin that a refused publisher may be waiting for, if nothing else stands in its way.
func excuseRefusals(findings []finding.Finding, standing, planned *fence.Rule) {
	addsPins := standing != nil && (planned == nil || len(missingFrom(standing.SHAs, planned.SHAs)) > 0)
	if !addsPins {
		return
	}
	blockedOtherwise := slices.ContainsFunc(findings, func(f finding.Finding) bool {
		return f.Level != finding.Warn && f.Code != finding.PublisherRefused
	})
	for i, f := range findings {
		switch {
		case f.Code != finding.PublisherRefused:
		case blockedOtherwise:
			findings[i].Hint = "To pin its script now, apply this plan with the min_version that the gate has. Raise that after the deploy."
		default:
			findings[i].Level = finding.Warn
		}
	}
}
