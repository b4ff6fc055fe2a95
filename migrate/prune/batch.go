package prune

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"example.com/routegate/migrate/shards"
)

const (
	// Batches start small, so that a fault in the set-up shows before much has changed.
	// They grow because each costs a sync of the backup.
	firstBatch   = 100
	largestBatch = 4000
	// batchBytes of values end a batch early.
	batchBytes = 4 << 20
)

// pacer sizes the batches of a run, and holds them to a rate.
type pacer struct {
	limiter *rate.Limiter
	size    int
}

// newPacer takes records a second, or 0 for no limit.
func newPacer(perSecond int) *pacer {
	limiter := rate.NewLimiter(rate.Inf, largestBatch)
	if perSecond > 0 {
		limiter = rate.NewLimiter(rate.Limit(perSecond), min(max(perSecond/10, 1), largestBatch))
		limiter.AllowN(time.Now(), limiter.Burst())
	}
	return &pacer{limiter: limiter, size: min(firstBatch, limiter.Burst())}
}

// wait returns when a batch of this many records is due.
func (p *pacer) wait(ctx context.Context, records int) error {
	p.size = min(2*p.size, p.limiter.Burst())
	shards.Pause(ctx, p.limiter.ReserveN(time.Now(), records).Delay())
	return ctx.Err()
}
