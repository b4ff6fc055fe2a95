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
func (n Node) Replicated(ctx context.Context, conn *redis.Conn) bool {
	want := len(replicasOf(n))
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
