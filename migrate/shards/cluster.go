package shards

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

type clusterQuery struct{ listing, state *redis.StringCmd }

func queueClusterQuery(ctx context.Context, pipe redis.Pipeliner, role Role) *clusterQuery {
	query := &clusterQuery{listing: pipe.ClusterNodes(ctx), state: redis.NewStringCmd(ctx)}
	if role == Primary {
		query.state = pipe.ClusterInfo(ctx)
	}
	return query
}

func (n *Node) takeCluster(query *clusterQuery) error {
	if err := cmp.Or(query.listing.Err(), query.state.Err()); err != nil {
		return err
	}
	table, err := parseMembers(query.listing.Val(), n.Addr)
	if err != nil {
		return err
	}
	own := slices.IndexFunc(table, func(m member) bool { return m.myself })
	if own < 0 {
		return errors.New("CLUSTER NODES does not list the node itself")
	}
	n.table, n.member = table, &table[own]
	n.clusterOK = strings.Contains(query.state.Val(), "cluster_state:ok")
	return nil
}

// readPeer reads the node in a row of the seed's table, and checks that it is the one that was listed.
func (p *Pool) readPeer(ctx context.Context, seed Node, listed member) Node {
	n := p.node(p.endpointOf(listed), listed.role)
	n.member = &listed
	switch {
	case hostOf(n.Addr) == "": // dialling it would mean localhost
		n.Addr = listed.id
		n.Err = mismatch("is listed in the cluster without an address", "If it is gone for good, run CLUSTER FORGET on every node.")
	case listed.myself && n.link == seed.link:
		n = seed
		n.Role = listed.role
	default:
		n.read(ctx)
	}
	isListedNode := n.table != nil && n.member.id == listed.id
	if n.Err == nil && !isListedNode {
		n.reject(mismatch("answers as another node than the cluster lists there", "Check the plan's redis.address_map and any port forwards."))
	}
	n.checkRole()
	if n.Err != nil {
		n.member = &listed
	}
	return n
}

func (p *Pool) discoverCluster(ctx context.Context, seed Node, scope Scope) []Node {
	roles := map[string]Role{}
	var wanted []member
	for _, m := range seed.table {
		roles[m.id] = m.role
		if m.role == Primary || scope == AllNodes {
			wanted = append(wanted, m)
		}
	}
	nodes := make([]Node, len(wanted))
	Each(nodes, func(i int) {
		n := p.readPeer(ctx, seed, wanted[i])
		if n.Err == nil && n.Role == Primary {
			n.Err = n.checkView(roles)
		}
		nodes[i] = n
	})
	return nodes
}

// checkView finds what makes a primary's data unfit to be counted now. roles is the seed's view, by node ID.
func (n Node) checkView(roles map[string]Role) error {
	if !n.clusterOK {
		return errors.New("CLUSTERDOWN the cluster is down") // SCAN would succeed all the same
	}
	if n.member.moving {
		return &trouble{Unsettled, "is moving a slot",
			"Run this again once the resharding has ended; `redis-cli --cluster fix` ends one that is stuck."}
	}
	for _, m := range n.table {
		// The seed's list may be stale, and then a primary would be skipped.
		role, knownToSeed := roles[m.id]
		promoted := role == Replica && len(m.slots) > 0
		if !knownToSeed || promoted {
			return unsettled("disagrees with the first node about " + m.endpoint.addr)
		}
	}
	return nil
}

// checkCoverage requires that, by their own accounts, the primaries hold every slot once.
func checkCoverage(nodes []Node) error {
	var holders [slotCount]int
	for _, n := range nodes {
		for _, r := range n.member.slots {
			for slot := r.first; slot <= r.last; slot++ {
				holders[slot]++
			}
		}
	}
	for slot, count := range holders {
		if count != 1 {
			return unsettled(fmt.Sprintf("leads to a cluster in which %d primaries hold slot %d", count, slot))
		}
	}
	return nil
}
