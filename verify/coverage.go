package verify

import (
	"fmt"
	"slices"
	"strings"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/hostlist"
	"example.com/routegate/internal/prose"
	"example.com/routegate/plans"
)

const subjectRoster = "publishers"

func tooLarge() finding.Finding {
	return finding.Finding{
		Level: finding.Unknown, Code: finding.RosterTooLarge, Subject: subjectRoster,
		Message: fmt.Sprintf("the roster has more than %d addresses", maxEndpoints),
		Hint:    "Narrow the inventory and owner_networks to the publishers that share this Redis.",
	}
}

// apiPrefix holds records that name an orchestrator, and that E2B's API service writes and deletes.
const apiPrefix = "sandbox:catalog:"

func unknownFinding(code finding.Code, subject, message, hint string) finding.Finding {
	return finding.Finding{Level: finding.Unknown, Code: code, Subject: subject, Message: message, Hint: hint}
}

// judgeSources holds each source to account on its own: what the others list
// says nothing of the publishers that this one was meant to find.
func judgeSources(r rules, s survey) []finding.Finding {
	var findings []finding.Finding
	for _, l := range s.listings {
		name := r.mask.name(l.source)
		switch {
		case l.err != nil:
			findings = append(findings, unknownFinding(finding.InventoryFailed, name,
				fmt.Sprintf("the inventory source %s failed: %s", name, r.mask.clean(l.err.Error(), maxMessage)),
				"Fix the source and run again: the publishers that it lists were not checked."))
		case len(l.members) == 0:
			findings = append(findings, unknownFinding(finding.InventoryEmpty, name,
				fmt.Sprintf("the inventory source %s lists no publishers", name),
				"Check its selector, prefix, namespace or contents, or remove it from the plan."))
		}
	}
	clientsSearched := s.searchesClients && s.clientsSeen
	if r.plan.Inventory == nil && !clientsSearched && s.wave.whole() {
		findings = append(findings, unknownFinding(finding.InventoryNone, subjectRoster,
			"the plan has no inventory and connections were not searched, so an idle old publisher would be missed",
			"Add an inventory. Or search connections, which takes find_by_connection, a probe port and CLIENT LIST. "+
				"To do without both, write inventory: []."))
	}
	if r.plan.FindByConnection && r.dials() && s.hostPort == 0 {
		findings = append(findings, finding.Finding{
			Level: finding.Warn, Code: finding.RedisUnseen, Subject: sourceConnections,
			Message: "connections were not searched: the probe has no port, and the inventory does not use just one",
			Hint:    "Set publishers.probe.port, so that a publisher which the inventory misses can be asked.",
		})
	}
	takesAPIRecords := strings.HasPrefix(r.prefix, apiPrefix) || strings.HasPrefix(apiPrefix, r.prefix)
	if takesAPIRecords && (r.plan.Probe.Type == plans.ProbeGRPC || r.forOrphans) {
		findings = append(findings, unknownFinding(finding.RosterWrongPrefix, subjectRoster,
			"E2B's API service writes and deletes the records under "+apiPrefix+", so asking orchestrators says nothing of them",
			"Set records.prefix to sandbox:routing:, which holds the orchestrators' routes."))
	}
	return findings
}

// judgeCoverage keeps a round from passing because it found nobody to fault.
func judgeCoverage(r rules, s survey, processes, current []*process, soFar Result) []finding.Finding {
	switch {
	case s.cutShort:
		return []finding.Finding{unknownFinding(finding.RosterIncomplete, subjectRoster,
			"the round ended before every publisher was checked", "Run again, with a longer --timeout if that ended it.")}
	case !s.wave.whole():
		return judgeFilters(r.mask, s.wave, processes)
	case len(processes) == 0:
		return []finding.Finding{unknownFinding(finding.RosterEmpty, subjectRoster,
			"no inventory source, heartbeat or record names a publisher",
			"Add an inventory to the plan, and check the Redis address and the record prefix.")}
	}
	return judgeCount(distinct(current), r.plan.AtLeast, s.listings, soFar)
}

func judgeFilters(m mask, w wave, processes []*process) []finding.Finding {
	matched := map[filter]bool{}
	for _, p := range processes {
		for _, at := range p.endpoints {
			for _, f := range w.naming(at) {
				matched[f] = true
			}
		}
	}
	var findings []finding.Finding
	for _, f := range w.filters {
		if !matched[f] {
			text := m.name(f.text)
			findings = append(findings, unknownFinding(finding.RosterNoMatch, text,
				fmt.Sprintf("--only %s matches no publisher", text), "Correct the address, or add the publisher to the inventory."))
		}
	}
	return findings
}

func judgeCount(have, want int, listings []listing, soFar Result) []finding.Finding {
	if have >= max(want, 1) {
		return nil
	}
	f := unknownFinding(finding.RosterTooFew, subjectRoster,
		fmt.Sprintf("at_least asks for %s, and the round found %d", prose.Count(want, "current publisher"), have),
		"Upgrade or start more publishers, or complete the inventory. Addresses that may be one publisher count once.")
	if want <= 1 {
		// That nobody is current goes without saying when the others are at fault.
		if finding.Judge(soFar.Findings) != finding.Passed {
			return nil
		}
		f.Message = "no publisher answers as current"
		return []finding.Finding{f}
	}
	// It fails only if what is unknown could not make up the number.
	possible := have
	for _, p := range soFar.Publishers {
		if p.State == Unknown {
			possible++
		}
	}
	sourceInDoubt := slices.ContainsFunc(listings, func(l listing) bool { return l.err != nil || len(l.members) == 0 })
	if possible < want && !sourceInDoubt {
		f.Level = finding.Fail
	}
	return []finding.Finding{f}
}

// distinct is the number of processes that the processes are sure to be.
//   - Answers with no instance ID count once for each name, however many IPs it
//     has, and are not added to heartbeats, which may be theirs.
//   - Heartbeats count once for each ip:port: one outlives a crash by seconds.
func distinct(processes []*process) int {
	var identified, probed int
	names, endpoints := map[hostlist.Addr]bool{}, map[*endpoint]bool{}
	// Probed processes come first.
	for _, p := range processes {
		var sameName, sameEndpoint bool
		for _, at := range p.endpoints {
			sameEndpoint = sameEndpoint || (endpoints[at] && at.addr.Port != 0)
			endpoints[at] = true
		}
		if p.anonymous {
			for _, name := range p.endpoints[0].names {
				sameName = sameName || names[name.Key()]
			}
			for _, name := range p.endpoints[0].names {
				names[name.Key()] = true
			}
		}
		if p.probed && !sameName {
			probed++
		}
		if len(p.instances) > 0 && (p.probed || !sameEndpoint) {
			identified++
		}
	}
	return max(identified, probed)
}
