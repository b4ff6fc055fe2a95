package audit

import (
	"cmp"
	"fmt"
	"strings"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
	"example.com/routegate/internal/route"
)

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
