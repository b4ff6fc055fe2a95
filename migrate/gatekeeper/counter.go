package gatekeeper

import (
	"context"
	"time"

	"example.com/routegate/internal/gate"
	"example.com/routegate/migrate/shards"
)

const (
	firstNoteGap = 2 * time.Second
	// lastNoteWithin fits in the time that a process is given after a signal.
	lastNoteWithin = 600 * time.Millisecond
)

// Counter keeps the history's count of a prune or a restore up to date, so that one which is
// killed has left a trace. It writes at doubling intervals: each write uses up a place in the history.
type Counter struct {
	pool   *shards.Pool
	change Change
	kind   Kind

	noted int
	due   time.Time
	gap   time.Duration
}

// NewCounter takes KindPrune or KindRestore.
func NewCounter(pool *shards.Pool, change Change, kind Kind) *Counter {
	return &Counter{pool: pool, change: change, kind: kind, gap: firstNoteGap}
}

// Update writes the count so far, if that is due. The first count above zero always is.
func (c *Counter) Update(ctx context.Context, count int) Troubles {
	if count == c.noted || time.Now().Before(c.due) {
		return nil
	}
	c.due, c.gap = time.Now().Add(c.gap), 2*c.gap
	return c.write(ctx, c.pool, count)
}

// Close writes the final count, even after a signal or the timeout has closed the command's connections.
func (c *Counter) Close(ctx context.Context, count int) Troubles {
	if count == c.noted {
		return nil
	}
	ctx, pool, release := c.pool.Outlast(ctx, lastNoteWithin)
	defer release()
	return c.write(ctx, pool, count)
}

func (c *Counter) write(ctx context.Context, pool *shards.Pool, count int) Troubles {
	node, _ := pool.Locate(ctx, gate.NotesKey)
	if node.Err != nil {
		return Explain(node, node.Err)
	}
	if c.kind == KindPrune {
		c.change.Pruned = count
	} else {
		c.change.Restored = count
	}
	err := NewStore(node.Client).Note(ctx, c.change)
	if err == nil {
		c.noted = count
	}
	return Explain(node, err)
}
