package shards

import (
	"context"
	"slices"
	"time"
)

const (
	tries      = 3
	retryPause = 500 * time.Millisecond
)

// Steady runs work between two readings of the topology, and runs it again, up to three
// times, if they differ or if work met a transient fault. It returns the topology and all
// the faults of the last try. Unless those block, the last call of work saw the whole
// deployment, and nothing moved while it ran.
func (p *Pool) Steady(ctx context.Context, scope Scope, work func(Topology) Faults) (Topology, Faults) {
	for try := 1; ; try++ {
		before := p.Discover(ctx, scope)
		own := work(before)
		faults := slices.Concat(before.Faults, own)

		again := slices.ContainsFunc(own, Fault.Transient) || mayRecover(before.Faults, try)
		if !faults.Block() {
			changes := p.Discover(ctx, scope).ChangeSince(before)
			faults = append(faults, changes...)
			again = len(changes) > 0
		}
		if !again || try == tries || !Pause(ctx, time.Duration(try)*retryPause) {
			return before, faults
		}
	}
}

// mayRecover reports whether discovery's faults are worth another try. A node that
// is down from the start is reported at once. One that goes down later may be restarting.
func mayRecover(faults Faults, try int) bool {
	return slices.ContainsFunc(faults, func(f Fault) bool {
		downFromStart := try == 1 && f.Cause != Unsettled
		return f.Transient() && !downFromStart
	})
}

// Pause waits for d, and reports false if ctx ended first.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return ctx.Err() == nil
	}
}
