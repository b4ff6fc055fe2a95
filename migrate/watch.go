package migrate

import (
	"context"
	"fmt"
	"sync"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
	"example.com/routegate/migrate/feed"
	"example.com/routegate/migrate/fence"
	"example.com/routegate/migrate/heal"
	"example.com/routegate/migrate/shards"
)

const (
	// quickPause is the time between rounds, unless the fleet is large or --interval is shorter.
	quickPause = 5 * time.Second
	// pausePerPublisher keeps the probes of a large fleet to about a tenth of the time.
	pausePerPublisher = 5 * time.Millisecond
	// leastPause keeps a stream of news from running rounds back to back.
	leastPause = 250 * time.Millisecond

	// While the feed counts the records, a scan only guards against a fault in it. Scans
	// are then at least rareScanGap apart, and take at most a thousandth of the time.
	rareScanGap    = 10 * time.Minute
	rareScanFactor = 1000
)

// Watcher repeats the preflight. It never changes the gate. What it has seen
// outlasts a call of Watch, so the next call can have another plan or connection.
type Watcher struct {
	// Interval is the longest pause between rounds, and the pause between scans where writes cannot be followed.
	Interval time.Duration
	// Repin loads the scripts in every round, and keeps the fence as the gate wants it.
	Repin bool
	// Heal puts back the routes of running sandboxes. It needs the gRPC probe.
	Heal bool
	// Report is given each round's result, with Changes set if it differs from the one before.
	Report func(Result)

	// redis is the address and database that drift and memory are about.
	redis  string
	drift  drift
	memory memory
	events events
	// healer is nil without Heal. healing names the Redis and the prefix that its records are from.
	healer  *heal.Healer
	healing string
	// refusal is why the files cannot be used as they are now.
	refusal error
}

// Reloaded notes, for the next call of Watch, that the files have changed. With an
// error, the plan from before stays in force, and no round can pass.
func (w *Watcher) Reloaded(event string, err error) {
	w.refusal = err
	if err == nil {
		w.events.add(event)
	}
}

// Watch makes rounds until ctx ends.
func (w *Watcher) Watch(ctx context.Context, ro *Rollout) {
	var beside sync.WaitGroup
	var last *Result
	defer func() {
		beside.Wait()
		if last != nil && w.healer != nil {
			w.reportRest(*last)
		}
	}()
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	conn := ro.Pool.Connection()
	if redis := fmt.Sprint(conn.Addr, "/", conn.DB); redis != w.redis {
		w.redis, w.drift, w.memory = redis, drift{}, memory{}
	}
	// The scan and the proofs may be for another plan. Outdated publishers must not be forgotten.
	w.memory = memory{roster: w.memory.roster}
	w.events.urgent = make(chan struct{}, 1)
	s := everything("watch")
	if w.Repin {
		s.effect = repairs
		beside.Go(func() { w.keepFence(ctx, ro) })
	}
	if healing := w.redis + " " + ro.Plan.Records.Prefix; w.Heal && healing != w.healing {
		w.healing, w.healer = healing, heal.New(ro.Plan.Records.Prefix, func(r heal.Repair) { w.events.addQuietly(r.String()) })
	}
	// The healer starts after the first round that shows that the plan is for this Redis.
	startHealer := sync.OnceFunc(func() { beside.Go(func() { w.heal(ctx, ro) }) })
	writes := feed.New(ro.Pool, ro.Plan.Records.Prefix, true)
	defer writes.Close()

	for e := fromScratch; ; {
		f, m := ro.round(ctx, s, writes, w.memory, e)
		if ctx.Err() != nil {
			return
		}
		if w.healer != nil && f.fleet != nil && f.unreached == nil {
			w.healer.SetRoster(f.fleet.roster)
			startHealer()
		}
		last = new(w.report(ctx, ro, s, f))
		w.memory = m
		w.memory.scripts.unused = m.scripts.unused && !m.scripts.loaded

		pause := max(quickPause, pausePerPublisher*time.Duration(w.drift.publishers))
		if !awaitNews(ctx, writes.News(), w.events.urgent, min(w.Interval, pause)) {
			return
		}
		e = reuseScan
		if !time.Now().Before(nextScan(m.census, writes.Mirrors(), w.Interval)) {
			e = scanAgain
		}
	}
}

func (w *Watcher) report(ctx context.Context, ro *Rollout, s scope, f facts) Result {
	r := ro.judge(s, f)
	if w.refusal != nil {
		r.add(CheckPlan, badInput("watch", w.refusal, "The plan from before stays in force. Correct the file, and watch takes it up."))
	}
	if w.healer != nil {
		r.Healing = new(w.healer.Summary())
		r.add(CheckRoutes, r.Healing.Findings()...)
	}
	happened := w.events.take()
	if f.scripts != nil {
		for _, addr := range f.scripts.reloaded {
			happened = append(happened, fence.Change{Kind: fence.Load, Node: addr}.Done())
		}
	}
	if f.fence != nil {
		for _, change := range f.fence.Kept.Made {
			happened = append(happened, change.Done())
		}
	}
	result := ro.finish(ctx, r)
	w.drift.observe(&result, f.gate != nil && f.gate.Reading != nil && f.gate.Lost != nil, happened, time.Now())
	w.Report(result)
	return result
}

// reportRest repeats the last round's result with the repairs that were made since, if there are any.
func (w *Watcher) reportRest(last Result) {
	happened := w.events.take()
	if len(happened) == 0 {
		return
	}
	last.Healing = new(w.healer.Summary())
	last.Changes = &Changes{At: time.Now().UTC(), Appeared: []finding.Finding{}, Cleared: []finding.Finding{}, Events: happened}
	w.Report(last)
}

// keepFence repairs the fence between the rounds, on connections of its own.
func (w *Watcher) keepFence(ctx context.Context, ro *Rollout) {
	pool := shards.OpenForUpkeep(ctx, ro.Pool.Connection())
	defer pool.Close()
	fence.NewKeeper(pool, ro.Plan, func(made []fence.Change, evictions shards.Evictions) {
		for _, change := range made {
			w.events.add(change.Done())
		}
		for addr, keys := range evictions {
			w.events.add(addr + " has evicted " + prose.Count(int(keys), "key") + ", and routes may be among them")
		}
	}).Run(ctx)
}

// heal works between the rounds, on connections of its own.
func (w *Watcher) heal(ctx context.Context, ro *Rollout) {
	pool := shards.OpenForUpkeep(ctx, ro.Pool.Connection())
	defer pool.Close()
	w.healer.Run(ctx, pool, ro.Verifier.Relist)
}

// nextScan is when a scan is due although the feed has not broken.
func nextScan(last census, mirrored bool, interval time.Duration) time.Time {
	if !mirrored {
		return last.Ended.Add(interval)
	}
	return last.Ended.Add(max(interval, rareScanGap, rareScanFactor*last.Ended.Sub(last.Began)))
}

// awaitNews waits for news or the end of the pause. It reports false if ctx ended first.
func awaitNews(ctx context.Context, news, events <-chan struct{}, pause time.Duration) bool {
	over := time.After(pause)
	shards.Pause(ctx, min(pause, leastPause))
	select {
	case <-ctx.Done():
	case <-news:
	case <-events:
	case <-over:
	}
	return ctx.Err() == nil
}
