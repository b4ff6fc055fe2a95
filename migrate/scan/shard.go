package scan

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"example.com/routegate/internal/prose"
	"example.com/routegate/migrate/shards"
)

const (
	// nearPage records keep Redis busy for about a millisecond, which is what other clients wait.
	nearPage = 1000
	// A cursor takes one round trip a page, so a distant node, idle in between, gets larger pages.
	farPage      = 2500
	farRoundTrip = 5 * time.Millisecond
	// matchCost is how many other keys SCAN passes over for the cost of listing and reading one record.
	matchCost = 5
	// largestPage keys that do not match take Redis up to 4 ms.
	largestPage = 9600
	// A page takes two round trips to fetch and one to list: this many fetchers keep up with the cursor.
	fetchers = 3
	// maxKeys holds the key set of one shard to 3 GiB.
	maxKeys = 200_000_000
)

var errTooManyKeys = fmt.Errorf("one shard holds more than %s route keys", prose.Number(maxKeys))

// page is the answer to one SCAN.
type page struct {
	keys []want
	// examined is about how many keys Redis looked at to find them.
	examined int
	// final is set on the last page.
	final bool
}

// shard reads all of a node's records.
func (s *scanner) shard(ctx context.Context, g *gauge) error {
	if g.node.Cramped() {
		return s.shardInTurns(ctx, g)
	}
	return s.shardOverlapped(ctx, g)
}

// shardInTurns sends one request at a time, and so needs only the connection that is already open.
func (s *scanner) shardInTurns(ctx context.Context, g *gauge) error {
	sift := s.sifter(ctx, g.node, s.fetcher(ctx, g))
	return s.list(ctx, g, g.node.Client, sift)
}

// shardOverlapped overlaps three stages: listing a node's keys, dropping the repeats, and fetching the rest.
func (s *scanner) shardOverlapped(ctx context.Context, g *gauge) error {
	group, ctx := errgroup.WithContext(ctx)
	pages, batches := make(chan page, 1), make(chan []want)
	group.Go(func() error {
		defer close(pages)
		// A cursor means nothing to another process, so it stays on one connection.
		conn := g.node.Client.Conn()
		defer conn.Close()
		return s.list(ctx, g, conn, func(p page) error {
			if p.final {
				_ = conn.Close() // a small scan then reads its records on the same connection
			}
			return send(ctx, pages, p)
		})
	})
	group.Go(func() error {
		defer close(batches)
		return drain(pages, s.sifter(ctx, g.node, func(batch []want) error { return send(ctx, batches, batch) }))
	})
	for range fetchers {
		group.Go(func() error { return drain(batches, s.fetcher(ctx, g)) })
	}
	return group.Wait()
}

// fetcher returns a function that reads and counts a batch of keys.
func (s *scanner) fetcher(ctx context.Context, g *gauge) func([]want) error {
	r := newReader(g, s.Expiries)
	return func(keys []want) error {
		return r.read(ctx, keys, func(records []Record) error { return s.take(g.node, records) })
	}
}

