package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
	"example.com/routegate/migrate/prune"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/spool"
	"example.com/routegate/verify"
)

// quietFor is how long before the scan an owner must have stopped writing.
const quietFor = time.Minute

// safeguards are what prune knows of a run, beside the owners' states.
type safeguards struct {
	// quietSince is the time after which an owner must not have written.
	quietSince time.Time
	// named is set if --owner picked the owners, which stands in for the evidence that Redis withholds.
	named bool
	// clientsUnseen and writesUnseen say what it withholds.
	clientsUnseen, writesUnseen bool
}

// objection says why the records of an owner that is gone must stay, or "".
func (s safeguards) objection(group spool.Group, state verify.State) string {
	const unlessNamed = ", so they go only if --owner names it"
	switch {
	case group.Reason.OverLimit():
		return string(group.Reason)
	case s.named:
		return ""
	case state == verify.Waived && s.clientsUnseen:
		return "Redis does not show whether its host is still connected" + unlessNamed
	case group.Undated && s.writesUnseen:
		return "neither they nor Redis show whether it still writes them" + unlessNamed
	default:
		return ""
	}
}

// chooseOrphans says of each group of records whether prune may delete it, and explains what it leaves.
// An instance ID can appear under several addresses, and must be gone and quiet under all of them.
func chooseOrphans(groups []spool.Group, all []scan.Owner, check ownerCheck, guards safeguards) (chosen []bool, kept []finding.Finding) {
	objections := map[spool.Owner]string{}
	for _, o := range all {
		owner := spool.Owner{ID: o.ID, IP: o.IP}
		switch {
		case !check.isGone(owner):
			objections[prune.Identity(owner)] = fmt.Sprintf("it is %s in the records that give %s", check.state(owner), cmp.Or(o.IP, "no address"))
		case o.LastWrite.After(guards.quietSince):
			objections[prune.Identity(owner)] = "it wrote in the minute before the scan, or since"
		}
	}

	type cause struct{ owner, why string }
	left := map[cause]int{}
	chosen = make([]bool, len(groups))
	for i, group := range groups {
		if !check.isGone(group.Owner) {
			continue
		}
		why := cmp.Or(objections[prune.Identity(group.Owner)], guards.objection(group, check.state(group.Owner)))
		chosen[i] = why == ""
		if why != "" {
			left[cause{ownerName(group.Owner), why}] += group.Records
		}
	}
	for c, records := range left {
		kept = append(kept, finding.Finding{
			Level: finding.Warn, Code: finding.PruneKept, Subject: c.owner,
			Message: fmt.Sprintf("prune leaves %s of %s: %s", prose.Count(records, "record"), c.owner, c.why),
			Hint:    "`routegate list --owner ID` names them, and `routegate verify` shows what is known of the owner.",
		})
	}
	return chosen, kept
}

func ownerName(owner spool.Owner) string { return cmp.Or(owner.ID, owner.IP) }

// keptUnknown counts the records that may or may not be orphans.
func keptUnknown(groups []spool.Group, check ownerCheck, level finding.Level) []finding.Finding {
	records := 0
	for _, group := range groups {
		if check.state(group.Owner) == verify.Unknown {
			records += group.Records
		}
	}
	if records == 0 {
		return nil
	}
	return []finding.Finding{{
		Level: level, Code: finding.PruneKept, Subject: "records",
		Message: "left out: " + prose.Count(records, "record") + " whose owner is unknown",
		Hint:    "`routegate verify` says why. If an owner is gone for good, a waiver in the plan makes its records orphans.",
	}}
}

