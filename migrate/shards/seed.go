package shards

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// seed reads the node that the operator's addresses stand for: in a cluster any
// member, elsewhere the primary. If no address is of use, it reports the first.
// If the addresses disagree about the deployment, the node has an error.
func (p *Pool) seed(ctx context.Context) Node {
	start := int(p.lastSeed.Load())
	failed := make([]Node, len(p.seeds))
	for offset := range p.seeds {
		i := (start + offset) % len(p.seeds)
		n, answered := p.askSeed(ctx, p.seeds[i])
		// Another seed may not have heard of a failover yet, so it is not asked instead.
		if answered || n.diagnose(n.Err).cause == Unsettled {
			p.lastSeed.Store(int64(i))
			p.rememberPeers(n)
			return p.crossCheck(ctx, i, n)
		}
		p.witnesses[i].silent.Store(timedOut(n.Err))
		failed[i] = n
	}
	if n, found := p.readAnyPeer(ctx, failed); found {
		return n
	}
	first := failed[0]
	if len(p.seeds) > 1 {
		t := first.diagnose(first.Err)
		t.what += fmt.Sprintf(" (none of the %d addresses given was of use)", len(p.seeds))
		first.Err = &t
	}
	return first
}

func (p *Pool) rememberPeers(n Node) {
	if p.turnsToPeers && n.Err == nil {
		p.peers.Store(&n.table)
	}
}

// readAnyPeer reads a remembered member of the cluster that is still the same node, and is not among those that have failed.
func (p *Pool) readAnyPeer(ctx context.Context, failed []Node) (_ Node, found bool) {
	for _, m := range *cmp.Or(p.peers.Load(), new([]member)) {
		n := p.node(p.endpointOf(m), m.role)
		if hostOf(n.Addr) == "" || slices.ContainsFunc(failed, func(seed Node) bool { return seed.Addr == n.Addr }) {
			continue
		}
		if n.read(ctx); n.Err == nil && n.Clustered() && n.member.id == m.id {
			p.rememberPeers(n)
			return n, true
		}
	}
	return Node{}, false
}

// askSeed follows one address. If answered is false, the node is the seed itself, with its error.
func (p *Pool) askSeed(ctx context.Context, addr string) (n Node, answered bool) {
	if p.conn.SentinelMaster != "" {
		n = p.askSentinel(ctx, addr)
		return n, !n.endpoint.sentinel
	}
	seed := p.readSeed(ctx, addr)
	if seed.Err != nil {
		return seed, false
	}
	if seed.Clustered() {
		p.dialHostnames.Store(seed.prefersHostnames(ctx))
		return seed, true
	}
	primary := p.climb(ctx, seed)
	if primary.Err != nil {
		// Next time, the address may lead straight to the primary.
		p.drop(seed.link)
	}
	return primary, true
}

// extraSamples is how many further connections look for a second primary behind the operator's address.
// A balancer that picks one of two at random sends all of them to the first one's server once in 32,768 times.
const extraSamples = 15

// readSeed reads the node at an address that the operator gave. An address that
// leads to two standalone primaries is refused, because either may be the wrong one.
func (p *Pool) readSeed(ctx context.Context, addr string) Node {
	n := p.node(endpoint{addr: addr}, Primary)
	n.read(ctx)
	// After a restart the link is a new one, and the address is sampled again.
	if n.Err != nil || n.Clustered() || n.link.sampled.Load() != nil {
		return n
	}

	found := sample(ctx, n, func(ctx context.Context, l *link) process {
		_ = l.client.Info(ctx, "cluster") // any permitted command makes the connection
		reached, _ := l.bound()
		return reached
	})
	if countPrimaries(append(found, n.info.process())) > 1 {
		n.reject(&trouble{Unsettled, "leads to more than one primary", oneProcessHint})
		return n
	}
	n.link.sampled.Store(new(time.Now()))
	return n
}

// sample asks one question on each of several new connections to the address of n, since each may reach another server.
func sample[Answer any](ctx context.Context, n Node, ask func(context.Context, *link) Answer) []Answer {
	var sampling errgroup.Group
	if n.Cramped() {
		sampling.SetLimit(1)
	}
	answers := make([]Answer, extraSamples)
	for i := range answers {
		sampling.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, greetTimeout)
			defer cancel()
			l := n.pool.newLink(n.endpoint)
			defer l.close()
			defer context.AfterFunc(ctx, l.close)()
			answers[i] = ask(ctx, l)
			return nil
		})
	}
	_ = sampling.Wait()
	return answers
}

func countPrimaries(found []process) int {
	var primaries []process
	for _, one := range found {
		if one.role == "master" && !slices.Contains(primaries, one) {
			primaries = append(primaries, one)
		}
	}
	return len(primaries)
}
