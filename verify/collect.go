package verify

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"example.com/routegate/internal/hostlist"
	"example.com/routegate/verify/inventory"
)

// maxAddresses bounds the addresses of one round, from all sources together.
const maxAddresses = hostlist.MaxAddrs

// survey is everything that one round saw.
type survey struct {
	Evidence
	began     time.Time
	listings  []listing
	sightings []sighting
	// addresses are those of the wave, in order.
	addresses []*address
	lookups   lookups
	wave      wave
	// hostPort is where a host that was sighted without a port is asked, or 0.
	hostPort int
	// searchesClients is set if connected hosts are asked.
	searchesClients bool
	// tooLarge and cutShort say why the survey stopped early.
	tooLarge, cutShort bool
}

// collect does all of a round's I/O.
func (v *Verifier) collect(ctx context.Context, e Evidence) survey {
	plan := v.rules.plan
	s := survey{Evidence: e, began: time.Now()}
	s.listings = list(ctx, v.sources, v.rules.mask)
	s.hostPort = cmp.Or(plan.Probe.Port, onlyPort(s.listings))
	s.searchesClients = plan.FindByConnection && v.rules.dials() && s.hostPort != 0
	s.sightings = sightings(v.rules, s)

	names := namesIn(s.sightings, v.only)
	if len(names) > maxAddresses {
		return survey{tooLarge: true}
	}
	s.lookups = v.resolve(ctx, names)
	s.wave = newWave(v.only, s.lookups.hostsOf)
	book := newAddressBook(s.lookups, plan.Probe.Port, s.hostPort)
	for i := range s.sightings {
		s.sightings[i].where = book.enter(s.sightings[i])
	}
	if book.listed > maxAddresses {
		return survey{tooLarge: true}
	}

	asker := v.asker(s.wave)
	asker.askAll(ctx, book, s.sightings, e.WithLists)
	if asker.tooLarge {
		return survey{tooLarge: true}
	}
	s.addresses = slices.DeleteFunc(book.all(), func(at *address) bool { return !s.wave.has(at) })
	s.cutShort = ctx.Err() != nil
	return s
}

// askAgain asks every address that has answered on enough new connections to meet a second process there.
func (v *Verifier) askAgain(ctx context.Context, s *survey) {
	answering := slices.DeleteFunc(slices.Clone(s.addresses), func(at *address) bool { return !at.answered() })
	v.asker(s.wave).repeat(ctx, answering, thoroughAsks)
	s.cutShort = ctx.Err() != nil
}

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
