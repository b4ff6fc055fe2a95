package shards

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/routegate/internal/finding"
)

func (n *Node) readCluster(ctx context.Context) error {
	pipe := n.Client.Pipeline()
	listing, state := pipe.ClusterNodes(ctx), pipe.ClusterInfo(ctx)
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	table, err := parseMembers(listing.Val(), n.Addr)
	if err != nil {
		return err
	}
	own := slices.IndexFunc(table, func(m member) bool { return m.myself })
	if own < 0 {
		return errors.New("CLUSTER NODES does not list the node itself")
	}
	n.table, n.member = table, &table[own]
	for _, m := range table {
		if m.primary == n.member.id && hostOf(m.endpoint.addr) != "" {
			n.remembered = append(n.remembered, m.endpoint.addr)
		}
	}
	n.info["cluster_ok"] = fmt.Sprint(strings.Contains(state.Val(), "cluster_state:ok"))
	return nil
}

// peer returns the unread node for a row of the seed's table.
func (p *Pool) peer(m member) Node {
	n := p.node(m.endpoint, m.role)
	n.member = &m
	if hostOf(n.Addr) == "" { // dialling it would mean localhost
		n.Addr = m.id
		n.Err = mismatch("is listed in the cluster without an address", "If it is gone for good, run CLUSTER FORGET on every node.")
	}
	return n
}

// readPeer reads a node, and checks that it is the one that was listed.
func (n *Node) readPeer(ctx context.Context) {
	if n.Err != nil {
		return
	}
	listed := n.member
	n.read(ctx)
	if n.Err == nil && (n.table == nil || n.member.id != listed.id) {
		n.Err = mismatch("answers as another node than the cluster lists there", "Check the plan's redis.address_map and any port forwards.")
	}
	n.checkRole()
	if n.Err != nil {
		n.member = listed
	}
}

func (p *Pool) discoverCluster(ctx context.Context, seed Node, scope Scope) []Node {
	var nodes []Node
	for _, m := range seed.table {
		if m.role == Primary || scope == AllNodes {
			nodes = append(nodes, p.peer(m))
		}
	}
	Each(nodes, func(i int) { nodes[i].readPeer(ctx) })

	listed := map[string]Role{}
	for _, m := range seed.table {
		listed[m.id] = m.role
	}
	for i := range nodes {
		if n := &nodes[i]; n.Err == nil && n.Role == Primary {
			n.Err = n.checkView(listed)
		}
	}
	return nodes
}

// checkView finds what makes a primary's data unfit to be counted now.
func (n Node) checkView(listed map[string]Role) error {
	if n.info["cluster_ok"] != "true" {
		return errors.New("CLUSTERDOWN the cluster is down") // SCAN would succeed all the same
	}
	if n.member.moving {
		return &trouble{finding.RedisUnsettled, "is moving a slot",
			"Run this again once the resharding has ended; `redis-cli --cluster fix` ends one that is stuck."}
	}
	for _, m := range n.table {
		// The seed's list may be stale: a node that it lacks would be skipped.
		if role, ok := listed[m.id]; !ok || role == Replica && len(m.slots) > 0 {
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
			for slot := r[0]; slot <= r[1]; slot++ {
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