// pageSize is the COUNT of the next SCAN. The fewer keys matched in the last page, the larger it is.
func pageSize(roundTrip time.Duration, last page, r room, longestKey int) int {
	size := nearPage
	if roundTrip > farRoundTrip {
		size = farPage
	}
	if last.examined > 0 {
		matched := min(float64(len(last.keys))/float64(last.examined), 1)
		size = int(float64(size) * matchCost / (1 + (matchCost-1)*matched))
	}
	if r.tight() {
		if longestKey == 0 {
			longestKey = MaxKey
		}
		// Redis holds each key twice: in a list, and then in the reply.
		size = min(size, int(r.budget())/(2*longestKey+keyOverhead))
	}
	return min(max(size, 1), largestPage)
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

// Pattern matches the keys that start with prefix.
func Pattern(prefix string) string { return globEscaper.Replace(prefix) + "*" }

// sender is a client, or one of its connections.
type sender interface {
	Process(ctx context.Context, cmd redis.Cmder) error
}

func (s *scanner) list(ctx context.Context, g *gauge, conn sender, emit func(page) error) error {
	l := lister{conn: conn, pattern: Pattern(s.Prefix), clustered: g.node.Clustered()}
	l.replies.longest, l.replies.digest = MaxKey, new(maphash.Hash)
	var last page
	for !last.final {
		room, err := g.room(ctx)
		if err != nil {
			return err
		}
		last, err = l.next(ctx, pageSize(g.node.RoundTrip, last, room, l.longestKey))
		if err != nil {
			return err
		}
		if err := emit(last); err != nil {
			return err
		}
	}
	return nil
}

// lister follows one cursor.
type lister struct {
	conn       sender
	pattern    string
	clustered  bool
	cursor     uint64
	replies    replies
	longestKey int
}

func (l *lister) next(ctx context.Context, count int) (page, error) {
	l.replies.reset()
	err := l.conn.Process(ctx, redis.NewRawWriteToCmd(ctx, &l.replies, "scan", l.cursor, "match", l.pattern, "count", count))
	answers := l.replies.list
	switch {
	case err != nil:
		return page{}, err
	case len(answers) == 0:
		return page{}, errors.New("SCAN returned no cursor")
	case answers[0].kind == errorReply:
		return page{}, l.replies.refusal(answers[0])
	}
	text := string(l.replies.data) // the keys outlive the buffer
	l.cursor, err = strconv.ParseUint(text[answers[0].start:answers[0].end], 10, 64)
	keys := make([]want, 0, len(answers)-1)
	for _, key := range answers[1:] {
		keys = append(keys, wantKey(text[key.start:key.end], l.clustered))
		l.longestKey = max(l.longestKey, int(key.size))
	}
	return page{keys: keys, examined: count, final: l.cursor == 0}, err
}

// sifter returns a function that passes on each key of the node's own once, no faster than the rate allows.
func (s *scanner) sifter(ctx context.Context, node shards.Node, emit func([]want) error) func(page) error {
	seen, stray := newKeySet(), strays(node)
	examined := 0
	return func(p page) error {
		examined += p.examined
		// Keys that share a hash tag come in one run, so the first pages can mislead: the guess stays within reach of the count.
		matching := min(float64(seen.count+len(p.keys))/float64(examined), 1)
		seen.expected = min(int(matching*float64(node.Keys())), 1024*seen.count)
		fresh := seen.addAll(slices.DeleteFunc(p.keys, stray))
		if seen.count > maxKeys {
			return errTooManyKeys
		}
		for batch := range slices.Chunk(fresh, s.limiter.Burst()/2) {
			delay := s.limiter.ReserveN(time.Now(), len(batch)).Delay()
			if delay > 0 {
				shards.Pause(ctx, delay)
			}
			if err := emit(batch); err != nil {
				return err
			}
		}
		s.advance(p.examined)
		return nil
	}
}

// strays returns a test for keys that a cluster node lists although their slot belongs to another.
// No client can read such a key, so it is no route.
func strays(node shards.Node) func(want) bool {
	if !node.Clustered() {
		return func(want) bool { return false }
	}
	// Asking the node searches all its slot ranges, so each slot is asked about once.
	const slots = 1 << 14
	var asked, owned [slots]bool
	return func(w want) bool {
		if len(w.key) > MaxKey {
			return false // cut short, so its slot is not known
		}
		if !asked[w.slot] {
			asked[w.slot], owned[w.slot] = true, node.Owns(w.key)
		}
		return !owned[w.slot]
	}
}

func drain[T any](from <-chan T, take func(T) error) error {
	for item := range from {
		if err := take(item); err != nil {
			return err
		}
	}
	return nil
}

func send[T any](ctx context.Context, to chan<- T, item T) error {
	select {
	case to <- item:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
