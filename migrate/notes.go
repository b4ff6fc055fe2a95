package migrate

import (
	"context"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/migrate/gatekeeper"
	"example.com/routegate/migrate/shards"
)

const (
	firstNoteGap = 2 * time.Second
	// lastNoteWithin fits in the time that a process is given after a signal.
	lastNoteWithin = 600 * time.Millisecond
)

// noteKeeper keeps the history's count of a prune or a restore up to date, so that one which is
// killed has left a trace. It writes at doubling intervals: each write uses up a place in the history.
type noteKeeper struct {
	pool     *shards.Pool
	change   gatekeeper.Change
	setCount func(*gatekeeper.Change, int)

	noted int
	due   time.Time
	gap   time.Duration
}

func (ro *Rollout) newNoteKeeper(setCount func(*gatekeeper.Change, int)) *noteKeeper {
	change := ro.change()
	change.Prefix = ro.Plan.Records.Prefix
	return &noteKeeper{pool: ro.Pool, change: change, setCount: setCount, gap: firstNoteGap}
}

// update writes the count so far, if that is due. The first count above zero always is.
func (k *noteKeeper) update(ctx context.Context, count int) []finding.Finding {
	if count == k.noted || time.Now().Before(k.due) {
		return nil
	}
	k.due, k.gap = time.Now().Add(k.gap), 2*k.gap
	return k.write(ctx, k.pool, count)
}

// close writes the final count, even after a signal or the timeout has closed the command's connections.
func (k *noteKeeper) close(ctx context.Context, count int) []finding.Finding {
	if count == k.noted {
		return nil
	}
	pool := k.pool
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), lastNoteWithin)
		defer cancel()
		pool = shards.Open(ctx, k.pool.Connection())
		defer pool.Close()
	}
	findings := k.write(ctx, pool, count)
	if len(findings) == 0 {
		return nil
	}
	return append(findings, finding.Finding{
		Level: finding.Unknown, Code: finding.PruneUnrecorded, Subject: gate.NotesKey,
		Message: "the history does not have the final count of this run", Hint: "Keep this report and the backup in its place.",
	})
}

func (k *noteKeeper) write(ctx context.Context, pool *shards.Pool, count int) []finding.Finding {
	node, _ := pool.Locate(ctx, gate.NotesKey)
	if node.Err != nil {
		return []finding.Finding{node.Problem(node.Err)}
	}
	k.setCount(&k.change, count)
	if err := gatekeeper.NewStore(node.Client).Note(ctx, k.change); err != nil {
		return []finding.Finding{gateProblem(node, err)}
	}
	k.noted = count
	return nil
}
