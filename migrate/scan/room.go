package scan

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"example.com/routegate/internal/prose"
	"example.com/routegate/migrate/shards"
)

const (
	// leastBudget is the reply buffer that Redis gives every connection anyway.
	leastBudget = 16 << 10
	// largestString is the most memory that Redis needs to send one value, of at most 512 MiB.
	largestString = 640 << 20
	// Data that averages more than this for a key, beyond smallData, probably holds large values.
	usualKeyCost = 4 << 10
	smallData    = 16 << 20
	// roomLife is how long a reading of Redis's memory is relied on.
	roomLife = time.Second
)

// room is a node's memory, in bytes. A reply counts towards maxmemory until it is sent,
// so reading too much at once makes Redis evict keys or refuse writes.
type room struct {
	// limited says that the node has a maxmemory, and hidden that it does not tell.
	limited, hidden bool
	// spare is what is left of maxmemory, or else of the machine's memory.
	spare int64
	// data is what all keys and values take. No set of replies for distinct keys can need more.
	data int64
	keys int64
}

// roomOf reads the fields of INFO.
func roomOf(info func(field string) string, keys int) room {
	number := func(field string) int64 {
		n, _ := strconv.ParseInt(info(field), 10, 64) // 0 if it is left out
		return n
	}
	r := room{limited: number("maxmemory") > 0, hidden: info("maxmemory") == "", keys: int64(keys)}
	used := number("used_memory")
	r.data = max(used-number("used_memory_overhead"), 0)
	r.spare = number("total_system_memory") - used
	if r.limited {
		r.spare = number("maxmemory") - used + number("mem_not_counted_for_evict")
	}
	return r
}

// ample reports whether the node has room for a copy of all its data, so that any MGET is safe.
func (r room) ample() bool { return r.spare >= r.data+shards.ConnectionsCost }

// tight reports whether replies have to be kept within budget.
func (r room) tight() bool { return r.limited && !r.ample() }

// prefersRanges reports whether GETRANGE, whose reply is bounded, is worth its extra cost over MGET.
func (r room) prefersRanges() bool {
	largeValues := r.data > smallData+r.keys*usualKeyCost
	return r.hidden || !r.ample() || largeValues
}

// budget is how many bytes of replies one connection may ask a tight node for at once.
// All of a scan's connections together stay within half of what is spare.
func (r room) budget() int64 { return max(r.spare/2/(fetchers+1), leastBudget) }

// blindKeys is how many values of unknown size one connection may ask a tight node for at once.
func (r room) blindKeys() int { return int(max(r.spare, 0) / fetchers / largestString) }

func (r room) spareText() string {
	return prose.Number(int(max(r.spare, 0)>>10)) + " KiB to spare"
}

// gauge follows the room of one node. It is safe for concurrent use.
type gauge struct {
	node shards.Node

	mu   sync.Mutex
	last room
	// readAt is zero if last is of unknown age.
	readAt time.Time
	// rangesDenied is the node's refusal of GETRANGE or STRLEN, if it has given one.
	rangesDenied error
}

func newGauge(node shards.Node, readAt time.Time) *gauge {
	return &gauge{node: node, last: roomOf(node.Info, node.Keys()), readAt: readAt}
}

// room returns a recent reading. While one caller renews it, the others go on with the last.
func (g *gauge) room(ctx context.Context) (room, error) {
	g.mu.Lock()
	last, due := g.last, time.Since(g.readAt) > roomLife
	if due {
		g.readAt = time.Now()
	}
	g.mu.Unlock()
	if !due || last.hidden {
		return last, nil
	}
	info, err := infoSection(ctx, g.node, "memory")
	if err != nil {
		return room{}, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.last = roomOf(info, g.node.Keys())
	return g.last, nil
}

func (g *gauge) denyRanges(refusal error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.rangesDenied = refusal
}

// method says how to read values in a given room. It fails if no safe way is allowed.
func (g *gauge) method(r room) (command, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case r.prefersRanges() && g.rangesDenied == nil:
		return getRange, nil
	case r.tight() && r.blindKeys() == 0:
		return 0, fmt.Errorf("%w; with %s, a safe read needs +getrange and +strlen", g.rangesDenied, r.spareText())
	default:
		return mget, nil
	}
}

// infoSection reads one section of INFO, and returns a way to look up its fields.
func infoSection(ctx context.Context, node shards.Node, section string) (func(field string) string, error) {
	sections, err := node.Client.InfoMap(ctx, section).Result()
	return func(field string) string {
		for _, fields := range sections {
			if value, ok := fields[field]; ok {
				return value
			}
		}
		return ""
	}, err
}