// judgeNamedOwners says where --owner asks for what prune will not do. An address may well have a live
// publisher beside the dead one that was meant, but an instance ID that answers is a mistake.
func judgeNamedOwners(names []string, all []scan.Owner, check ownerCheck) []finding.Finding {
	var findings []finding.Finding
	for _, name := range names {
		named := Filter{Owners: []string{name}}.compile()
		matches := slices.ContainsFunc(all, func(o scan.Owner) bool { return named(spool.Owner{ID: o.ID, IP: o.IP}, "") })
		runs := slices.ContainsFunc(all, func(o scan.Owner) bool {
			return strings.EqualFold(o.ID, name) && answers(check.state(spool.Owner{ID: o.ID, IP: o.IP}))
		})
		f := finding.Finding{Code: finding.PruneKept, Subject: name, Hint: "`routegate list --orphaned` shows the owners that are gone."}
		switch {
		case !matches:
			f.Level, f.Message = finding.Warn, "no record names the owner "+name
		case runs:
			f.Level, f.Message = finding.Fail, "the owner "+name+" is not gone, so its records are not orphans"
		default:
			continue
		}
		findings = append(findings, f)
	}
	return findings
}

func answers(state verify.State) bool { return state == verify.Current || state == verify.Outdated }

// judgeFleet stops prune where too few publishers answer. The fault may then lie with the plan or this machine's network.
func judgeFleet(check ownerCheck) []finding.Finding {
	for _, f := range check.Findings {
		if f.Code == finding.RosterTooFew {
			f.Level = finding.Unknown
			return []finding.Finding{f}
		}
	}
	if slices.ContainsFunc(check.Publishers, isLive) {
		return nil
	}
	return []finding.Finding{{
		Level: finding.Unknown, Code: finding.RosterTooFew, Subject: "publishers",
		Message: "no publisher answers, so silence does not show that an owner is gone",
		Hint:    "Run this from a machine that can reach the publishers. `routegate verify` shows who was asked.",
	}}
}

func isLive(p verify.Publisher) bool { return answers(p.State) && !p.Silent }

// judgeSuccessors stops prune if owners count as replaced by a fleet that has no record in this Redis.
func judgeSuccessors(chosen []PrunedOwner, publishers []verify.Publisher) []finding.Finding {
	replaced := slices.ContainsFunc(chosen, func(o PrunedOwner) bool { return o.State == verify.Replaced })
	fleetWritesHere := slices.ContainsFunc(publishers, func(p verify.Publisher) bool { return isLive(p) && p.Records > 0 })
	if !replaced || fleetWritesHere {
		return nil
	}
	return []finding.Finding{{
		Level: finding.Unknown, Code: finding.PruneKept, Subject: "publishers",
		Message: "no publisher that answers owns a record, so the plan may be for another fleet than this Redis",
		Hint:    "Check the plan against the Redis address. If the owners are really gone, name them with --owner.",
	}}
}

// revived finds the owners that a later round no longer counts as gone.
func revived(owners []PrunedOwner, later ownerCheck) []finding.Finding {
	if len(later.doubts) > 0 {
		return later.doubts
	}
	findings := judgeFleet(later)
	for _, o := range owners {
		owner := spool.Owner{ID: o.ID, IP: o.IP}
		switch {
		case later.isGone(owner):
		case answers(later.state(owner)):
			findings = append(findings, prune.ShowsLife(owner, finding.Fail, "now answers"))
		default:
			findings = append(findings, prune.ShowsLife(owner, finding.Unknown, "is now unknown"))
		}
	}
	return findings
}

// stillWriting finds the owners that are among those seen writing.
func stillWriting(owners []PrunedOwner, writers []scan.Owner) []finding.Finding {
	wrote := map[spool.Owner]bool{}
	for _, w := range writers {
		wrote[prune.Identity(spool.Owner{ID: w.ID, IP: w.IP})] = true
	}
	var findings []finding.Finding
	for _, o := range owners {
		owner := spool.Owner{ID: o.ID, IP: o.IP}
		if wrote[prune.Identity(owner)] {
			findings = append(findings, prune.ShowsLife(owner, finding.Unknown, "has written a record since the scan began"))
		}
	}
	return findings
}
