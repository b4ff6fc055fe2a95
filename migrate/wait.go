package migrate

import (
	"context"
	"time"

	"example.com/routegate/migrate/feed"
	"example.com/routegate/migrate/gatekeeper"
	"example.com/routegate/migrate/shards"
)

// maxContention is how often, past the deadline, apply checks again because the fleet or the gate changed under it.
const maxContention = 3

// commit is what a command does on a round that has passed for good. It reports
// false if the round no longer holds, and must be made again.
type commit func(f facts, r *Result, deadline time.Time) (done bool)

// run repeats a command's round until it has passed for as long as the plan asks, or the deadline has come. then may be nil.
func (ro *Rollout) run(ctx context.Context, s scope, then commit) (facts, *Result) {
	began := time.Now()
	now := situation{commandBegan: began, roundBegan: began, deadline: began.Add(ro.Wait), onlyScans: !s.publishers, opensGate: then != nil}
	var writes *feed.Feed
	if s.publishers {
		now.stableFor = ro.Plan.Publishers.StableFor
	}
	if s.publishers && (ro.Wait > 0 || now.stableFor > 0) {
		writes = feed.New(ro.Pool, ro.Plan.Records.Prefix, false)
		defer writes.Close()
	}

	f, m := ro.round(ctx, s, writes, memory{}, fromScratch)
	r := ro.judge(s, f)
	for contention := 0; ctx.Err() == nil; {
		now = now.updated(f, r, hopeless(s, f, m))
		step := next(now)
		if step.action == finish || (step.action == openGate && then(f, r, now.deadline)) {
			break
		}
		if step.action == openGate {
			contention++
			if contention > maxContention && !time.Now().Before(now.deadline) {
				r.add(CheckGate, gatekeeper.Written{Contended: true}.Findings()...)
				break
			}
			step.effort, step.pause = fromScratch, min(time.Duration(contention-1)*roundPause/4, roundPause)
		}
		if ro.OnWait != nil && step.pause > 0 {
			r.WaitsUntil = now.deadline
			ro.OnWait(*r)
		}
		if !shards.Pause(ctx, step.pause) {
			break
		}
		now.roundBegan = time.Now()
		// A round that was cut short says less than the one before.
		if following, remembered := ro.round(ctx, s, writes, m, step.effort); ctx.Err() == nil {
			f, m, r = following, remembered, ro.judge(s, following)
		}
	}
	return f, r
}

// updated returns the situation after a round that has just ended.
func (s situation) updated(f facts, r *Result, hopeless bool) situation {
	s.now = time.Now()
	if r.passed() && !s.passed {
		s.passingSince = s.now
	}
	s.passed, s.hopeless, s.expectedPass = r.passed(), hopeless, r.ExpectedPass
	s.effort, s.scanDue = f.effort, time.Time{}
	if f.census != nil {
		s.scanDue = f.census.nextDue()
	}
	return s
}
