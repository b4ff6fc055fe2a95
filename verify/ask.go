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

// thoroughAsks miss one of two processes behind an address, picked at random, once in a million rounds.
const thoroughAsks = 20

// askWhen says when a sighting is a reason to probe its address.
type askWhen int

const (
	askNever askWhen = iota
	// askIfMissing is for an instance that has not turned up anywhere else.
	askIfMissing
	askAlways
)

// asker sends one round's probes, and stores the replies in the addresses.
type asker struct {
	prober        *probe.Prober
	ownerNetworks []netip.Prefix
	wave          wave
	progress      func(done, total int)

	done     int
	tooLarge bool
}

func (v *Verifier) asker(w wave) *asker {
	return &asker{prober: v.prober, ownerNetworks: v.rules.plan.OwnerNetworks, wave: w, progress: v.progress}
}

func (a *asker) askAll(ctx context.Context, book *addressBook, sightings []sighting, withLists bool) {
	if a.prober == nil {
		return
	}
	a.ask(ctx, slices.DeleteFunc(book.all(), func(at *address) bool { return at.ask != askAlways }), withLists)
	a.askIPv6Localhost(ctx, book, withLists)
	a.ask(ctx, whereMissing(book, sightings, func(_ sighting, at *address) bool { return len(at.replies) == 0 }), withLists)

	// An owner is about to count as replaced on the word of its address. Further connections show up a load balancer.
	taken := whereMissing(book, sightings, func(s sighting, at *address) bool {
		answersAsAnother := len(at.replies) > 0 && at.replies[0].Answer.Instance != ""
		return s.instance != "" && answersAsAnother
	})
	if withLists {
		a.repeat(ctx, taken, thoroughAsks)
	} else {
		a.repeat(ctx, taken, 1)
	}
}

// repeat asks each address again, on new connections. It goes gently, since one timeout among many asks spoils them all.
func (a *asker) repeat(ctx context.Context, addresses []*address, times int) {
	for batch := range slices.Chunk(slices.Repeat(addresses, times), parallelProbes/4) {
		a.ask(ctx, batch, false)
	}
}

// whereMissing picks from the addresses of the instances that have not turned up so far.
func whereMissing(book *addressBook, sightings []sighting, pick func(sighting, *address) bool) []*address {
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

	picked := map[*address]bool{}
	for _, s := range sightings {
		for _, at := range s.where.addresses {
			if s.ask == askIfMissing && !found[s.instance] && pick(s, at) {
				picked[at] = true
			}
		}
	}
	return slices.Collect(maps.Keys(picked))
}

// ask probes those of the addresses that can and may be dialled, under each of their names.
func (a *asker) ask(ctx context.Context, addresses []*address, withLists bool) {
	var asked []*address
	var targets []probe.Target
	for _, at := range addresses {
		allowed := permit(at.origin, at.ip, a.ownerNetworks)
		if allowed == noDial || !at.dialable() || !a.wave.has(at) {
			continue
		}
		for _, name := range at.names {
			target := probe.Target{
				Host: name.Host, Addr: netip.AddrPortFrom(at.ip, uint16(at.addr.Port)),
				NoToken: allowed == dialWithoutToken, MayBeOther: at.claim != listed,
			}
			at.targets = with(at.targets, target)
			target.WithList = withLists
			asked, targets = append(asked, at), append(targets, target)
		}
	}
	a.tooLarge = a.tooLarge || len(targets) > maxAddresses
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
func (a *asker) askIPv6Localhost(ctx context.Context, book *addressBook, withLists bool) {
	for _, at := range book.byHost["127.0.0.1"] {
		name, addr := hostlist.Addr{Host: "localhost", Port: at.addr.Port}, hostlist.Addr{Host: "::1", Port: at.addr.Port}
		listedAsLocalhost := at.claim == listed && slices.ContainsFunc(at.names, func(n hostlist.Addr) bool { return n.Key() == name })
		listedItself := book.byAddr[addr] != nil && book.byAddr[addr].claim == listed
		if !listedAsLocalhost || listedItself {
			continue
		}
		twin := address{
			addr: addr, ip: netip.IPv6Loopback(), names: []hostlist.Addr{name},
			claim: listed, origin: operator, sources: at.sources,
		}
		a.ask(ctx, []*address{&twin}, withLists)
		alive := len(twin.replies) > 0 && twin.replies[0].Outcome >= probe.Garbled
		saysTheSame := func(r probe.Reply) bool {
			return r.Outcome == twin.replies[0].Outcome && r.Answer == twin.replies[0].Answer
		}
		if alive && !slices.ContainsFunc(at.replies, saysTheSame) {
			*book.at(addr.Host, addr.Port) = twin
		}
	}
}
