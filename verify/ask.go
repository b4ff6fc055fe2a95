package verify

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"example.com/routegate/internal/hostlist"
	"example.com/routegate/verify/probe"
)

// parallelProbes leaves a process with 1,024 files room for everything else.
const parallelProbes = 512

// confirmationsForOrphans miss a load balancer that picks one of two backends at random once in a million rounds.
const confirmationsForOrphans = 20

// asker sends one round's probes, and stores the replies in the endpoints.
type asker struct {
	prober        *probe.Prober
	ownerNetworks []netip.Prefix
	wave          wave
	progress      func(done, total int)
	// confirmations is how many more times an owner's address is asked if it answers as another.
	confirmations int

	done     int
	tooLarge bool
}

func (a *asker) askAll(ctx context.Context, book *addressBook, sightings []sighting) {
	if a.prober == nil {
		return
	}
	a.ask(ctx, slices.DeleteFunc(book.all(), func(at *endpoint) bool { return at.ask != askAlways }))
	a.askIPv6Localhost(ctx, book)
	a.ask(ctx, whereMissing(book, sightings, func(_ sighting, at *endpoint) bool { return len(at.replies) == 0 }))

	// An owner is about to count as gone on the word of its address. Further
	// connections show up a load balancer.
	taken := whereMissing(book, sightings, func(s sighting, at *endpoint) bool {
		answersAsAnother := len(at.replies) > 0 && at.replies[0].Answer.Instance != ""
		return s.instance != "" && answersAsAnother
	})
	for batch := range slices.Chunk(slices.Repeat(taken, a.confirmations), parallelProbes) {
		a.ask(ctx, batch)
	}
}

// whereMissing picks from the endpoints of the instances that have not turned up so far.
func whereMissing(book *addressBook, sightings []sighting, pick func(sighting, *endpoint) bool) []*endpoint {
	found := map[string]bool{}
	for _, at := range book.byAddr {
		for _, reply := range at.replies {
			found[reply.Answer.Instance] = true
		}
	}
	for _, s := range sightings {
		if s.beating() {
			found[s.instance] = true
		}
	}
	delete(found, "")

	picked := map[*endpoint]bool{}
	for _, s := range sightings {
		for _, at := range s.where.endpoints {
			if s.ask == askIfMissing && !found[s.instance] && pick(s, at) {
				picked[at] = true
			}
		}
	}
	return slices.Collect(maps.Keys(picked))
}

// ask probes those of the endpoints that can and may be dialled, under each of their names.
func (a *asker) ask(ctx context.Context, endpoints []*endpoint) {
	var asked []*endpoint
	var targets []probe.Target
	for _, at := range endpoints {
		allowed := permit(at.origin, at.ip, a.ownerNetworks)
		if allowed == noDial || !at.dialable() || !a.wave.has(at) {
			continue
		}
		for _, name := range at.names {
			asked = append(asked, at)
			targets = append(targets, probe.Target{
				Host: name.Host, Addr: netip.AddrPortFrom(at.ip, uint16(at.addr.Port)),
				NoToken: allowed == dialWithoutToken, MayBeOther: at.certainty == ifPublisher,
			})
		}
	}
	a.tooLarge = a.tooLarge || len(targets) > maxEndpoints
	if a.tooLarge {
		return
	}
	for i, reply := range a.probe(ctx, targets) {
		asked[i].replies = append(asked[i].replies, reply)
	}
}

// probe starts no more probes once ctx ends.
func (a *asker) probe(ctx context.Context, targets []probe.Target) []probe.Reply {
	replies := slices.Repeat([]probe.Reply{probe.Abandoned()}, len(targets))
	total := a.done + len(targets)
	var counting sync.Mutex
	var group errgroup.Group
	group.SetLimit(parallelProbes)
	for i := 0; i < len(targets) && ctx.Err() == nil; i++ {
		group.Go(func() error {
			replies[i] = a.prober.Ask(ctx, targets[i])
			counting.Lock()
			defer counting.Unlock()
			a.done++
			if a.progress != nil {
				a.progress(a.done, total)
			}
			return nil
		})
	}
	_ = group.Wait() // each reply holds its own failure
	return replies
}

// askIPv6Localhost asks the other half of a listed "localhost". Both halves are
// this machine, so that one joins the roster only if it has something new to say.
func (a *asker) askIPv6Localhost(ctx context.Context, book *addressBook) {
	for _, at := range book.byHost["127.0.0.1"] {
		name, addr := hostlist.Addr{Host: "localhost", Port: at.addr.Port}, hostlist.Addr{Host: "::1", Port: at.addr.Port}
		listedAsLocalhost := at.listed && slices.ContainsFunc(at.names, func(n hostlist.Addr) bool { return n.Key() == name })
		listedItself := book.byAddr[addr] != nil && book.byAddr[addr].listed
		if !listedAsLocalhost || listedItself {
			continue
		}
		twin := endpoint{
			addr: addr, ip: netip.IPv6Loopback(), names: []hostlist.Addr{name},
			listed: true, origin: operator, certainty: always, sources: at.sources,
		}
		a.ask(ctx, []*endpoint{&twin})
		alive := len(twin.replies) > 0 && twin.replies[0].Outcome >= probe.Garbled
		if alive && !slices.Contains(at.replies, twin.replies[0]) {
			*book.at(addr.Host, addr.Port) = twin
		}
	}
}
