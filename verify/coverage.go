package verify

import (
	"slices"
	"strings"

	"example.com/routegate/internal/hostlist"
	"example.com/routegate/plans"
)

// apiPrefix holds records that name an orchestrator, and that E2B's API service writes and deletes.
const apiPrefix = "sandbox:catalog:"

// gaps says why the roster may lack a publisher. remarks say what else was not seen.
func (j *judging) gaps() (gaps, remarks []problem) {
	// What the other sources list says nothing of the publishers that this one was meant to find.
	for _, l := range j.listings {
		switch name := j.mask.name(l.source); {
		case l.err != nil:
			gaps = append(gaps, problem{sourceFailed, name, j.mask.clean(l.err.Error(), maxMessage)})
		case len(l.members) == 0:
			gaps = append(gaps, problem{kind: sourceEmpty, subject: name})
		}
	}

	hidden := j.searchesClients && j.ClientsSeen && j.hosts.behindNAT()
	if hidden {
		remarks = append(remarks, problem{kind: behindNAT, subject: sourceConnections})
	}
	if j.plan.FindByConnection && j.dials() && j.hostPort == 0 {
		remarks = append(remarks, problem{kind: noPortToSearch, subject: sourceConnections})
	}
	if field := j.plan.Probe.InstanceField; field != "" && slices.ContainsFunc(j.addresses, (*address).answered) && !slices.ContainsFunc(j.addresses, (*address).namedInstance) {
		remarks = append(remarks, problem{kind: noInstanceField, subject: field})
	}
	clientsSearched := j.searchesClients && j.ClientsSeen && !hidden
	if j.plan.Inventory == nil && !clientsSearched && j.wave.whole() {
		gaps = append(gaps, problem{kind: noInventory})
	}

	takesAPIRecords := strings.HasPrefix(j.prefix, apiPrefix) || strings.HasPrefix(apiPrefix, j.prefix)
	if takesAPIRecords && (j.plan.Probe.Type == plans.ProbeGRPC || j.WithLists) {
		gaps = append(gaps, problem{kind: wrongPrefix})
	}

	switch {
	case j.cutShort:
		gaps = append(gaps, problem{kind: cutShort})
	case !j.wave.whole():
		gaps = append(gaps, j.unmatchedFilters()...)
	case len(j.roster.Publishers) == 0:
		gaps = append(gaps, problem{kind: nobody})
	}
	return gaps, remarks
}

func (j *judging) unmatchedFilters() []problem {
	matched := map[filter]bool{}
	for _, at := range j.addresses {
		if len(j.answering[at])+len(j.absent[at]) > 0 || judgeAddress(j.addressFacts(at)) != instancesDecide {
			for _, f := range j.wave.naming(at) {
				matched[f] = true
			}
		}
	}
	var unmatched []problem
	for _, f := range j.wave.filters {
		if !matched[f] {
			unmatched = append(unmatched, problem{kind: noMatch, subject: j.mask.name(f.text)})
		}
	}
	return unmatched
}

// count holds the current publishers to the plan's at_least. Its zero value is enough.
type count struct {
	current, wanted int
	// mayReach is set if what is unknown could make up the number.
	mayReach bool
}

func (c count) enough() bool { return c.current >= c.wanted }

func (j *judging) countCurrent() count {
	if j.cutShort || !j.wave.whole() || len(j.roster.Publishers) == 0 {
		return count{}
	}
	current := slices.DeleteFunc(slices.Clone(j.instances), func(i *instance) bool { return j.states[i] != Current && !j.awaitsDeploy(i) })
	c := count{current: distinct(current), wanted: max(j.plan.AtLeast, 1)}
	possible := c.current
	for _, p := range j.roster.Publishers {
		if p.State == Unknown || p.State == Silent {
			possible++
		}
	}
	sourceInDoubt := slices.ContainsFunc(j.listings, func(l listing) bool { return l.err != nil || len(l.members) == 0 })
	c.mayReach = possible >= c.wanted || sourceInDoubt
	return c
}

// distinct is the number of processes that the instances are sure to be.
//   - Answers with no instance ID count once for each name, however many IPs it
//     has, and are not added to heartbeats, which may be theirs.
//   - Heartbeats count once for each ip:port: one outlives a crash by seconds.
func distinct(instances []*instance) int {
	var identified, probed int
	names, addresses := map[hostlist.Addr]bool{}, map[*address]bool{}
	// Probed instances come first.
	for _, i := range instances {
		var sameName, sameAddress bool
		for _, at := range i.addresses {
			sameAddress = sameAddress || (addresses[at] && at.addr.Port != 0)
			addresses[at] = true
		}
		if i.anonymous {
			for _, name := range i.addresses[0].names {
				sameName = sameName || names[name.Key()]
			}
			for _, name := range i.addresses[0].names {
				names[name.Key()] = true
			}
		}
		if i.probed && !sameName {
			probed++
		}
		if i.id != "" && (i.probed || !sameAddress) {
			identified++
		}
	}
	return max(identified, probed)
}
