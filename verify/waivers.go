package verify

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/hostlist"
	"example.com/routegate/plans"
)

// waiver is one of the plan's, and what became of it in this round.
type waiver struct {
	planned plans.Waiver
	expired bool
	// named is set when it names some process, and alive when that one showed a sign of life.
	named, alive, used bool
	// active is set when only recent activity in Redis keeps it from applying.
	active bool
	// untried is set when it names a process whose address was not dialled.
	untried bool
}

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
		id := strings.ToLower(w.planned.Publisher)
		ws.byID[id] = append(ws.byID[id], w)
		if addr, err := hostlist.ParseAddr(w.planned.Publisher); err == nil {
			ws.byAddr[addr.Key()] = append(ws.byAddr[addr.Key()], w)
		}
	}
	return ws
}

// inForce notes that the candidates name a process, and returns the first that has not expired.
func inForce(p *process, candidates []*waiver) []*waiver {
	unreadable := p.unknown != nil && p.unknown.code == finding.PublisherUnreadable
	var found []*waiver
	for _, w := range candidates {
		w.named = true
		w.alive = w.alive || p.live || unreadable
		if found == nil && !w.expired {
			found = []*waiver{w}
		}
	}
	return found
}

// forIDs returns a waiver for each ID that has one.
func (ws waivers) forIDs(p *process, ids []string) []*waiver {
	var found []*waiver
	for _, id := range ids {
		found = append(found, inForce(p, ws.byID[strings.ToLower(id)])...)
	}
	return found
}

func (ws waivers) forAddress(p *process) []*waiver {
	var candidates []*waiver
	for _, at := range p.endpoints {
		for _, addr := range at.spellings() {
			candidates = slices.Concat(candidates, ws.byAddr[addr.Key()], ws.byAddr[hostlist.Addr{Host: addr.Key().Host}])
		}
	}
	if len(p.endpoints) == 0 && p.addr != "" {
		candidates = ws.byID[strings.ToLower(p.addr)]
	}
	return inForce(p, candidates)
}

// covering returns waivers that together name all that a process stands for, if there are such.
func (ws waivers) covering(p *process) []*waiver {
	address, instances, workloads := ws.forAddress(p), ws.forIDs(p, p.instances), ws.forIDs(p, p.workloads)
	// That an instance is gone says nothing of what runs at its address now.
	instancesSuffice := !p.wholeAddress && len(instances) > 0 && len(instances) == len(p.instances)
	switch {
	case p.surplus > len(workloads):
		return nil
	case p.surplus > 0:
		return workloads
	case address != nil:
		return address
	case instancesSuffice:
		return instances
	case len(workloads) == len(p.workloads):
		return workloads
	}
	return nil
}

// outcome lists the waivers used, and warns of the others. Within a wave it
// says nothing of those that name nobody there.
func (ws waivers) outcome(whole bool) (used []plans.Waiver, findings []finding.Finding) {
	for _, w := range ws.all {
		f := finding.Finding{Level: finding.Warn, Code: finding.WaiverUnused, Subject: w.planned.Publisher, Hint: "Remove it from the plan."}
		switch {
		case w.used:
			used = append(used, w.planned)
			continue
		case w.active, !whole && !w.named:
			continue
		case w.expired:
			f.Code, f.Group, f.Note = finding.WaiverExpired, "waivers have expired", w.planned.Until.UTC().Format(time.RFC3339)
			f.Message = fmt.Sprintf("the waiver for %s expired at %s", w.planned.Publisher, f.Note)
			f.Hint = "Remove it from the plan, or extend it if the publisher is still gone."
		case w.alive:
			f.Message = fmt.Sprintf("the waiver for %s does not apply: the publisher answers", w.planned.Publisher)
			f.Group = "waivers name publishers that answer"
		case w.untried:
			f.Message = fmt.Sprintf("the waiver for %s does not apply: the publisher's address was not dialled", w.planned.Publisher)
			f.Group = "waivers name publishers that were not dialled"
			f.Hint = "Name its address in the waiver, or add its network to owner_networks."
		default:
			f.Message, f.Group = fmt.Sprintf("the waiver for %s excuses no publisher", w.planned.Publisher), "waivers excuse no publisher"
			f.Hint = "Check it against the publisher's address in this report, or remove it from the plan."
		}
		findings = append(findings, f)
	}
	return used, findings
}
