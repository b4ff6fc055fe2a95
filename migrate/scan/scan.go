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

// Result is a census, and what kept it from being complete.
type Result struct {
	Census
	Faults shards.Faults
	// Stopped is an error of Options.Visit, or a limit that was passed.
	Stopped      error
	Topology     shards.Topology
	Began, Ended time.Time
}

// errMoved ends a scan that would have to visit its records again, and may not.
var errMoved = errors.New("Redis restarted, failed over or moved slots while its records were being read") //nolint:staticcheck // a name

// Run counts the records on every primary.
func Run(ctx context.Context, pool *shards.Pool, opts Options) Result {
	opts.Expiries = opts.Expiries || opts.Visit != nil
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()

	r := Result{Began: time.Now()}
	s := newScanner(opts)
	var own, gaveUpOn shards.Faults
	gaveUp := false
	r.Topology, r.Faults = pool.Steady(ctx, shards.Primaries, func(t shards.Topology) shards.Faults {
		if s.visited && opts.Restart == nil {
			giveUp()
			gaveUp, gaveUpOn = true, slices.Concat(t.Faults, own)
			if len(own) == 0 {
				r.Stopped = cmp.Or(r.Stopped, errMoved)
			}
			return own
		}
		if s.visited {
			opts.Restart()
		}
		s, own, r.Stopped = newScanner(opts), nil, nil
		if !t.Faults.Block() {
			own, r.Stopped = s.run(ctx, t.Serving())
		}
		return own
	})
	if gaveUp {
		r.Faults = gaveUpOn // any later fault only comes of giving up
	}
	r.Ended = time.Now()
	r.Census = s.tally.Census(!r.Faults.Block() && r.Stopped == nil, r.Ended)
	return r
}

// Incomplete is the census of a scan that could not begin.
func Incomplete(prefix string) Census { return NewTally(prefix, nil).Census(false, time.Now()) }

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
	limiter *rate.Limiter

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

// run returns the fault of the node that stopped the scan, or else any other cause.
func (s *scanner) run(ctx context.Context, nodes []shards.Node) (shards.Faults, error) {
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
			if _, byVisitor := errors.AsType[visitError](err); err == nil || byVisitor || overLimit(err) {
				return err
			}
			return n.Fault(err)
		})
	}
	err := group.Wait()
	if fault, ofNode := errors.AsType[shards.Fault](err); ofNode {
		return shards.Faults{fault}, nil
	}
	return nil, err
}

func overLimit(err error) bool {
	return errors.Is(err, errTooManyOwners) || errors.Is(err, errTooManyKeys)
}

func (s *scanner) advance(examined int) {
	if s.Progress != nil {
		s.progress.Lock()
		defer s.progress.Unlock()
		s.examined = min(s.examined+examined, s.keys)
		s.Progress(s.examined, s.keys)
	}
}
