package prune

import (
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"example.com/routegate/internal/finding"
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

// halt is an error that ends a run, and knows its findings.
type halt []finding.Finding

func (h halt) Error() string { return h[0].Message }

// haltOn returns nil unless one of the findings blocks.
func haltOn(findings []finding.Finding) error {
	if finding.Judge(findings) == finding.Passed {
		return nil
	}
	return halt(findings)
}

// nodeFault explains a node's error. It passes nil and a halt through.
func nodeFault(node *shards.Node, err error) error {
	_, explained := errors.AsType[halt](err)
	if err == nil || explained {
		return err
	}
	return halt{node.Problem(err)}
}

// explain gives the findings of the error that ended a run. Any but a halt or the
// end of the context is a local file's, and is reported under the code given.
func explain(ctx context.Context, err error, code finding.Code, subject string) []finding.Finding {
	findings, explained := errors.AsType[halt](err)
	if err == nil || explained || ctx.Err() != nil {
		return findings
	}
	return []finding.Finding{{Level: finding.Unknown, Code: code, Subject: subject, Message: err.Error(), Hint: "Put that right, and run this again."}}
}
