package verify

import (
	"net/netip"
	"slices"

	"example.com/routegate/internal/route"
)

// row is what becomes one Publisher: an instance, or an address that does not answer with the instances said to be there.
type row struct {
	instances []*instance
	addresses []*address
	state     State
	problem   problem
}

// gravity orders the states that the parts of one row can have.
var gravity = map[State]int{Replaced: 1, Silent: 2, Waived: 3, Unknown: 4}

// take lets the gravest part speak for the row. Of two alike, the later one does.
func (r *row) take(state State, why problem) {
	if gravity[state] >= gravity[r.state] {
		r.state, r.problem = state, why
	}
}

// publishers judges each address, and gives a line to whatever has a state.
func (j *judging) publishers() []Publisher {
	var rows []*row
	byAddress := map[*address]*row{}
	for _, at := range slices.Concat(j.addresses, j.unplaced()) {
		state := judgeAddress(j.addressFacts(at))
		waivers := j.waivers.forAddress(at, len(j.answering[at]))
		if state != instancesDecide {
			note(waivers, outcomeOf(state, at.unreadable()))
			r := &row{addresses: []*address{at}, state: state, problem: j.addressProblem(at, state, waivers)}
			rows, byAddress[at] = append(rows, r), r
		} else if len(j.absent[at]) > 0 && len(j.answering[at]) == 0 {
			byAddress[at] = &row{addresses: []*address{at}}
		}
	}
	for _, i := range j.instances {
		state, waivers := j.states[i], j.waivers.forInstance(i)
		unreadable := slices.ContainsFunc(i.addresses, (*address).unreadable) || (i.heartbeat != nil && i.heartbeat.Err != nil)
		if (state == Unknown || state == Silent) && !i.live() && !unreadable && !j.tried(i) {
			note(waivers, namesUndialled)
		} else {
			note(waivers, outcomeOf(state, i.live() || unreadable))
		}
		why := j.instanceProblem(i, state, waivers)

		var shared *row
		if !i.live() && len(i.addresses) == 1 && len(j.answering[i.addresses[0]]) == 0 {
			shared = byAddress[i.addresses[0]]
		}
		if shared == nil {
			rows = append(rows, &row{instances: []*instance{i}, addresses: i.addresses, state: state, problem: why})
			continue
		}
		if shared.state == instancesDecide {
			rows = append(rows, shared)
		}
		shared.instances = append(shared.instances, i)
		// What the address itself shows comes first, since no waiver for the instance mends it.
		if shared.state != Unknown || why.kind == stillWrites {
			shared.take(state, why)
		}
	}
	var publishers []Publisher
	for _, r := range rows {
		publishers = append(publishers, j.describe(r))
	}
	return publishers
}

func outcomeOf(state State, answers bool) waiverOutcome {
	switch {
	case state == Waived:
		return used
	case answers:
		return namesAnswering
	case state == Unknown, state == Silent:
		return namesActive
	}
	return excusesNobody
}

// unplaced gives an empty address for each workload that has none yet.
func (j *judging) unplaced() []*address {
	var all []*address
	byWorkload := map[string]*address{}
	for _, seen := range j.sightings {
		if seen.claim != listed || seen.addr.Host != "" || !j.wave.whole() {
			continue
		}
		if byWorkload[seen.workload] == nil {
			byWorkload[seen.workload] = &address{claim: listed, workloads: []string{seen.workload}}
			all = append(all, byWorkload[seen.workload])
		}
		byWorkload[seen.workload].sources = with(byWorkload[seen.workload].sources, seen.source)
	}
	return all
}

func (j *judging) describe(r *row) Publisher {
	p := Publisher{State: r.state, problem: r.problem}
	var ids, sources, workloads, spellings []string
	var addr string
	for _, i := range r.instances {
		worst, _ := i.worstReport(j.requirement)
		if len(i.reports) > 0 {
			p.Version, p.Commit, p.Status = j.mask.name(worst.build.Version), j.mask.name(worst.build.Commit), j.mask.clean(worst.status, maxNote)
		}
		if i.id != "" {
			ids = append(ids, i.id)
		}
		if i.live() {
			for _, said := range i.reports {
				p.builds = append(p.builds, said.build)
			}
		}
		p.Reports, p.Heartbeat, p.severalAddresses = i.live(), p.Heartbeat || i.heartbeat != nil, i.probed && len(i.addresses) > 1
		p.probed, p.awaitsDeploy = i.probed && !i.answer.BuildsOnly, j.awaitsDeploy(i)
		p.LastExpiry = route.Later(p.LastExpiry, i.held.LastExpiry)
		p.legacyAfterOpen = p.legacyAfterOpen || (!p.awaitsDeploy && (i.live() || j.states[i] == Silent) && j.legacyAfterOpen(i))
		p.Records, p.Owners, p.IPs = p.Records+i.held.Records, append(p.Owners, i.owners...), append(p.IPs, i.otherIPs...)
		addr, sources = i.addrInRedis, append(sources, i.sources...)
	}
	for n, at := range r.addresses {
		if n == 0 {
			addr = label(j.lookups, at)
		}
		// An instance that is gone has no part in what the inventory lists at its address now.
		if len(j.answering[at]) == 0 || p.Reports || len(r.instances) == 0 {
			sources, workloads = append(sources, at.sources...), append(workloads, at.workloads...)
		}
		for _, spelling := range at.spellings() {
			if text := spelling.String(); text != addr && spelling.Host != "" {
				spellings = append(spellings, text)
			}
		}
		p.IPs = append(p.IPs, at.ips()...)
	}
	p.Addr, p.Aliases, p.Sources, p.Workloads = j.mask.name(addr), j.mask.names(spellings), j.mask.names(sources), j.mask.names(workloads)
	if ids = j.mask.names(ids); len(ids) == 1 {
		p.Instance = ids[0]
	} else {
		p.Instances = ids
	}
	p.problem.detail = j.mask.clean(p.problem.detail, maxMessage)
	return p
}

// label prefers the name in the inventory, unless other addresses have it too.
func label(l lookups, at *address) string {
	for _, name := range at.names {
		if at.claim == listed && at.ip != netip.IPv6Loopback() && len(l[name.Host].ips) == 1 {
			return name.String()
		}
	}
	if at.addr.Host == "" {
		return ""
	}
	return at.addr.String()
}
