// Package scan counts route records exactly. It only ever reads them.
package scan

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"example.com/routegate/internal/finding"
	"example.com/routegate/migrate/shards"
)

// parallelShards bounds memory on a large cluster.
const parallelShards = 16

// Options configures a scan.
type Options struct {
	Prefix string
	// Rate limits the records read each second, over all shards; 0 is no limit.
	Rate int
	// Expiries reads the TTL of lifecycle records too, and notes when each owner last wrote.
	Expiries bool
	// Visit, if set, is given every record once, one batch at a time, and implies Expiries. The records
	// are valid until it returns. The scan waits for it, and stops, incomplete, at its first error.
	Visit func(node shards.Node, records []Record) error
	// Restart, if set, is called when a scan starts over after a failover or a slot move, and will visit
	// every record again. Without it, a scan that has visited a record does not start over: it is incomplete.
	Restart func()
	// Progress, if set, is told, one call at a time, roughly how many of Redis's keys have been examined.
	Progress func(done, total int)
}

// Run counts the records on every primary. The findings say why, if the census is not complete.
func Run(ctx context.Context, pool *shards.Pool, opts Options) (Census, []finding.Finding) {
	opts.Expiries = opts.Expiries || opts.Visit != nil
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	s := newScanner(opts)
	lost := &evictions{byAddr: map[string]evicted{}}
	findings := pool.Steady(ctx, shards.Primaries, func(t shards.Topology) []finding.Finding {
		if s.visited {
			if opts.Restart == nil {
				giveUp()
				return s.whyNotRepeated()
			}
			opts.Restart()
		}
		s = newScanner(opts)
		if finding.Judge(t.Findings) != finding.Passed {
			return nil
		}
		s.findings = s.run(ctx, slices.DeleteFunc(slices.Clone(t.Nodes), func(n shards.Node) bool { return !n.Serves() }), lost)
		return s.findings
	})
	findings = append(findings, lost.findings()...)
	return s.tally.Census(finding.Judge(findings) == finding.Passed, time.Now()), findings
}

// Incomplete is the census of a scan that could not begin.
func Incomplete(prefix string) Census { return NewTally(prefix, nil).Census(false, time.Now()) }

// whyNotRepeated explains a try that had to be given up after some of its records were visited.
func (s *scanner) whyNotRepeated() []finding.Finding {
	if finding.Judge(s.findings) != finding.Passed {
		return s.findings
	}
	return []finding.Finding{{
		Level: finding.Unknown, Code: finding.RedisUnsettled, Subject: s.Prefix,
		Message: "Redis restarted, failed over or moved slots while its records were being read",
		Hint:    "Run this again once the failover or resharding has ended.",
	}}
}

// visitError is an error of Options.Visit.
type visitError struct{ error }

// take counts a batch, and hands it to the visitor.
func (s *scanner) take(node shards.Node, records []Record) error {
	if s.Visit != nil {
		records = slices.DeleteFunc(records, Record.Gone)
	}
	s.taking.Lock()
	defer s.taking.Unlock()
	if s.stopped == nil {
		s.stopped = s.tally.Add(node.Addr, records, time.Now())
	}
	if s.stopped != nil || s.Visit == nil || len(records) == 0 {
		return s.stopped
	}
	s.visited = true
	if err := s.Visit(node, records); err != nil {
		s.stopped = visitError{err}
	}
	return s.stopped
}

type scanner struct {
	Options
	limiter  *rate.Limiter
	findings []finding.Finding

	taking  sync.Mutex
	tally   *Tally
	visited bool
	stopped error

	progress       sync.Mutex
	examined, keys int
}

func newScanner(opts Options) *scanner {
	s := &scanner{Options: opts, limiter: rate.NewLimiter(rate.Inf, 2*largestPage)}
	s.tally = NewTally(opts.Prefix, nil)
	s.tally.timed = opts.Expiries
	if opts.Rate > 0 {
		// Batches are half a burst, so that time lost to one slow page is made up.
		s.limiter = rate.NewLimiter(rate.Limit(opts.Rate), max(opts.Rate/25, 2))
		s.limiter.AllowN(time.Now(), s.limiter.Burst())
	}
	return s
}

// nodeError carries the node that stopped a scan.
type nodeError struct {
	error
	node shards.Node
}

func (s *scanner) run(ctx context.Context, nodes []shards.Node, lost *evictions) []finding.Finding {
	for _, n := range nodes {
		s.tally.shard(n.Addr)
		s.keys += n.Keys()
	}
	discovered := time.Now()
	group, scanning := errgroup.WithContext(ctx)
	group.SetLimit(parallelShards)
	for _, n := range nodes {
		group.Go(func() error {
			err := s.shard(scanning, newGauge(n, discovered))
			// A scan that stops for lack of memory is the likeliest to have seen evictions.
			if err == nil || n.Problem(err).Code == finding.RedisOutOfMemory {
				err = cmp.Or(err, lost.read(ctx, n))
			}
			if err != nil {
				return nodeError{err, n}
			}
			return nil
		})
	}
	stop, stopped := errors.AsType[nodeError](group.Wait())
	if stopped {
		return []finding.Finding{s.explain(stop)}
	}
	return nil
}

func (s *scanner) explain(stop nodeError) finding.Finding {
	_, byVisitor := errors.AsType[visitError](stop.error)
	switch {
	case byVisitor:
		return finding.Finding{
			Level: finding.Unknown, Code: finding.CutShort, Subject: s.Prefix, Message: "the scan was stopped: " + stop.Error(),
			Hint: "Put that right, and run this again.",
		}
	case errors.Is(stop.error, errTooManyOwners), errors.Is(stop.error, errTooManyKeys):
		return finding.Finding{
			Level: finding.Unknown, Code: finding.RecordsOverLimit, Subject: s.Prefix, Message: stop.Error(),
			Hint: "Check that the prefix matches route records only.",
		}
	default:
		return stop.node.Problem(stop.error)
	}
}

func (s *scanner) advance(examined int) {
	if s.Progress != nil {
		s.progress.Lock()
		defer s.progress.Unlock()
		s.examined = min(s.examined+examined, s.keys)
		s.Progress(s.examined, s.keys)
	}
}
