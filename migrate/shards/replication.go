package shards

import (
	"context"
	"fmt"
)

// maxChain bounds how many replicas of replicas are followed up to a primary.
const maxChain = 8

// climb goes from a replica to its primary, which remembers the replicas on the way.
// A replica is never scanned: in its first sync it answers SCAN with nothing, successfully.
func (p *Pool) climb(ctx context.Context, n Node) Node {
	for range maxChain {
		if n.Err != nil || n.info.isPrimary() {
			return n
		}
		above := p.node(endpoint{addr: joinAddr(n.info["master_host"], n.info["master_port"])}, Primary)
		above.read(ctx)
		if above.Err == nil {
			if err := checkReplicates(n, above); err != nil {
				above.reject(err)
			}
		}
		above.remembered = append([]string{n.Addr}, n.remembered...)
		n = above
	}
	n.checkRole()
	return n
}

// checkReplicates confirms that two addresses really lead to a replica and a node that it copies.
func checkReplicates(replica, upstream Node) error {
	sameProcess := replica.info.process() == upstream.info.process()
	sameHistory := replica.info["master_replid"] == upstream.info["master_replid"]
	if sameProcess || !sameHistory {
		return &trouble{Unsettled, fmt.Sprintf("is out of step: %s does not replicate %s", replica.Addr, upstream.Addr),
			"Wait for a first sync to end, or check the plan's redis.address_map. " +
				"If the address is a load balancer over a primary and its replicas, give the primary's own address."}
	}
	return nil
}

// descend returns a primary with all its replicas, chained and remembered ones included.
func (p *Pool) descend(ctx context.Context, primary Node) []Node {
	nodes := []Node{primary}
	tried, found := map[string]bool{}, map[process]bool{}
	connected := len(primary.info.replicaRows())
	next := append(primary.info.replicaAddrs(), primary.remembered...)
	for len(next) > 0 {
		var level []Node
		for _, addr := range next {
			if !tried[addr] {
				tried[addr] = true
				level = append(level, p.node(endpoint{addr: addr}, Replica))
			}
		}
		Each(level, func(i int) { level[i].readAsReplicaOf(ctx, primary) })
		next = nil
		for _, n := range level {
			if n.Err == nil {
				if found[n.info.process()] {
					continue // one replica under two addresses
				}
				found[n.info.process()] = true
				next = append(next, n.info.replicaAddrs()...)
				connected += len(n.info.replicaRows())
			}
			nodes = append(nodes, n)
		}
	}

	// Behind NAT or a wrong address_map, one replica can answer in another's place.
	if connected > len(nodes)-1 {
		nodes = append(nodes, Node{Addr: "replica of " + primary.Addr, Role: Replica, pool: p, Err: mismatch(
			"shares its address with another", "Check the plan's redis.address_map, and each replica's replica-announce-ip and -port.")})
	}
	return nodes
}

func (n *Node) readAsReplicaOf(ctx context.Context, primary Node) {
	n.read(ctx)
	n.checkRole()
	if n.Err != nil {
		return
	}
	if err := checkReplicates(*n, primary); err != nil {
		n.reject(err)
	}
}
