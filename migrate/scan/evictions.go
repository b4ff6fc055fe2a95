package scan

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
	"example.com/routegate/migrate/shards"
)

// fullMargin is how near to maxmemory a node stays that has just evicted keys.
const fullMargin = 64 << 10

// evictions gathers what the nodes evicted, for whatever reason, over all the tries of a scan.
type evictions struct {
	mu     sync.Mutex
	byAddr map[string]evicted
}

type evicted struct {
	// count is of the keys that went since routegate first read the node, or since its last scan.
	count int64
	// full is set if the node was at its maxmemory and had evicted keys. What routegate's
	// first connection displaced went before any reading, so count lacks it.
	full bool
}

func (e *evictions) read(ctx context.Context, node shards.Node) error {
	if node.Info("evicted_keys") == "" || node.Info("maxmemory") == "0" {
		return nil
	}
	info, err := infoSection(ctx, node, "stats")
	if err != nil {
		return err
	}
	total, _ := strconv.ParseInt(info("evicted_keys"), 10, 64)
	growth := node.NewEvictions(total)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.byAddr[node.Addr] = evicted{count: e.byAddr[node.Addr].count + growth, full: total > 0 && node.Spare() < fullMargin}
	return nil
}

func (e *evictions) findings() []finding.Finding {
	var findings []finding.Finding
	for _, addr := range slices.Sorted(maps.Keys(e.byAddr)) {
		var what string
		switch node := e.byAddr[addr]; {
		case node.count > 0:
			what = "evicted " + prose.Count(int(node.count), "key") + " while routegate was connected"
		case node.full:
			what = "is at its maxmemory and has evicted keys, as any new connection can make it do"
		default:
			continue
		}
		findings = append(findings, finding.Finding{
			Level: finding.Warn, Code: finding.RecordsEvicted, Subject: addr,
			Message: "Redis " + addr + " " + what + ", and routes may be among them",
			Hint:    "Raise its maxmemory or free some memory: a sandbox whose route is evicted gets no traffic.",
		})
	}
	return findings
}
