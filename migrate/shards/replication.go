package shards

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/finding"
)

// maxChain bounds how many replicas of replicas are followed up to a primary.
const maxChain = 8

// climb goes from a replica to its primary, which remembers the way. A replica
// is never scanned: in its first sync it answers SCAN with nothing, successfully.
func (p *Pool) climb(ctx context.Context, n Node) Node {
	for range maxChain {
		if n.Err != nil || n.reportedRole() == Primary {
			return n
		}
		above := p.node(endpoint{addr: joinAddr(n.info["master_host"], n.info["master_port"])}, Primary)
		above.read(ctx)
		if above.Err == nil {
			above.Err = checkLink(above, n)
		}
		above.remembered = append([]string{n.Addr}, n.remembered...)
		n = above
	}
	n.checkRole()
	return n
}

// checkLink confirms that two addresses really lead to a node and its replica.
func checkLink(upstream, replica Node) error {
	if replica.info["run_id"] == upstream.info["run_id"] || replica.info["master_replid"] != upstream.info["master_replid"] {
		return &trouble{finding.RedisUnsettled, fmt.Sprintf("is out of step: %s does not replicate %s", replica.Addr, upstream.Addr),
			"Wait for a first sync to end, or check the plan's redis.address_map."}
	}
	return nil
}

// replicaRows returns INFO's row for each replica that is connected to a node.
func (n Node) replicaRows() []string {
	var rows []string
	for i := 0; n.info["slave"+strconv.Itoa(i)] != ""; i++ {
		// Port 0 is a client that only copies the data, such as a backup.
		if row := n.info["slave"+strconv.Itoa(i)]; subfield(row, "port") != "0" {
			rows = append(rows, row)
		}
	}
	return rows
}

func replicasOf(n Node) []string {
	var addrs []string
	for _, row := range n.replicaRows() {
		addrs = append(addrs, joinAddr(subfield(row, "ip"), subfield(row, "port")))
	}
	return addrs
}

// descend returns a primary with all its replicas, chained and remembered ones included.
func (p *Pool) descend(ctx context.Context, primary Node) []Node {
	nodes := []Node{primary}
	tried, running := map[string]bool{}, map[string]bool{}
	connected := len(primary.replicaRows())
	for next := append(replicasOf(primary), primary.remembered...); len(next) > 0; {
		var level []Node
		for _, addr := range next {
			if !tried[addr] {
				tried[addr] = true
				level = append(level, p.node(endpoint{addr: addr}, Replica))
			}
		}
		Each(level, func(i int) { level[i].read(ctx) })
		next = nil
		for _, n := range level {
			if n.checkRole(); n.Err == nil {
				n.Err = checkLink(primary, n)
			}
			if n.Err == nil {
				if running[n.info["run_id"]] {
					continue // one replica under two addresses
				}
				running[n.info["run_id"]] = true
				next, connected = append(next, replicasOf(n)...), connected+len(n.replicaRows())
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

// askSentinel returns the primary that the Sentinel names, or on failure the Sentinel itself.
func (p *Pool) askSentinel(ctx context.Context) Node {
	sentinel := p.node(endpoint{addr: p.conn.Addr, sentinel: true}, Primary)
	greet, cancel := context.WithTimeout(ctx, greetTimeout)
	defer cancel()
	master := redis.NewMapStringStringCmd(greet, "SENTINEL", "MASTER", p.conn.SentinelMaster)
	replicas := redis.NewMapStringStringSliceCmd(greet, "SENTINEL", "REPLICAS", p.conn.SentinelMaster)
	err := sentinel.Client.Process(greet, master)
	if err == nil {
		err = sentinel.Client.Process(greet, replicas)
	}
	flags := strings.Split(master.Val()["flags"], ",")
	switch {
	case redis.HasErrorPrefix(err, "No such master"):
		err = mismatch(fmt.Sprintf("watches no master named %q", p.conn.SentinelMaster), "Check the plan's redis.sentinel.master.")
	case redis.HasErrorPrefix(err, "unknown command"):
		err = mismatch("is not a Sentinel", "Point the Redis address at a Sentinel, or remove redis.sentinel from the plan.")
	case err == nil && slices.Contains(flags, "failover_in_progress"):
		err = unsettled("is failing over")
	case err == nil && master.Val()["ip"] == "":
		err = errors.New("SENTINEL MASTER names no address")
	}
	if err != nil {
		sentinel.Err = err
		return sentinel
	}

	primary := p.node(endpoint{addr: joinAddr(master.Val()["ip"], master.Val()["port"])}, Primary)
	primary.read(ctx)
	primary.checkRole()
	for _, replica := range replicas.Val() {
		primary.remembered = append(primary.remembered, joinAddr(replica["ip"], replica["port"]))
	}
	return primary
}
