// Package scan counts route records exactly. It only ever reads them.
package scan

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"example.com/routegate/internal/finding"
	"example.com/routegate/migrate/shards"
)

const (
	// nearPage keys keep Redis busy for about a millisecond, which is what other clients wait.
	nearPage = 1000
	// A cursor takes one round trip a page, so a distant node, idle in between, gets larger pages.
	farPage      = 2500
	farRoundTrip = 5 * time.Millisecond
	// A page takes two round trips to fetch and one to list: this many fetchers keep up with the cursor.
	fetchers = 3
	// parallelShards bounds memory on a large cluster.
	parallelShards = 16
)

var errTooManyKeys = errors.New("one shard holds more than 4 GiB of route keys")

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
		s.findings = s.run(ctx, slices.DeleteFunc(slices.Clone(t.Nodes), func(n shards.Node) bool { return !n.Serves() }))
		return s.findings
	})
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
	records = slices.DeleteFunc(records, Record.Gone)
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
	s := &scanner{Options: opts, limiter: rate.NewLimiter(rate.Inf, farPage*2)}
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

func (s *scanner) run(ctx context.Context, nodes []shards.Node) []finding.Finding {
	for _, n := range nodes {
		s.tally.shard(n.Addr)
		s.keys += n.Keys()
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelShards)
	for _, n := range nodes {
		group.Go(func() error {
			if err := s.shard(ctx, n); err != nil {
				return nodeError{err, n}
			}
			return nil
		})
	}
	stop, stopped := errors.AsType[nodeError](group.Wait())
	_, byVisitor := errors.AsType[visitError](stop.error)
	switch {
	case !stopped:
		return nil
	case byVisitor:
		return []finding.Finding{{
			Level: finding.Unknown, Code: finding.CutShort, Subject: s.Prefix, Message: "the scan was stopped: " + stop.Error(),
			Hint: "Put that right, and run this again.",
		}}
	case errors.Is(stop.error, errTooManyOwners), errors.Is(stop.error, errTooManyKeys):
		return []finding.Finding{{
			Level: finding.Unknown, Code: finding.RecordsOverLimit, Subject: s.Prefix, Message: stop.Error(),
			Hint: "Check that the prefix matches route records only.",
		}}
	default:
		return []finding.Finding{stop.node.Problem(stop.error)}
	}
}

// shard overlaps three stages: listing a node's keys, dropping the repeats, and fetching the rest.
func (s *scanner) shard(ctx context.Context, node shards.Node) error {
	pageSize := nearPage
	if node.RoundTrip > farRoundTrip {
		pageSize = farPage
	}
	group, ctx := errgroup.WithContext(ctx)
	pages, batches := make(chan []string, 1), make(chan []string)
	group.Go(func() error {
		defer close(pages)
		return s.list(ctx, node, pageSize, pages)
	})
	group.Go(func() error {
		defer close(batches)
		return s.sift(ctx, node, pageSize, pages, batches)
	})
	for range fetchers {
		group.Go(func() error {
			f := fetcher{node: node, everyExpiry: s.Expiries}
			for keys := range batches {
				entries, err := f.fetch(ctx, keys)
				if err == nil {
					err = s.take(node, entries)
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

func (s *scanner) list(ctx context.Context, node shards.Node, pageSize int, pages chan<- []string) error {
	// A cursor means nothing to another process, so it stays on one connection.
	conn := node.Client.Conn()
	defer conn.Close()
	pattern := globEscaper.Replace(s.Prefix) + "*"
	for cursor := uint64(0); ; {
		keys, next, err := conn.Scan(ctx, cursor, pattern, int64(pageSize)).Result()
		if err == nil {
			err = send(ctx, pages, keys)
		}
		if cursor = next; err != nil || cursor == 0 {
			return err
		}
	}
}

// sift passes on each key once, no faster than the rate allows.
func (s *scanner) sift(ctx context.Context, node shards.Node, pageSize int, pages <-chan []string, batches chan<- []string) error {
	seen, examined := newKeySet(), 0
	for keys := range pages {
		examined += pageSize
		seen.expected = int(float64(node.Keys()) * min(float64(seen.count+len(keys))/float64(examined), 1))
		fresh := keys[:0]
		for _, key := range keys {
			if seen.full() {
				return errTooManyKeys
			}
			if seen.add(strings.TrimPrefix(key, s.Prefix)) {
				fresh = append(fresh, key)
			}
		}
		for batch := range slices.Chunk(fresh, s.limiter.Burst()/2) {
			if delay := s.limiter.ReserveN(time.Now(), len(batch)).Delay(); delay > 0 {
				shards.Pause(ctx, delay)
			}
			if err := send(ctx, batches, batch); err != nil {
				return err
			}
		}
		s.advance(pageSize)
	}
	return nil
}

func send(ctx context.Context, to chan<- []string, keys []string) error {
	select {
	case to <- keys:
		return nil
	case <-ctx.Done():
		return ctx.Err()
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
