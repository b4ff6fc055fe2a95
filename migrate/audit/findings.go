package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
	"example.com/routegate/internal/route"
	"example.com/routegate/verify"
)

// namedSandboxes is how many sandboxes a finding names.
const namedSandboxes = 3

// Findings pass only if every list was had, no route is missing, and the orphans are within their limit.
// flags are those that another command needs to reach the same plan and Redis.
func (r *Result) Findings(mostOrphans int, flags string) []finding.Finding {
	findings := slices.Concat(
		r.Doubts(), r.Unlisted(finding.Unknown, flags), r.waived(), r.missing(finding.Fail, flags),
		r.leftBy(verify.Replaced, verify.Waived).findings(finding.Warn, flags),
	)
	if r.ownerless > 0 {
		findings = append(findings, finding.Finding{
			Level: finding.Unknown, Code: finding.RecordsUnverifiable, Subject: r.prefix,
			Message: "no host can speak for " + prose.Count(r.ownerless, "record") + " with no owner",
			Hint:    "`routegate list" + flags + "` shows them, with an empty owner. prune never removes those: let them expire, or delete them by hand.",
		})
	}
	switch orphans := r.Orphans(); {
	case orphans > mostOrphans:
		findings = append(findings, r.overLimit(mostOrphans, flags))
	case orphans > 0:
		findings = append(findings, r.about(finding.Warn, prose.Count(orphans, "orphaned record")+", within max_orphaned", r.pruneHint(flags)))
	}
	return findings
}

// LimitFindings hold the orphans to a plan's max_orphaned.
func (r *Result) LimitFindings(limit int, flags string) []finding.Finding {
	findings := r.missing(finding.Warn, flags)
	switch {
	case !r.Sound():
		return slices.Concat(findings, r.Doubts(), []finding.Finding{r.about(finding.Unknown, "the orphans could not be counted", "`routegate audit"+flags+"` says why.")})
	case r.Orphans() > limit:
		return append(findings, r.overLimit(limit, flags))
	case r.Orphans()+r.NotKnown > limit:
		hint := r.Roster.DeadHint(slices.SortedFunc(maps.Keys(r.undecided), route.CompareOwners), flags)
		if slices.ContainsFunc(slices.Collect(maps.Keys(r.undecided)), func(o route.Owner) bool { return r.Roster.Owners[o].ByAddress }) {
			hint = "The probe's answers have no instance ID, so a crashed instance cannot be told from its successor. Set instance_field, or use the gRPC probe."
		}
		return append(findings, r.about(finding.Unknown,
			"max_orphaned may be exceeded: it is not known whether the sandboxes of "+prose.Count(r.NotKnown, "record")+" run",
			cmp.Or(hint, "Their owners gave no list. `routegate audit"+flags+"` says why.")))
	case r.Unchecked > 0 && len(r.unlisted) > 0:
		return append(findings, r.about(finding.Warn,
			"max_orphaned leaves out "+prose.Count(r.Unchecked, "record")+" of owners that run and give no list",
			"Only stock E2B publishers say what they run, under the gRPC probe. For others, only the records of instances that have ended are counted."))
	}
	return findings
}

// Doubts say why the result is not Sound, and what else the roster could not see.
func (r *Result) Doubts() []finding.Finding {
	findings := append(r.Roster.GapFindings(), r.Faults.Findings()...)
	if r.Err != nil && !errors.Is(r.Err, context.Canceled) && !errors.Is(r.Err, context.DeadlineExceeded) {
		findings = append(findings, finding.Finding{
			Level: finding.Unknown, Code: finding.CutShort, Subject: "audit", Message: "the audit was stopped: " + r.Err.Error(), Hint: "Put that right, and run this again.",
		})
	}
	return findings
}

func (r *Result) about(level finding.Level, message, hint string) finding.Finding {
	return finding.Finding{Level: level, Code: finding.RecordsOrphaned, Subject: "records", Message: message, Hint: hint}
}

func (r *Result) overLimit(limit int, flags string) finding.Finding {
	message := prose.Count(r.Orphans(), "orphaned record")
	if limit > 0 {
		message += ", over the limit of " + prose.Number(limit)
	}
	return r.about(finding.Fail, message, r.pruneHint(flags))
}

func (r *Result) pruneHint(flags string) string {
	hint := "`routegate list" + flags + " --orphaned` names them."
	if r.Confirmed > 0 {
		return hint + " `routegate prune" + flags + " --yes` removes those that their hosts confirm."
	}
	return hint + " " + r.Roster.DeadHint(r.leftBy(verify.Replaced, verify.Waived).owners, flags)
}

