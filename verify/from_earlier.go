package verify

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"example.com/routegate/internal/hostlist"
	"example.com/routegate/verify/probe"
)

const sourceEarlier = "an earlier round"

// quietTime is how long a publisher must be silent, or write nothing, to count as gone.
// A stalled process is silent too, but a machine that was deleted never refuses a connection.
const quietTime = time.Minute

// memory is what one round leaves for the next.
type memory struct {
	publishers map[hostlist.Addr]remembered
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
	connected := map[string]bool{}
	for _, client := range clients {
		connected[addrOf(client.IP).Host] = s.searchesClients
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
		found = append(found, seen)
	}
	return found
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
