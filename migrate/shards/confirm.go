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
	connected := len(n.replicaRows())
	if n.caughtUp(ctx, conn, connected) && connected >= len(n.remembered) {
		return true, nil
	}
	var replicas []Node
	for _, addr := range n.remembered {
		replicas = append(replicas, n.pool.node(endpoint{addr: addr}, Replica))
	}
	Each(replicas, func(i int) { replicas[i].read(ctx) })
	for _, replica := range replicas {
		if replica.Err == nil && replica.reportedRole() == Primary {
			return false, unsettled("is being replaced by " + replica.Addr + ", so what was just written will be lost")
		}
	}
	return false, nil
}

func (n Node) caughtUp(ctx context.Context, conn *redis.Conn, want int) bool {
	if want == 0 {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	if n.readInfo(ctx) != nil {
		return false
	}
	target, _ := strconv.ParseInt(n.info["master_repl_offset"], 10, 64)
	// WAIT only hurries the replicas' reports. The offsets decide, because WAIT
	// may be denied and speaks only for the connection that wrote.
	_ = conn.Wait(ctx, want, time.Second)
	for n.readInfo(ctx) == nil {
		confirmed := 0
		for _, row := range n.replicaRows() {
			if offset, _ := strconv.ParseInt(subfield(row, "offset"), 10, 64); offset >= target {
				confirmed++
			}
		}
		if confirmed >= want {
			return true
		}
		Pause(ctx, 50*time.Millisecond)
	}
	return false
}