// missing has one finding for each host.
func (r *Result) missing(level finding.Level, flags string) []finding.Finding {
	byHost := map[string][]string{}
	for _, found := range r.Routes {
		if found.RunsOn != "" {
			byHost[found.RunsOn] = append(byHost[found.RunsOn], found.SandboxID)
		}
	}
	hint := "Each answers 502. Unless `routegate watch --heal` puts its route back within 30 seconds, restart it. `routegate explain" + flags + " ID` shows one."
	if r.Right == 0 {
		hint = "No route at all is right: check the prefix, the database and that the plan is for this Redis."
	}
	var findings []finding.Finding
	for host, ids := range byHost {
		names := strings.Join(ids[:min(len(ids), namedSandboxes)], ", ")
		if len(ids) > namedSandboxes {
			names += ", ..."
		}
		findings = append(findings, finding.Finding{
			Level: level, Code: finding.RecordAbsent, Subject: host, Note: prose.Number(len(ids)), Hint: hint,
			Message: fmt.Sprintf("%s runs %s whose route is missing or leads elsewhere: %s", host, sandboxes(len(ids)), names),
			Group:   "hosts run sandboxes whose route is missing or leads elsewhere",
		})
	}
	return findings
}

func sandboxes(n int) string {
	if n == 1 {
		return "1 sandbox"
	}
	return prose.Number(n) + " sandboxes"
}

// Unlisted names each publisher whose list could not be had.
func (r *Result) Unlisted(level finding.Level, flags string) []finding.Finding {
	var findings []finding.Finding
	for addr, why := range r.unlisted {
		hint := "Check the publisher, and the probe's timeout."
		if why == noListCall {
			hint = "Only stock E2B publishers have one, under the gRPC probe. Without it, only `routegate prune --dead ID` removes routes."
		}
		findings = append(findings, finding.Finding{
			Level: level, Code: finding.PublisherUnreadable, Subject: addr, Hint: hint,
			Message: addr + " did not say what it runs: " + why, Group: "publishers did not say what they run: " + why,
		})
	}
	for _, p := range r.unasked() {
		message := "it is not known what " + p.Name() + " runs: it " + p.Why()
		hint := "If it is starting, run this again. If it is gone, take it out of the inventory or waive it. If another service has its address now, remove its waiver."
		if p.Records > 0 {
			message += ", and owns " + prose.Count(p.Records, "record")
			hint = r.Roster.DeadHint(p.Owners, flags)
		}
		findings = append(findings, finding.Finding{
			Level: level, Code: finding.PublisherUnreachable, Subject: p.Name(), Message: message,
			Hint: strings.TrimSpace("A host that is cut off may still serve its sandboxes. " + hint),
		})
	}
	return findings
}

// waived names the publishers that a waiver excuses from giving a list.
func (r *Result) waived() []finding.Finding {
	var findings []finding.Finding
	for _, p := range r.Roster.Publishers {
		if p.State == verify.Waived {
			findings = append(findings, finding.Finding{
				Level: finding.Warn, Code: finding.PublisherWaived, Subject: p.Name(),
				Message: p.Name() + " is waived, so what it runs is left out", Group: "publishers are waived, so what they run is left out",
			})
		}
	}
	return findings
}

// left is the owners of records that no list speaks for.
type left struct {
	*Result
	owners []route.Owner
}

// leftBy picks the undecided owners that are in one of the states.
func (r *Result) leftBy(states ...verify.State) left {
	owners := slices.SortedFunc(maps.Keys(r.undecided), route.CompareOwners)
	return left{r, slices.DeleteFunc(owners, func(o route.Owner) bool { return !slices.Contains(states, r.Roster.Owners[o].State) })}
}

// Unknown is Kept without the owners whose records are presumed orphans.
func (r *Result) Unknown(level finding.Level, flags string, wanted func(route.Owner) bool) []finding.Finding {
	return r.Kept(level, flags, func(o route.Owner) bool {
		state := r.Roster.Owners[o].State
		return wanted(o) && state != verify.Replaced && state != verify.Waived
	})
}

// Kept names each owner whose records stay because no list speaks for them, among those that wanted allows.
func (r *Result) Kept(level finding.Level, flags string, wanted func(route.Owner) bool) []finding.Finding {
	all := r.leftBy(verify.States()...)
	all.owners = slices.DeleteFunc(all.owners, func(o route.Owner) bool { return !wanted(o) })
	return all.findings(level, flags)
}

func (l left) findings(level finding.Level, flags string) []finding.Finding {
	var findings []finding.Finding
	for _, o := range l.owners {
		standing := l.Roster.Owners[o]
		why := "it is " + string(standing.State) + ", and no list confirms that their sandboxes are gone"
		if standing.Reports {
			why = "what answers at its address gave no list that speaks for them"
		}
		findings = append(findings, finding.Finding{
			Level: level, Code: finding.PruneKept, Subject: o.Name(),
			Message: fmt.Sprintf("%s of %s at %s cannot be pruned on proof: %s", prose.Count(l.undecided[o], "record"), o.Name(), cmp.Or(o.IP, "no address"), why),
			Hint:    cmp.Or(l.Roster.DeadHint([]route.Owner{o}, flags), "It has shown life in the last minute. Run this again later."),
		})
	}
	return findings
}

// NoneReports is the finding that silence proves nothing, because nobody answers.
func NoneReports() finding.Finding {
	return finding.Finding{
		Level: finding.Unknown, Code: finding.RosterTooFew, Subject: "publishers",
		Message: "no publisher answers, so silence does not show that an owner is gone",
		Hint:    "Run this from a machine that can reach the publishers. `routegate verify` shows who was asked.",
	}
}
