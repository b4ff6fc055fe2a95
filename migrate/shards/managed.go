package shards

import (
	"slices"
)

// ReplicasHidden reports whether a service keeps the node's replicas out of sight,
// so that a list of nodes is not the whole deployment.
func (n Node) ReplicasHidden() bool {
	rows := n.info.followerRows()
	placeholder := slices.ContainsFunc(rows, func(row string) bool { return subfield(row, "ip") == "0.0.0.0" && subfield(row, "port") == "0" })
	count := n.info["connected_slaves"]
	countedButNotListed := count != "" && count != "0" && len(rows) == 0 && !n.Clustered()
	return placeholder || countedButNotListed
}

// ReplicasHidden reports whether any node's replicas are hidden.
func (t Topology) ReplicasHidden() bool { return slices.ContainsFunc(t.Nodes, Node.ReplicasHidden) }

// requireRunID sets Err for a node whose restart or replacement could not be noticed.
func (n *Node) requireRunID() {
	if n.Err == nil && n.info["run_id"] == "" {
		n.Err = mismatch("leaves run_id out of INFO, so a restart or failover would go unseen",
			"Connect to Redis itself, not to a proxy. On a server that has no run_id, only status, explain and rollback work.")
	}
}

// serverlessReadPort is where ElastiCache Serverless lists a replica of its one virtual node.
const serverlessReadPort = "6380"

// explainMissingReplica fits the hint for a replica that cannot be used to the way it came to be listed.
func (n *Node) explainMissingReplica(primary Node) {
	connected := slices.Contains(primary.info.replicaAddrs(), n.Addr)
	listedBySentinel := n.pool.conn.SentinelMaster != "" && slices.Contains(primary.remembered, n.Addr)
	onReadPort := portOf(n.Addr) == serverlessReadPort && comparableHost(hostOf(n.Addr)) == comparableHost(hostOf(primary.Addr))
	switch {
	case listedBySentinel && !connected:
		n.hint = "Sentinel lists it, but it is not connected to the primary. If it has been replaced, run `SENTINEL RESET " +
			n.pool.conn.SentinelMaster + "` on each Sentinel, 30 seconds apart. Otherwise bring it back, or set redis.replicas to optional."
	case onReadPort:
		n.readEndpoint = n.info.process() == primary.info.process()
		n.hint = "On ElastiCache Serverless, port 6380 is a read endpoint and not a node: set redis.replicas to optional. " +
			"Elsewhere, bring the replica back or map its address in redis.address_map."
	case connected && n.info == nil:
		n.hint = "It is connected to the primary, so its address may be an internal one, as on ElastiCache with cluster mode off. " +
			"Map it to the replica's own endpoint in the plan's redis.address_map, or set redis.replicas to optional."
	}
}
