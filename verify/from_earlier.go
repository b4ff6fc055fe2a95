package verify

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/hostlist"
	"example.com/routegate/verify/probe"
)

const sourceEarlier = "an earlier round"

// quietTime is how long a publisher must be silent, or write nothing, to count as gone.
// A stalled process is silent too, but a machine that was deleted never refuses a connection.
const quietTime = time.Minute

// closedPortTime is how long a publisher that was not current is waited for after its port has closed,
// if its host goes on sending commands. They may be another service's, so the wait has to end.
const closedPortTime = time.Hour

// memory is what one round leaves for the next.
type memory struct {
	publishers map[hostlist.Addr]remembered
	// owners stay evidence even if their records go. A replacement's route overwrites
	// an old publisher's record just before that one deletes it.
	owners []Owner
	// otherClients says when each connected host that is no publisher was last asked.
	otherClients map[netip.Addr]time.Time
}

// remembered is an address that gave a sign of life. A draining publisher leaves
// its listing and loses its last record before it stops, so it must not be forgotten.
type remembered struct {
	names      []hostlist.Addr
	origin     origin
	wasCurrent bool
	// silentSince is the first of the rounds in a row that it has not answered.
	silentSince time.Time
}

func fromEarlierRound(s survey, clients []Client) []sighting {
	connected, active := map[string]bool{}, map[string]bool{}
	for _, client := range clients {
		connected[addrOf(client.IP).Host] = s.searchesClients
		active[addrOf(client.IP).Host] = client.Idle < quietTime
	}
	var found []sighting
	for _, addr := range slices.SortedFunc(maps.Keys(s.earlier.publishers), compareAddrs) {
		known := s.earlier.publishers[addr]
		if known.wasCurrent && !connected[addr.Host] {
			continue
		}
		seen := sighting{source: sourceEarlier, addr: addr, names: known.names, origin: known.origin, ask: askAlways, certainty: ifAlive}
		if known.wasCurrent {
			seen.source = sourceConnections
		}
		heardLately := known.silentSince.IsZero() || s.began.Sub(known.silentSince) < quietTime
		if heardLately || connected[addr.Host] {
			seen.certainty = unlessRefused
		}
		closedLately := known.silentSince.IsZero() || s.began.Sub(known.silentSince) < closedPortTime
		if !known.wasCurrent && closedLately && active[addr.Host] {
			seen.certainty = always
		}
		found = append(found, seen)
	}
	return found
}

// withEarlierOwners adds what the round before knew of the owners. Those that have no records any more come last.
func withEarlierOwners(owners, earlier []Owner) []Owner {
	if len(earlier) == 0 {
		return owners
	}
	type name struct{ id, ip string }
	position := make(map[name]int, len(owners))
	for i, o := range owners {
		position[name{o.ID, o.IP}] = i
	}
	owners = slices.Clone(owners)
	for _, o := range earlier {
		if i, present := position[name{o.ID, o.IP}]; present {
			owners[i].Merge(o.Writes)
		} else {
			owners = append(owners, Owner{ID: o.ID, IP: o.IP, Writes: o.Writes})
		}
	}
	return owners
}

// ownersToKeep returns those of a process's owners that the next round must not forget.
func (c circumstances) ownersToKeep(p *process, state State) []Owner {
	notDialled := p.unknown != nil && p.unknown.code == finding.PublisherNotDialled
	connected := slices.ContainsFunc(p.ips(), func(ip netip.Addr) bool { return c.hosts[ip].client != nil })
	var keep []Owner
	for _, records := range p.records {
		o := records.owner
		mayStillRun := state != Current && (c.writes.recent(o.LastWrite) || (notDialled && connected))
		wroteLegacy := p.live && !o.LastLegacyWrite.IsZero() && c.writes.isAuthor(p, o)
		if mayStillRun || wroteLegacy {
			keep = append(keep, o)
		}
	}
	return keep
}

// remember keeps the addresses of a process that gave a sign of life, now or earlier.
func (m memory) remember(p *process, state State, earlier memory, now time.Time) {
	for _, at := range p.endpoints {
		next := remembered{names: at.names, origin: at.origin, wasCurrent: state == Current}
		failure, _ := at.failure()
		alive := p.probed || failure.Outcome == probe.Garbled
		if !alive {
			before, known := earlier.publishers[at.addr]
			if !known || state == Current || p.successor != nil {
				continue
			}
			next.silentSince = before.silentSince
			if next.silentSince.IsZero() {
				next.silentSince = now
			}
		}
		// Of two processes at one address, the one that is not current decides.
		if _, taken := m.publishers[at.addr]; !taken || !next.wasCurrent {
			m.publishers[at.addr] = next
		}
	}
}
