package shards

import (
	"context"
	"slices"
	"time"

	"example.com/routegate/internal/finding"
)

const (
	tries      = 3
	retryPause = 500 * time.Millisecond
)

// Steady runs work between two readings of the topology, and runs it again, up
// to three times, if they differ or if work met a transient fault. It returns the
// findings of the last try. Unless one of them is fail or unknown, the last call
// of work saw the whole deployment, and nothing moved while it ran.
func (p *Pool) Steady(ctx context.Context, scope Scope, work func(Topology) []finding.Finding) []finding.Finding {
	for try := 1; ; try++ {
		before := p.Discover(ctx, scope)
		own := work(before)
		findings := slices.Concat(before.Findings, own)
		again := slices.ContainsFunc(own, Transient) || mayRecover(before.Findings, try)
		if finding.Judge(findings) == finding.Passed {
			changes := p.Discover(ctx, scope).ChangeSince(before)
			findings = append(findings, changes...)
			again = len(changes) > 0
		}
		if !again || try == tries || !Pause(ctx, time.Duration(try)*retryPause) {
			return findings
		}
	}
}

// mayRecover reports whether discovery's findings are worth another try. A node that
// is down from the start is reported at once. One that goes down later may be restarting.
func mayRecover(findings []finding.Finding, try int) bool {
	return slices.ContainsFunc(findings, func(f finding.Finding) bool {
		downFromStart := try == 1 && f.Code != finding.RedisUnsettled
		return Transient(f) && !downFromStart
	})
}

// Transient reports whether a finding may well be gone in a moment.
func Transient(f finding.Finding) bool {
	codes := []finding.Code{finding.RedisUnreachable, finding.RedisUnavailable, finding.RedisUnsettled}
	return f.Level == finding.Unknown && slices.Contains(codes, f.Code)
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
