package migrate

import (
	"context"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/migrate/shards"
)

const (
	roundPause = time.Second
	// maxContention is how often, past the deadline, apply checks again because the fleet or the gate changed under it.
	maxContention = 3
)

// run repeats a pass's round until it has passed for as long as the plan asks,
// or the deadline has come. A run of passing rounds may go on past the deadline
// to complete stable_for, as it does when there is no --wait at all.
func (ro *Rollout) run(ctx context.Context, p *pass) Result {
	deadline := time.Now().Add(ro.Wait)
	var stableFor time.Duration
	if p.publishers {
		stableFor = ro.Plan.Publishers.StableFor
	}
	var passingSince time.Time
	var last *Result
	for contention := 0; ; {
		began := time.Now()
		r := ro.round(ctx, p)
		if ctx.Err() != nil && last != nil {
			return last.ended(ctx) // a round that was cut short says less than the one before
		}
		last = r.Result
		if !r.passed() {
			passingSince = time.Time{}
		} else if passingSince.IsZero() {
			passingSince = time.Now()
		}

		pause := roundPause
		switch {
		case ctx.Err() != nil, !r.passed() && (p.hopeless(r.Result) || !time.Now().Before(deadline)):
			return r.ended(ctx)
		case !r.passed():
			if !p.publishers {
				pause = max(pause, time.Until(p.staleAt))
			}
			pause = min(pause, time.Until(deadline))
		case stableFor > 0 && began.Sub(passingSince) < stableFor:
			if left := stableFor - time.Since(passingSince); left <= pause {
				pause, p.staleAt = left, time.Time{}
			}
		case !r.fresh:
			pause, p.staleAt = 0, time.Time{}
		case !p.opens:
			return r.ended(ctx)
		default:
			obstacle := ro.open(ctx, r, deadline)
			if obstacle == nil {
				return r.ended(ctx)
			}
			if contention++; contention > maxContention && !time.Now().Before(deadline) {
				r.add(CheckGate, *obstacle)
				return r.ended(ctx)
			}
			pause, p.staleAt = min(pause, time.Duration(contention-1)*pause/4), time.Time{}
		}
		if ro.OnWait != nil && pause > 0 {
			ro.OnWait(*r.Result)
		}
		if !shards.Pause(ctx, pause) {
			return r.ended(ctx)
		}
	}
}

// hopeless reports whether waiting cannot turn a result into a pass.
func (p *pass) hopeless(r *Result) bool {
	// With no epoch to start from, --after-rollback could override a rollback made after it began.
	blind := p.afterRollback && p.start == nil
	return blind || r.gateRefuses() || r.blockedBy(finding.ScriptBroken, finding.ScriptUnsafe)
}
