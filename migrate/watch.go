package migrate

import (
	"context"
	"time"

	"example.com/routegate/migrate/shards"
)

// Watch repeats the preflight until ctx ends, and gives each round's result to
// report, with Changes set if it differs from the one before. With repin it
// also loads the scripts. It never changes the gate.
func (ro *Rollout) Watch(ctx context.Context, interval time.Duration, repin bool, report func(Result)) {
	m := mode{command: "watch", checks: everyCheck}
	if repin {
		m.effect = repairs
	}
	var seen drift
	var earlier memory
	for {
		r := ro.round(ctx, m, earlier, true)
		if ctx.Err() != nil {
			return
		}
		earlier = r.memory
		seen.observe(r.Result, r.repairs)
		report(ro.finish(ctx, r.Result))
		ro.Pool.Reset()
		if !shards.Pause(ctx, interval) {
			return
		}
	}
}
