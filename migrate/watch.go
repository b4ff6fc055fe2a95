package migrate

import (
	"context"
	"slices"
	"time"

	"example.com/routegate/migrate/shards"
)

// Watch repeats the preflight until ctx ends, and gives each round's result to
// report, with Changes set if it differs from the one before. With repin it
// also loads the scripts. It never changes the gate.
func (ro *Rollout) Watch(ctx context.Context, interval time.Duration, repin bool, report func(Result)) {
	p := fullPass("watch")
	p.write, p.watching = repin, true
	var seen drift
	for {
		p.staleAt = time.Time{}
		r := ro.round(ctx, p)
		if ctx.Err() != nil {
			return
		}
		seen.observe(r.Result, slices.Compact(r.repinned))
		report(*r.Result)
		ro.Pool.Reset()
		if !shards.Pause(ctx, interval) {
			return
		}
	}
}
