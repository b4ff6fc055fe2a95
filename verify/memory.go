package verify

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"example.com/routegate/internal/hostlist"
	"example.com/routegate/internal/route"
)

// Memory is what one round leaves for the next. All of it lapses QuietTime after the last sign
// of life, so that a command that runs for long comes to agree with a fresh one.
type Memory struct {
	// notCurrent has the addresses that answered, and not as a current publisher. One that
	// drains leaves its listing and loses its last record before it stops.
	notCurrent map[hostlist.Addr]remembered
	// writes stay evidence even if their records go. A replacement's route
	// overwrites an old publisher's record just before that one deletes it.
	writes map[route.Owner]route.Writes
	// current says when each instance last reported as current.
	current map[string]time.Time
	// otherClients says when each connected host that is no publisher was last asked.
	otherClients map[netip.Addr]time.Time
}

type remembered struct {
	names  []hostlist.Addr
	origin origin
	heard  time.Time
}

// HasAddresses reports whether it names any address to ask.
func (m Memory) HasAddresses() bool { return len(m.notCurrent) > 0 }

// withOwners adds the remembered writes to those that Redis shows now.
func (m Memory) withOwners(owners map[route.Owner]route.Holdings) map[route.Owner]route.Holdings {
	all := make(map[route.Owner]route.Holdings, len(owners))
	maps.Copy(all, owners)
	for o, writes := range m.writes {
		held := all[o]
		held.Merge(writes)
		all[o] = held
	}
	return all
}

func (j *judging) memory(now time.Time) Memory {
	m := Memory{
		notCurrent: map[hostlist.Addr]remembered{}, writes: map[route.Owner]route.Writes{},
		current: map[string]time.Time{}, otherClients: map[netip.Addr]time.Time{},
	}
	for addr, known := range j.Earlier.notCurrent {
		if now.Sub(known.heard) < QuietTime {
			m.notCurrent[addr] = known
		}
	}
	for id, heard := range j.Earlier.current {
		if now.Sub(heard) < QuietTime {
			m.current[id] = heard
		}
	}
	for _, at := range j.addresses {
		notCurrent := slices.ContainsFunc(j.answering[at], func(i *instance) bool { return j.states[i] != Current })
		switch {
		case notCurrent:
			m.notCurrent[at.addr] = remembered{at.names, at.origin, now}
		case j.answers(at), at.refuses() && j.addressFacts(at).quiet:
			delete(m.notCurrent, at.addr)
		}
	}
	for _, i := range j.instances {
		if j.states[i] == Current && i.id != "" {
			m.current[i.id] = now
		}
		for _, o := range i.owners {
			writes := j.Owners[o].Writes
			mayStillRun := j.states[i] != Current && j.recent(writes.LastWrite)
			wroteLegacy := i.live() && !writes.LastLegacyWrite.IsZero() && j.isAuthor(i, o)
			if mayStillRun || wroteLegacy {
				m.writes[o] = writes
			}
		}
	}
	if !j.searchesClients || !j.wave.whole() || j.cutShort {
		return m
	}
	publishers := map[netip.Addr]bool{}
	for _, p := range j.roster.Publishers {
		for _, ip := range p.IPs {
			publishers[ip] = publishers[ip] || p.State != Replaced
		}
	}
	for _, client := range j.Clients {
		switch {
		case publishers[client.IP.Unmap()]:
		case j.asks(client):
			m.otherClients[client.IP] = j.began
		default:
			m.otherClients[client.IP] = j.Earlier.otherClients[client.IP]
		}
	}
	return m
}
