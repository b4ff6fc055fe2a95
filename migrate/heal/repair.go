package heal

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/routegate/migrate/shards"
)

// putBack writes the entries that are still gone.
func (h *Healer) putBack(ctx context.Context, entries []*entry) {
	h.mu.Lock()
	stillGone := slices.DeleteFunc(entries, func(e *entry) bool { return e.goneAt.IsZero() })
	byNode, goneAt := h.byNode(stillGone), map[*entry]time.Time{}
	for _, own := range byNode {
		for _, e := range own {
			goneAt[e] = e.goneAt
			// This comes before the write, so that a delete which follows the write at once is news.
			e.goneAt, e.healedAt, e.confirmed = time.Time{}, time.Now(), false
		}
	}
	h.mu.Unlock()

	h.write(ctx, byNode, putBackOn, func(e *entry, written bool, err error, now time.Time) Repair {
		h.records.afterPutBack(e, written, err, goneAt[e], now)
		return Repair{Missed: now.Sub(goneAt[e]), Sender: e.sender()}
	})
}

// takeBack deletes the healer's own writes.
func (h *Healer) takeBack(ctx context.Context, entries []*entry) {
	h.mu.Lock()
	byNode := h.byNode(entries)
	h.mu.Unlock()

	h.write(ctx, byNode, takeBackOn, func(e *entry, deleted bool, err error, now time.Time) Repair {
		h.records.afterTakeBack(e, deleted, err, now)
		return Repair{TakenBack: true}
	})
}

// byNode leaves out an entry that a later record has replaced. One whose node is not followed waits for the next list.
func (h *Healer) byNode(entries []*entry) map[*follower][]*entry {
	byNode := map[*follower][]*entry{}
	for _, e := range entries {
		for _, f := range h.nodes {
			if f.node.Owns(e.key) && h.records.holds(e) {
				byNode[f] = append(byNode[f], e)
				break
			}
		}
	}
	return byNode
}

type (
	// change writes to one node, and says for each entry whether its key was changed.
	change func(ctx context.Context, node shards.Node, entries []*entry) (done []bool, err error)
	// settle notes what came of that for one entry, under Healer.mu. Its repair is reported if the key was changed.
	settle func(e *entry, done bool, err error, now time.Time) Repair
)

// write changes the nodes in parallel.
func (h *Healer) write(ctx context.Context, byNode map[*follower][]*entry, change change, settle settle) {
	var writing sync.WaitGroup
	for f, entries := range byNode {
		writing.Go(func() {
			f.writers <- struct{}{}
			done, err := change(ctx, f.node, entries)
			<-f.writers
			for _, repair := range h.tally(f.node, entries, done, err, settle) {
				h.report(repair)
			}
		})
	}
	writing.Wait()
}

func (h *Healer) tally(node shards.Node, entries []*entry, done []bool, err error, settle settle) (repairs []Repair) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	delete(h.faults, node.Addr)
	if err != nil && !node.Fault(err).Transient() {
		h.faults[node.Addr] = fault{node.Fault(err), now}
	}
	for i, e := range entries {
		repair := settle(e, done[i], err, now)
		if !done[i] {
			continue
		}
		if repair.TakenBack {
			h.takenBack++
		} else {
			h.healed++
		}
		repair.At, repair.SandboxID, repair.Owner = now, strings.TrimPrefix(e.key, h.prefix), e.owner
		repairs = append(repairs, repair)
	}
	return repairs
}
