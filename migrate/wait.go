package migrate

import (
	"context"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/migrate/feed"
	"example.com/routegate/migrate/shards"
)

// maxContention is how often, past the deadline, apply checks again because the fleet or the gate changed under it.
const maxContention = 3

// run repeats a command's round until it has passed for as long as the plan asks, or the deadline has come.
func (ro *Rollout) run(ctx context.Context, m mode) *round {
	began := time.Now()
	s := situation{
		commandBegan: began, deadline: began.Add(ro.Wait),
		onlyScans: !m.makes(CheckPublishers), opensGate: m.effect == applies,
	}
	if m.makes(CheckPublishers) {
		s.stableFor = ro.Plan.Publishers.StableFor
	}
	if m.makes(CheckPublishers) && (ro.Wait > 0 || s.stableFor > 0) {
		m.feed = feed.New(ro.Pool, ro.Plan.Records.Prefix, false)
		defer m.feed.Close()
	}

	s.roundBegan = began
	r := ro.round(ctx, m, memory{}, fromScratch)
	contention := 0
	for ctx.Err() == nil {
		s = s.updated(r, ro.expectedPass(r), hopeless(m, r))
		step := next(s)
		if step.action == finish {
			break
		}
		if step.action == openGate {
			if contended := ro.open(ctx, m, r, s.deadline); !contended {
				break
			}
			contention++
			if contention > maxContention && !time.Now().Before(s.deadline) {
				r.add(CheckGate, keptChanging())
				break
			}
			step.effort, step.pause = fromScratch, min(time.Duration(contention-1)*roundPause/4, roundPause)
		}

		if ro.OnWait != nil && step.pause > 0 {
			ro.OnWait(*r.Result)
		}
		if !shards.Pause(ctx, step.pause) {
			break
		}
		s.roundBegan = time.Now()
		// A round that was cut short says less than the one before.
		if following := ro.round(ctx, m, r.memory, step.effort); ctx.Err() == nil {
			r = following
		}
	}
	return r
}

// updated returns the situation after a round that has just ended.
func (s situation) updated(r *round, expectedPass time.Time, hopeless bool) situation {
	s.now = time.Now()
	if r.passed() && !s.passed {
		s.passingSince = s.now
	}
	s.passed, s.hopeless, s.expectedPass = r.passed(), hopeless, expectedPass
	s.effort, s.scanDue = r.effort, r.memory.scan.nextDue()
	return s
}

// expectedPass is when expiry alone will have brought the legacy records within their limit, or zero.
func (ro *Rollout) expectedPass(r *round) time.Time {
	if ro.Plan.Records.MaxLegacy == nil || !r.blockedBy(finding.RecordsLegacy) {
		return time.Time{}
	}
	left, known := r.Records.LegacyWithinLimitIn(r.Records.LegacyAllowance(ro.Plan.Records))
	if !known {
		return time.Time{}
	}
	r.ExpectedPass = r.memory.scan.ended.Add(left)
	return r.ExpectedPass
}

// hopeless reports whether waiting cannot turn a round into a pass.
func hopeless(m mode, r *round) bool {
	// With no epoch to start from, --after-rollback could override a rollback made after it began.
	blind := m.afterRollback() && r.memory.firstGate == nil
	return blind || r.gateRefuses() || r.blockedBy(finding.ScriptBroken, finding.ScriptUnsafe)
}
