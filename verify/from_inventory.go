package verify

import (
	"context"
	"sync"

	"example.com/routegate/verify/inventory"
)

// listing is what one inventory source returned.
type listing struct {
	source  string
	members []inventory.Member
	err     error
}

// list calls every source, even when ctx has ended, so that each has its error.
func list(ctx context.Context, sources []inventory.Source, secrets mask) []listing {
	listings := make([]listing, len(sources))
	var running sync.WaitGroup
	for i, source := range sources {
		running.Go(func() {
			members, err := source.List(ctx, secrets)
			listings[i] = listing{source.Name, members, err}
		})
	}
	running.Wait()
	return listings
}

func fromInventory(listings []listing) []sighting {
	var found []sighting
	for _, l := range listings {
		for _, member := range l.members {
			found = append(found, sighting{
				source: l.source, addr: member.Addr, workload: member.Workload,
				listed: true, origin: operator, ask: askAlways, certainty: always,
			})
		}
	}
	return found
}

// onlyPort is the one port that the inventory uses, or 0.
func onlyPort(listings []listing) int {
	port := 0
	for _, l := range listings {
		for _, member := range l.members {
			switch {
			case port == 0:
				port = member.Addr.Port
			case member.Addr.Port != 0 && member.Addr.Port != port:
				return 0
			}
		}
	}
	return port
}
