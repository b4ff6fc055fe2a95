package verify

import (
	"slices"
	"strings"
	"time"

	"example.com/routegate/internal/hostlist"
	"example.com/routegate/plans"
)

// waiver is one of the plan's, and what became of it in this round.
type waiver struct {
	planned plans.Waiver
	expired bool
	outcome waiverOutcome
}

// waiverOutcome is what a waiver came to. A later constant overrides an earlier one.
type waiverOutcome int

const (
	namesNobody waiverOutcome = iota
	excusesNobody
	namesUndialled
	namesAnswering
	// namesActive: only recent activity keeps it from applying, and the publisher's own finding says so.
	namesActive
	used
)

// waivers finds a waiver by what it names. Its text may be an ID or an address.
type waivers struct {
	all    []*waiver
	byID   map[string][]*waiver
	byAddr map[hostlist.Addr][]*waiver
}

func newWaivers(list []plans.Waiver, now time.Time) waivers {
	ws := waivers{byID: map[string][]*waiver{}, byAddr: map[hostlist.Addr][]*waiver{}}
	for _, planned := range list {
		w := &waiver{planned: planned, expired: now.After(planned.Until)}
		ws.all = append(ws.all, w)
		if w.expired {
			continue
		}
		id := strings.ToLower(planned.Publisher)
		ws.byID[id] = append(ws.byID[id], w)
		if addr, err := hostlist.ParseAddr(planned.Publisher); err == nil {
			ws.byAddr[addr.Key()] = append(ws.byAddr[addr.Key()], w)
		}
	}
	return ws
}

// forAddress returns the waivers that stand for all that has not answered at an address: one for the address,
// or one for each workload that is missing. Where something answers, only the latter do.
func (ws waivers) forAddress(at *address, answers int) []*waiver {
	if whole := ws.naming(at); answers == 0 && len(whole) > 0 {
		return whole
	}
	var found []*waiver
	waived := 0
	for _, workload := range at.workloads {
		named := ws.byID[strings.ToLower(workload)]
		found, waived = append(found, named...), waived+min(len(named), 1)
	}
	if waived < len(at.workloads)-answers {
		return nil
	}
	return found
}

// forInstance returns the waivers that name an instance, or every address at which it may be.
func (ws waivers) forInstance(i *instance) []*waiver {
	var byAddress []*waiver
	for _, at := range i.addresses {
		named := ws.forAddress(at, 0)
		if len(named) == 0 {
			byAddress = nil
			break
		}
		byAddress = append(byAddress, named...)
	}
	if len(i.addresses) == 0 {
		byAddress = ws.byID[strings.ToLower(i.addrInRedis)]
	}
	return slices.Concat(ws.byID[strings.ToLower(i.id)], byAddress)
}

func (ws waivers) naming(at *address) []*waiver {
	var found []*waiver
	for _, addr := range at.spellings() {
		found = slices.Concat(found, ws.byAddr[addr.Key()], ws.byAddr[hostlist.Addr{Host: addr.Key().Host}])
	}
	return found
}

func note(waivers []*waiver, outcome waiverOutcome) {
	for _, w := range waivers {
		w.outcome = max(w.outcome, outcome)
	}
}

// sorted parts the waivers that were used from those worth a warning. A wave says nothing of those that name nobody in it.
func (ws waivers) sorted(wholeFleet bool) (applied []plans.Waiver, unused []waiver) {
	for _, w := range ws.all {
		switch {
		case w.outcome == used:
			applied = append(applied, w.planned)
		case w.outcome == namesActive, w.outcome == namesNobody && !wholeFleet && !w.expired:
		default:
			unused = append(unused, *w)
		}
	}
	return applied, unused
}
