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
	plans.Waiver
	expired bool
	// named is set when it names some entry, and alive when that one showed a sign of life.
	named, alive, used bool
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
		w := &waiver{Waiver: planned, expired: now.After(planned.Until)}
		ws.all = append(ws.all, w)
		id := strings.ToLower(w.Publisher)
		ws.byID[id] = append(ws.byID[id], w)
		if addr, err := hostlist.ParseAddr(w.Publisher); err == nil {
			ws.byAddr[addr] = append(ws.byAddr[addr], w)
		}
	}
	return ws
}

// inForce notes that the candidates name an entry, and returns the first that has not expired.
func inForce(e *entry, candidates []*waiver) []*waiver {
	var found []*waiver
	for _, w := range candidates {
		w.named = true
		w.alive = w.alive || e.live || e.gap != nil && e.gap.code == finding.PublisherUnreadable
		if found == nil && !w.expired {
			found = []*waiver{w}
		}
	}
	return found
}

// forIDs returns a waiver for each ID that has one.
func (ws waivers) forIDs(e *entry, ids []string) []*waiver {
	var found []*waiver
	for _, id := range ids {
		found = append(found, inForce(e, ws.byID[strings.ToLower(id)])...)
	}
	return found
}

func (ws waivers) forAddress(e *entry) []*waiver {
	var candidates []*waiver
	for _, at := range e.sites {
		for _, addr := range at.spellings() {
			candidates = slices.Concat(candidates, ws.byAddr[addr], ws.byAddr[hostlist.Addr{Host: addr.Host}])
		}
	}
	if len(e.sites) == 0 && e.addr != "" {
		candidates = ws.byID[strings.ToLower(e.addr)]
	}
	return inForce(e, candidates)
}

// covering returns waivers that together name all that an entry stands for, if there are such.
func (ws waivers) covering(e *entry) []*waiver {
	address, instances, workloads := ws.forAddress(e), ws.forIDs(e, e.instances), ws.forIDs(e, e.workloads)
	// An instance that is gone says nothing of a listed address that nobody dialled.
	undialled := e.gap != nil && e.gap.code == finding.PublisherNoHeartbeat && e.member
	switch {
	case e.surplus > len(workloads):
		return nil
	case e.surplus > 0:
		return workloads
	case address != nil:
		return address
	case len(instances) > 0 && len(instances) == len(e.instances) && !undialled:
		return instances
	case len(workloads) == len(e.workloads):
		return workloads
	}
	return nil
}

// outcome lists the waivers used, and warns of the others. Within a wave it
// says nothing of those that name nobody there.
func (ws waivers) outcome(whole bool) (used []plans.Waiver, findings []finding.Finding) {
	for _, w := range ws.all {
		f := finding.Finding{Level: finding.Warn, Code: finding.WaiverUnused, Subject: w.Publisher, Hint: "Remove it from the plan."}
		switch {
		case w.used:
			used = append(used, w.Waiver)
			continue
		case !whole && !w.named:
			continue
		case w.expired:
			f.Code, f.Group, f.Note = finding.WaiverExpired, "waivers have expired", w.Until.UTC().Format(time.RFC3339)
			f.Message = fmt.Sprintf("the waiver for %s expired at %s", w.Publisher, f.Note)
			f.Hint = "Remove it from the plan, or extend it if the publisher is still gone."
		case w.alive:
			f.Message = fmt.Sprintf("the waiver for %s does not apply: the publisher answers", w.Publisher)
			f.Group = "waivers name publishers that answer"
		default:
			f.Message, f.Group = fmt.Sprintf("the waiver for %s excuses no publisher", w.Publisher), "waivers excuse no publisher"
			f.Hint = "Check it against the publisher's address in this report, or remove it from the plan."
		}
		findings = append(findings, f)
	}
	return used, findings
}
