package shards

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
)

const (
	// ConnectionsCost is what work at full speed takes from a node besides its replies, with a margin.
	ConnectionsCost = 2 << 20
	// histogramCost is the latency histogram that Redis 7 and later allocate for a command when it first runs.
	histogramCost = 26 << 10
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

// Cramped reports whether the node is so near its maxmemory that it should get one connection only.
func (n Node) Cramped() bool { return n.Spare() < ConnectionsCost }

// Evicts reports whether the node may remove keys when it reaches its maxmemory.
func (n Node) Evicts() bool { return n.info["maxmemory_policy"] != "noeviction" }

// FirstUseCost is the memory that the node will allocate for those of the commands that it has never run.
func (n Node) FirstUseCost(commands ...string) int64 {
	if strings.HasPrefix(n.info["redis_version"], "6.") {
		return 0
	}
	var cost int64
	for _, command := range commands {
		if n.info.calls(command) == "" {
			cost += histogramCost
		}
	}
	return cost
}

// NoRoom is the error for work that needs more bytes than the node has spare. work completes "too little memory to ...".
func (n Node) NoRoom(work string, need int64) error {
	kib := func(bytes int64) string { return prose.Number(int(max(bytes, 0)>>10)) + " KiB" }
	return &trouble{
		finding.RedisOutOfMemory,
		fmt.Sprintf("has too little memory to %s: that needs %s under maxmemory, and %s is spare", work, kib(need), kib(n.Spare())),
		"Free 2 MiB or raise maxmemory by that much, and run this again. A cache fills new room, so there raise it " +
			"just before the run, by 2 MiB more than the cache grows meanwhile.",
	}
}

// NewEvictions takes the node's present evicted_keys, and returns its growth since
// the last call, or since the pool first read the node.
func (n Node) NewEvictions(evictedKeys int64) int64 {
	n.link.reading.Lock()
	defer n.link.reading.Unlock()
	growth := evictedKeys - n.link.evictedKeys
	n.link.evictedKeys = evictedKeys
	return max(growth, 0)
}
