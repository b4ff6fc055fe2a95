package shards

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// Scope says which nodes a piece of work needs.
type Scope int

// The scopes.
const (
	Primaries Scope = iota
	AllNodes
)

// Topology is the deployment at one moment.
type Topology struct {
	// Nodes holds the primaries, then the replicas, each by address. Nodes that cannot be used are included.
	Nodes []Node
	// Faults explains each such node, and whatever else makes the list doubtful.
	Faults Faults
}

// Discover reads every node in scope, in parallel. On open connections it costs each node one round trip.
func (p *Pool) Discover(ctx context.Context, scope Scope) Topology {
	t := p.discover(ctx, scope)
	p.noteDiscovered(t.Nodes)
	p.forgetDeparted(time.Now())
	return t
}

func (p *Pool) discover(ctx context.Context, scope Scope) Topology {
	seed := p.seed(ctx)
	t := Topology{Nodes: []Node{seed}}
	switch {
	case seed.Err != nil:
		return Topology{Faults: Faults{seed.Fault(seed.Err)}}
	case seed.Clustered():
		t.Nodes = p.discoverCluster(ctx, seed, scope)
		if err := checkCoverage(t.Nodes); err != nil {
			t.Faults = append(t.Faults, seed.Fault(err))
		}
	case scope == AllNodes:
		t.Nodes = p.descend(ctx, seed)
	}
	if scope == Primaries {
		t.Nodes = slices.DeleteFunc(t.Nodes, Node.isDeadWithoutSlots)
	}
	slices.SortFunc(t.Nodes, func(a, b Node) int { return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.Addr, b.Addr)) })
	for i := range t.Nodes {
		n := &t.Nodes[i]
		n.requireRunID()
		if n.Err != nil && n.Role == Replica {
			n.explainMissingReplica(t.Nodes[0])
		}
		if n.Err != nil {
			t.Faults = append(t.Faults, n.Fault(n.Err))
		}
	}
	return t
}

// isDeadWithoutSlots is true of a cluster's primary that died and was replaced. It stays listed.
func (n Node) isDeadWithoutSlots() bool { return n.Err != nil && n.table == nil && !n.Serves() }

// Locate returns the primary that owns a key, and asks no other shard. Unlike
// Discover, it accepts a server that has no run ID. reached is false when not
// even the operator's own address was of use.
func (p *Pool) Locate(ctx context.Context, key string) (n Node, reached bool) {
	n = p.seed(ctx)
	if n.Err != nil {
		return n, false
	}
	if n.Clustered() {
		n = p.ownerOf(ctx, n, Slot(key))
	}
	if n.Err == nil {
		p.noteLocated(n)
	}
	return n, true
}

func (p *Pool) ownerOf(ctx context.Context, seed Node, slot int) Node {
	for _, m := range seed.table {
		if m.role == Primary && m.owns(slot) {
			return p.readPeer(ctx, seed, m)
		}
	}
	seed.Err = unsettled(fmt.Sprint("knows of no primary for slot ", slot))
	return seed
}

// Serving returns the primaries that hold part of the keyspace.
func (t Topology) Serving() []Node {
	return slices.DeleteFunc(slices.Clone(t.Nodes), func(n Node) bool { return !n.Serves() })
}
