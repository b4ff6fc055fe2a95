package verify

import (
	"fmt"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/hostlist"
	"example.com/routegate/internal/prose"
)

const subjectRoster = "publishers"

func tooLarge() finding.Finding {
	return finding.Finding{
		Level: finding.Unknown, Code: finding.RosterTooLarge, Subject: subjectRoster,
		Message: fmt.Sprintf("the roster has more than %d addresses", maxSites),
		Hint:    "Narrow the inventory and owner_networks to the publishers that share this Redis.",
	}
}

func (j *judgement) doubt(code finding.Code, subject, message, hint string) {
	j.Findings = append(j.Findings, finding.Finding{Level: finding.Unknown, Code: code, Subject: subject, Message: message, Hint: hint})
}

// judgeSources holds each source to account on its own: what the others list
// says nothing of the publishers that this one was meant to find.
func (j *judgement) judgeSources() {
	for _, l := range j.listings {
		switch name := j.mask.name(l.source); {
		case l.err != nil:
			j.doubt(finding.InventoryFailed, name,
				fmt.Sprintf("the inventory source %s failed: %s", name, j.mask.clean(l.err.Error(), maxMessage)),
				"Fix the source and run again: the publishers that it lists were not checked.")
		case len(l.members) == 0:
			j.doubt(finding.InventoryEmpty, name, fmt.Sprintf("the inventory source %s lists no publishers", name),
				"Check its selector, prefix, namespace or contents, or remove it from the plan.")
		}
	}
}

// judgeCoverage keeps a round from passing because it found nobody to fault.
func (j *judgement) judgeCoverage() {
	switch {
	case j.cutShort:
		j.doubt(finding.RosterIncomplete, subjectRoster, "the round ended before every publisher was checked",
			"Run again, with a longer --timeout if that ended it.")
	case !j.wave.whole():
		j.judgeTerms()
	case len(j.entries) == 0:
		j.doubt(finding.RosterEmpty, subjectRoster, "no inventory source, heartbeat or record names a publisher",
			"Add an inventory to the plan, and check the Redis address and the record prefix.")
	default:
		j.judgeCount()
	}
}

func (j *judgement) judgeTerms() {
	matched := map[term]bool{}
	for _, e := range j.entries {
		for _, at := range e.sites {
			for _, t := range j.wave.naming(at) {
				matched[t] = true
			}
		}
	}
	for _, t := range j.wave.terms {
		if text := j.mask.name(t.text); !matched[t] {
			j.doubt(finding.RosterNoMatch, text, fmt.Sprintf("--only %s matches no publisher", text),
				"Correct the address, or add the publisher to the inventory.")
		}
	}
}

func (j *judgement) judgeCount() {
	have, want := distinct(j.current), j.plan.AtLeast
	if have >= max(want, 1) {
		return
	}
	f := finding.Finding{
		Level: finding.Fail, Code: finding.RosterTooFew, Subject: subjectRoster,
		Message: fmt.Sprintf("at_least asks for %s, and the round found %d", prose.Count(want, "current publisher"), have),
		Hint:    "Upgrade or start more publishers, or complete the inventory. Addresses that may be one publisher count once.",
	}
	// It fails only if what is unknown could not make up the number.
	possible := have
	for _, p := range j.Publishers {
		if p.State == Unknown {
			possible++
		}
	}
	for _, l := range j.listings {
		if l.err != nil || len(l.members) == 0 {
			possible = want
		}
	}
	if possible >= want {
		f.Level = finding.Unknown
	}
	if want <= 1 {
		// That nobody is current goes without saying when the others are at fault.
		if finding.Judge(j.Findings) != finding.Passed {
			return
		}
		f.Level, f.Message = finding.Unknown, "no publisher answers as current"
	}
	j.Findings = append(j.Findings, f)
}

// distinct is the number of processes that the entries are sure to be.
//   - Answers with no instance ID count once for each name, however many IPs it
//     has, and are not added to heartbeats, which may be theirs.
//   - Heartbeats count once for each ip:port: one outlives a crash by seconds.
func distinct(entries []*entry) int {
	var identified, probed int
	names, sites := map[hostlist.Addr]bool{}, map[*site]bool{}
	// Probed entries come first.
	for _, e := range entries {
		var sameName, sameSite bool
		for _, at := range e.sites {
			sameSite, sites[at] = sameSite || sites[at] && at.addr.Port != 0, true
		}
		if e.anonymous {
			for _, name := range e.sites[0].names {
				sameName, names[name] = sameName || names[name], true
			}
		}
		if e.probed && !sameName {
			probed++
		}
		if len(e.instances) > 0 && (e.probed || !sameSite) {
			identified++
		}
	}
	return max(identified, probed)
}
