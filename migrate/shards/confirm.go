package shards

import (
	"context"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

// confirmTimeout allows for replicas that report their offset once a second.
const confirmTimeout = 2500 * time.Millisecond

// Replicated waits until a primary's replicas hold all that it has accepted so
// far, and reports whether they do. conn is the connection that wrote last.
// The error is set if one of them has taken over, which undoes the write.
func (n Node) Replicated(ctx context.Context, conn *redis.Conn) (bool, error) {
	connected, known := len(n.info.replicaRows()), n.knownReplicas()
	if caughtUp(ctx, conn, connected) && connected >= len(known) {
		return true, nil
	}
	var replicas []Node
	for _, e := range known {
		replicas = append(replicas, n.pool.node(e, Replica))
	}
	Each(replicas, func(i int) { replicas[i].read(ctx) })
	for _, replica := range replicas {
		// One address may lead to both the primary and its replica.
		isOther := replica.info.process() != n.info.process()
		if replica.Err == nil && replica.info.isPrimary() && isOther {
			return false, unsettled("is being replaced by " + replica.Addr + ", so what was just written will be lost")
		}
	}
	return false, nil
}

// knownReplicas lists the replicas that the cluster, a Sentinel or the operator's address names, connected or not.
func (n Node) knownReplicas() []endpoint {
	var known []endpoint
	for _, addr := range n.remembered {
		known = append(known, endpoint{addr: addr})
	}
	for _, m := range n.table {
		if m.primary == n.member.id && hostOf(m.endpoint.addr) != "" {
			known = append(known, n.pool.endpointOf(m))
		}
	}
	return known
}

// caughtUp waits until want replicas have reached the primary's present offset.
func caughtUp(ctx context.Context, conn *redis.Conn, want int) bool {
	if want == 0 {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	text, err := conn.Info(ctx, "replication").Result()
	if err != nil {
		return false
	}
	target, _ := strconv.ParseInt(parseInfo(text)["master_repl_offset"], 10, 64)
	// WAIT only hurries the replicas' reports. The offsets decide, because WAIT
	// may be denied and speaks only for the connection that wrote.
	_ = conn.Wait(ctx, want, time.Second)
	for {
		text, err := conn.Info(ctx, "replication").Result()
		if err != nil {
			return false
		}
		if replicasAt(parseInfo(text), target) >= want {
			return true
		}
		Pause(ctx, 50*time.Millisecond)
	}
}

func replicasAt(fields info, target int64) int {
	count := 0
	for _, row := range fields.replicaRows() {
		offset, _ := strconv.ParseInt(subfield(row, "offset"), 10, 64)
		if offset >= target {
			count++
		}
	}
	return count
}
