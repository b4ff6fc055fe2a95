package migrate

import (
	"context"
	"slices"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/migrate/feed"
	"example.com/routegate/migrate/shards"
)

const (
	// askEvery is how long prune relies on a round of probes. After a slow round it is
	// twice that round's time, so that probing leaves time to delete, up to askAtLeastEvery.
	askEvery        = 2 * time.Second
	askAtLeastEvery = 15 * time.Second
	// readWritesEvery is how often prune looks at the writes while it waits.
	readWritesEvery = 500 * time.Millisecond
)

// followUndatedFor is how long writes are followed before a record goes that does not show
// when it was written. Some publishers write every route again each 30 seconds.
var followUndatedFor = quietFor

// lookout watches the owners that prune has chosen for a sign of life.
type lookout struct {
	rollout *Rollout
	writes  *feed.Feed
	// followedSince is before the scan began.
	followedSince time.Time

	owners []PrunedOwner
	latest ownerCheck
	askAt  time.Time
}

func (ro *Rollout) newLookout() *lookout {
	return &lookout{rollout: ro, writes: feed.New(ro.Pool, ro.Plan.Records.Prefix, false)}
}

func (l *lookout) follow(ctx context.Context) {
	l.writes.Follow(ctx)
	l.followedSince = time.Now()
}

// rely takes in a round of probes that has just ended.
func (l *lookout) rely(check ownerCheck) {
	l.latest = check
	l.askAt = time.Now().Add(min(max(2*time.Since(check.At), askEvery), askAtLeastEvery))
}

// check comes before every batch. It reads the writes last, since probes can take seconds.
func (l *lookout) check(ctx context.Context) []finding.Finding {
	var findings []finding.Finding
	if time.Now().After(l.askAt) {
		l.rely(l.rollout.checkOwners(ctx, l.latest.Command, l.latest.memory))
		findings = revived(l.owners, l.latest)
	}
	return slices.Concat(findings, l.checkWrites(ctx))
}

func (l *lookout) checkWrites(ctx context.Context) []finding.Finding {
	sawAll := l.writes.CatchUp(ctx)
	findings := stillWriting(l.owners, l.writes.WithWriters(nil, time.Now()))
	if sawAll || ctx.Err() != nil {
		return findings
	}
	return append(findings, finding.Finding{
		Level: finding.Unknown, Code: finding.RedisUnseen, Subject: "writes",
		Message: "some writes were missed, so an owner may have shown life unseen",
		Hint:    "A failover, a lost connection or a burst of writes does that. If it happens every time, check the ACL against docs/prune.md.",
	})
}

// awaitQuiet returns once the writes have been followed for followUndatedFor, or at the first sign of life.
func (l *lookout) awaitQuiet(ctx context.Context, announce func(time.Duration)) []finding.Finding {
	until := l.followedSince.Add(followUndatedFor)
	if announce != nil && time.Now().Before(until) {
		announce(time.Until(until))
	}
	for time.Now().Before(until) && ctx.Err() == nil {
		findings := l.checkWrites(ctx)
		if len(findings) > 0 {
			return findings
		}
		shards.Pause(ctx, min(readWritesEvery, time.Until(until)))
	}
	return nil
}
