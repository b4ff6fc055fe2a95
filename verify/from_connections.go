package verify

import (
	"net/netip"
	"time"
)

const sourceConnections = "connections"

// When a host that was no publisher is asked again.
const (
	// askAgainAfter is the longest time between two askings, and askAgainFrom the shortest.
	askAgainAfter = time.Minute
	askAgainFrom  = 5 * time.Second
	// startupTime is how long after connecting to Redis a publisher may open its port.
	startupTime = 30 * time.Second
)

func fromConnections(s survey, clients []Client, askEvery bool) []sighting {
	var found []sighting
	for _, client := range clients {
		seen := sighting{
			source: sourceConnections, addr: addrOf(client.IP), wholeHost: true,
			certainty: ifPublisher, lastCommand: s.began.Add(-client.Idle), client: &client,
		}
		if s.searchesClients {
			seen.origin = peerOfRedis
			if askEvery || worthAsking(client, s.earlier.otherClients[client.IP], s.began) {
				seen.ask = askAlways
			}
		}
		found = append(found, seen)
	}
	return found
}

// worthAsking is given when a host was last asked and was no publisher, or zero.
func worthAsking(client Client, asked, now time.Time) bool {
	since := now.Sub(asked)
	mayHaveStarted := client.NewestAge < since+startupTime
	return since >= askAgainAfter || (mayHaveStarted && since >= askAgainFrom)
}

// otherClients gives the connected hosts that are no publishers, and when each was last asked.
func otherClients(s survey, processes []*process) map[netip.Addr]time.Time {
	publishers := byIP(processes)
	others := map[netip.Addr]time.Time{}
	for _, seen := range s.sightings {
		if seen.client == nil || len(publishers[seen.client.IP.Unmap()]) > 0 {
			continue
		}
		others[seen.client.IP] = s.earlier.otherClients[seen.client.IP]
		if seen.ask == askAlways {
			others[seen.client.IP] = s.began
		}
	}
	return others
}
