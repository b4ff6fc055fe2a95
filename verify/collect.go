package verify

import (
	"cmp"
	"context"
	"slices"
	"time"

	"example.com/routegate/internal/hostlist"
)

// maxEndpoints bounds the addresses of one round, from all sources together.
const maxEndpoints = hostlist.MaxAddrs

// survey is everything that one round saw.
type survey struct {
	began     time.Time
	listings  []listing
	sightings []sighting
	// endpoints are those of the wave, in order.
	endpoints []*endpoint
	lookups   lookups
	wave      wave
	// hostPort is where a host that was sighted without a port is asked, or 0.
	hostPort int
	// searchesClients is set if connected hosts are asked, and clientsSeen if Redis listed them all.
	searchesClients, clientsSeen bool

	// unowned are the records that name no owner.
	unowned              []Owner
	openSince, scannedAt time.Time
	earlier              memory
	// tooLarge and cutShort say why the survey stopped early.
	tooLarge, cutShort bool
}

// collect does all of a round's I/O.
func (v *Verifier) collect(ctx context.Context, e Evidence) survey {
	plan := v.rules.plan
	s := survey{
		began: time.Now(), openSince: e.OpenSince, scannedAt: e.ScannedAt, earlier: e.Earlier.memory,
		clientsSeen: e.ClientsSeen, unowned: slices.DeleteFunc(slices.Clone(e.Owners), Owner.named),
	}
	s.listings = list(ctx, v.sources, v.rules.mask)
	s.hostPort = cmp.Or(plan.Probe.Port, onlyPort(s.listings))
	s.searchesClients = plan.FindByConnection && v.rules.dials() && s.hostPort != 0
	s.sightings = sightings(v.rules, s, e)

	names := namesIn(s.sightings, v.only)
	if len(names) > maxEndpoints {
		return survey{tooLarge: true}
	}
	s.lookups = v.resolve(ctx, names)
	s.wave = newWave(v.only, s.lookups.hostsOf)
	book := newAddressBook(s.lookups, plan.Probe.Port, s.hostPort)
	for i := range s.sightings {
		s.sightings[i].where = book.enter(s.sightings[i])
	}
	if book.listed > maxEndpoints {
		return survey{tooLarge: true}
	}

	asker := asker{prober: v.prober, ownerNetworks: plan.OwnerNetworks, wave: s.wave, progress: v.progress, confirmations: 1}
	if v.rules.forOrphans {
		asker.confirmations = confirmationsForOrphans
	}
	asker.askAll(ctx, book, s.sightings)
	if asker.tooLarge {
		return survey{tooLarge: true}
	}
	s.endpoints = slices.DeleteFunc(book.all(), func(at *endpoint) bool { return !s.wave.has(at) })
	s.cutShort = ctx.Err() != nil
	return s
}
