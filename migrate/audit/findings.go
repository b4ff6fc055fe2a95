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
	findings := slices.Concat(r.Doubts(), r.Unlisted(finding.Unknown, flags), r.missing(finding.Fail, flags), r.leftBy(verify.Replaced, verify.Waived).findings(finding.Warn, flags))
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
		if p.Records > 0 {
			message += ", and owns " + prose.Count(p.Records, "record")
		}
		findings = append(findings, finding.Finding{
			Level: level, Code: finding.PublisherUnreachable, Subject: p.Name(), Message: message,
			Hint: strings.TrimSpace("A host that is cut off may still serve its sandboxes. " + r.Roster.DeadHint(p.Owners, flags)),
		})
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

// Explain judges the route of the one sandbox that was audited. owner is the one that its record names.
func (r *Result) Explain(id string, state State, owner route.Owner, flags string) []finding.Finding {
	const restart = "A route is written only once, so restart the sandbox. `routegate audit%s` finds any others, and `routegate watch --heal` puts back those that it sees go."
	f := finding.Finding{Level: finding.Fail, Code: finding.RecordAbsent, Subject: id, Hint: fmt.Sprintf(restart, flags)}
	dead := r.Roster.DeadHint([]route.Owner{owner}, flags)
	switch state {
	case Right:
		return nil
	case "":
		return r.Unlisted(finding.Warn, flags)
	case Missing:
		f.Message = fmt.Sprintf("%s runs on %s, and has no route", id, r.RunsOn(id))
	case Elsewhere:
		f.Message = fmt.Sprintf("%s runs on %s, and its route is for another host or execution", id, r.RunsOn(id))
	case Confirmed:
		f.Code, f.Message = finding.RecordsOrphaned, "the route of "+id+" is an orphan: its host says that it does not run the sandbox"
		f.Hint = "Until the route goes, the sandbox cannot resume by itself. Remove it with `routegate prune" + flags + " --owner " + prose.Word(owner.Name()) + " --yes`."
	case Presumed:
		f.Code, f.Message = finding.RecordsOrphaned, fmt.Sprintf("the route of %s seems to be an orphan: its owner is %s", id, r.Roster.Owners[owner].State)
		f.Hint = dead
	default:
		f.Level, f.Code, f.Message = finding.Unknown, finding.PublisherUnreachable, "it is not known whether "+id+" runs: its host gave no list that speaks for it"
		f.Hint = strings.TrimSpace("A host that is cut off may still serve its sandboxes. " + dead)
		if why := r.whyUndecided(id, owner); why != "" {
			f.Code, f.Message = finding.PublisherUnreadable, "it is not known whether the route of "+id+" is right: "+why
			f.Hint = "Check the sandbox on its host, or run this again."
		}
	}
	return []finding.Finding{f}
}

// whyUndecided says why one sandbox's route was not judged, or "" if that is because its owner is silent.
func (r *Result) whyUndecided(id string, owner route.Owner) string {
	standing := r.Roster.Owners[owner]
	noList := r.unlisted[cmp.Or(r.Roster.Lists[standing.Lister].Addr, r.RunsOn(id))]
	switch {
	case noList != "":
		return "its host did not say what it runs (" + noList + ")"
	case r.Verdict() == "":
		return "it changed while it was being checked"
	case owner == route.Owner{}:
		return "its record names no owner"
	case standing.Reports:
		return "what answers at its host neither lists it nor rules it out"
	}
	return ""
}
