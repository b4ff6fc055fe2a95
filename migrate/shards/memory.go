package shards

import (
	"context"
	"fmt"
	"math"
	"strconv"

	"example.com/routegate/internal/prose"
)

const (
	// Margin is the least memory that a node which could evict must have left under maxmemory. Redis counts a
	// connection's buffers, and about 26 KiB for each command that it runs for the first time.
	Margin = 1 << 20
	// ConnectionsCost is what work at full speed takes from a node besides its replies, with room to spare.
	ConnectionsCost = 2 << 20
)

func (i info) number(field string) int64 {
	n, _ := strconv.ParseInt(i[field], 10, 64) // 0 if it is left out
	return n
}

// Spare is how many bytes the node had left under maxmemory. It is the largest
// int64 if the node has no limit, hides it, or is a replica, which ignores it.
func (n Node) Spare() int64 {
	limit := n.info.number("maxmemory")
	if limit == 0 || !n.info.isPrimary() {
		return math.MaxInt64
	}
	return limit - n.info.number("used_memory") + n.info.number("mem_not_counted_for_evict")
}

// Cramped reports whether the node is so near its maxmemory that it should get one request at a time.
func (n Node) Cramped() bool { return n.Spare() < ConnectionsCost }

// Room is the one guard for a nearly full Redis. It fails if work that takes need bytes could make the node evict
// keys, or refuse another client's writes. Each reading of a node applies it with a need of 0, so
// only work whose size has no bound calls it again.
func (n Node) Room(need int64) error {
	evicts := n.info["maxmemory_policy"] != "noeviction"
	if evicts {
		need += Margin
	}
	if need == 0 || n.Spare() >= need {
		return nil
	}
	kib := func(bytes int64) string { return prose.Number(int(max(bytes, 0)>>10)) + " KiB" }
	// The figures change all the time, so they are in the hint: watch reports a fault again whenever its wording does.
	what := "has too little memory to spare under maxmemory"
	if evicts && n.info.number("evicted_keys") > 0 {
		what += "; it has evicted keys, as any new connection can make it do"
	}
	return &trouble{OutOfMemory, what, fmt.Sprintf("It has %s, and routegate needs %s. Free 2 MiB or raise maxmemory by that much, and run this again. "+
		"A cache fills new room, so there raise it just before the run, by 2 MiB more than the cache grows meanwhile.", kib(n.Spare()), kib(need))}
}

// RoomNow is Room by a fresh reading of the node's memory.
func (n Node) RoomNow(ctx context.Context, need int64) error {
	text, err := n.Client.Info(ctx, "memory").Result()
	if err != nil {
		return err
	}
	fresh := parseInfo(text)
	fresh["role"], fresh["evicted_keys"] = n.info["role"], n.info["evicted_keys"]
	n.info = fresh
	return n.Room(need)
}

// Insist makes the pool use nodes however full they are, for work that must not wait.
func (p *Pool) Insist(on bool) { p.insists.Store(on) }

// Evictions counts evicted keys by node, whatever made the node evict them.
type Evictions map[string]int64

// NewEvictions returns what the readings of the nodes have shown since the last call.
func (p *Pool) NewEvictions() Evictions {
	p.mu.Lock()
	defer p.mu.Unlock()
	evictions := p.evictions
	p.evictions = Evictions{}
	return evictions
}

// noteEvictions compares a reading with the link's one before. The caller holds link.reading.
func (n Node) noteEvictions() {
	total := n.info.number("evicted_keys")
	if n.link.wasRead && total > n.link.evictedKeys {
		n.pool.mu.Lock()
		defer n.pool.mu.Unlock()
		n.pool.evictions[n.Addr] += total - n.link.evictedKeys
	}
	n.link.evictedKeys, n.link.wasRead = total, true
}
