package migrate

import (
	"context"
	"fmt"
	"time"

	"example.com/routegate/migrate/feed"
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
	// Repin loads the scripts in every round, and restores the fence of an open gate.
	Repin bool
	// Report is given each round's result, with Changes set if it differs from the one before.
	Report func(Result)

	// redis is the address and database that drift and memory are about.
	redis  string
	drift  drift
	memory memory
	events []string
	// refusal is why the files cannot be used as they are now.
	refusal error
}

// Reloaded notes, for the next call of Watch, that the files have changed. With an
// error, the plan from before stays in force, and no round can pass.
func (w *Watcher) Reloaded(event string, err error) {
	w.refusal = err
	if err == nil {
		w.events = append(w.events, event)
	}
}

// Watch makes rounds until ctx ends.
func (w *Watcher) Watch(ctx context.Context, ro *Rollout) {
	m := mode{command: "watch", checks: everyCheck, feed: feed.New(ro.Pool, ro.Plan.Records.Prefix, true)}
	defer m.feed.Close()
	if w.Repin {
		m.effect = repairs
	}
	conn := ro.Pool.Connection()
	if redis := fmt.Sprint(conn.Addr, "/", conn.DB); redis != w.redis {
		w.redis, w.drift, w.memory = redis, drift{}, memory{}
	}
	// The scan and the proofs may be for another plan. Outdated publishers must not be forgotten.
	w.memory = memory{roster: w.memory.roster}

	for e := fromScratch; ; {
		r := ro.round(ctx, m, w.memory, e)
		if w.refusal != nil {
			r.add(CheckPlan, badInput("watch", w.refusal, "The plan from before stays in force. Correct the file, and watch takes it up."))
		}
		result := ro.finish(ctx, r.Result)
		if ctx.Err() != nil {
			return
		}
		w.drift.observe(&result, append(w.events, r.repairs...))
		w.memory, w.events = r.memory, nil
		w.Report(result)

		pause := min(w.Interval, max(quickPause, pausePerPublisher*time.Duration(len(r.Publishers))))
		if !awaitNews(ctx, m.feed.News(), pause) {
			return
		}
		e = reuseScan
		if !time.Now().Before(nextScan(w.memory.scan, m.feed.Mirrors(), w.Interval)) {
			e = scanAgain
		}
	}
}

// nextScan is when a scan is due although the feed has not broken.
func nextScan(last lastScan, mirrored bool, interval time.Duration) time.Time {
	if !mirrored {
		return last.ended.Add(interval)
	}
	return last.ended.Add(max(interval, rareScanGap, rareScanFactor*last.ended.Sub(last.began)))
}

// awaitNews waits for news or the end of the pause. It reports false if ctx ended first.
func awaitNews(ctx context.Context, news <-chan struct{}, pause time.Duration) bool {
	over := time.After(pause)
	shards.Pause(ctx, min(pause, leastPause))
	select {
	case <-ctx.Done():
	case <-news:
	case <-over:
	}
	return ctx.Err() == nil
}
