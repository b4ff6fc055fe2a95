// Package feed follows route records as they are written, through Redis's client
// tracking. Its cost follows the number of changes, not the size of the keyspace.
package feed

import (
	"cmp"
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/route"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/shards"
)

// Feed follows the primaries from its first Scan until Close. One goroutine at a time may call its methods.
type Feed struct {
	pool   *shards.Pool
	prefix string
	// mirrors is set if the feed keeps a census up to date between scans.
	mirrors bool
	news    chan struct{}
	// following is nil before the first scan, and while Redis does not allow it. unfollowed then says why.
	following  *following
	unfollowed *shards.Fault

	mu      sync.Mutex
	writers writers
	// mirror is nil if none is kept, or if the records are too many.
	mirror *mirror
}

// following is one unbroken stretch of subscriptions to every primary.
type following struct {
	// life ends with the first break: from then on, writes are missed.
	life          context.Context
	end           context.CancelFunc
	group         *errgroup.Group
	topology      shards.Topology
	subscriptions []*Subscription
}

// New contacts nothing. With mirrors, the feed also keeps about 100 bytes for each record.
func New(pool *shards.Pool, prefix string, mirrors bool) *Feed {
	return &Feed{
		pool: pool, prefix: prefix, mirrors: mirrors, news: make(chan struct{}, 1),
		writers: writers{seen: map[route.Owner]route.Writes{}},
	}
}

// News signals a write by a new owner, an owner's first recent legacy write, and a break in the feed.
func (f *Feed) News() <-chan struct{} { return f.news }

// Close ends every subscription.
func (f *Feed) Close() {
	if f.following != nil {
		f.following.end()
		_ = f.following.group.Wait()
		f.following = nil
	}
}

// Scan counts the records, and follows every write from before the count begins.
func (f *Feed) Scan(ctx context.Context, opts scan.Options) scan.Result {
	if f.following == nil || f.following.life.Err() != nil {
		f.Close()
		f.following, f.unfollowed = f.follow(ctx)
	}
	if f.mirrors && f.following != nil {
		opts.Visit, opts.Restart = f.scanned, f.following.end
		f.setMirror(&mirror{prefix: f.prefix, records: map[string]mirrored{}})
	} else {
		f.setMirror(nil)
	}

	result := scan.Run(ctx, f.pool, opts)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.mirror != nil {
		f.mirror.scanned = result.Complete
		for _, shard := range result.Shards {
			f.mirror.shards = append(f.mirror.shards, shard.Addr)
		}
	}
	return result
}

// Unfollowed says why the last Scan could not start the feed, or is nil.
func (f *Feed) Unfollowed() *shards.Fault { return f.unfollowed }

// CatchUp reads the writes so far. It reports false if some since the last Scan were
// missed, as after a failover, a flush or a burst: then only another Scan is exact.
func (f *Feed) CatchUp(ctx context.Context) bool {
	current := f.following
	if current == nil {
		return true
	}
	errs := make([]error, len(current.subscriptions))
	var group sync.WaitGroup
	for i, s := range current.subscriptions {
		group.Go(func() { errs[i] = s.catchUp(current.life, f.changed) })
	}
	group.Wait()
	moved := f.pool.Discover(ctx, shards.Primaries).ChangeSince(current.topology)
	if cmp.Or(errs...) != nil || moved.Block() {
		current.end()
	}
	return current.life.Err() == nil
}

// Mirrors reports whether Census can answer.
func (f *Feed) Mirrors() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.following != nil && f.following.life.Err() == nil && f.mirror != nil && f.mirror.scanned
}

// Census counts the records without a scan, if the feed mirrors them.
func (f *Feed) Census(now time.Time) (scan.Census, bool) {
	if !f.Mirrors() {
		return scan.Census{}, false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.mirror == nil {
		return scan.Census{}, false
	}
	census, err := f.mirror.census(now)
	if err != nil {
		f.following.end() // the scan that follows reports the cause
	}
	return census, err == nil
}

// AddWriters brings owners up to date with the writes seen since the last call.
// An owner that wrote, and has no record left, is added with none.
func (f *Feed) AddWriters(owners map[route.Owner]route.Holdings, now time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	select {
	case <-f.news:
	default:
	}
	f.writers.mergeInto(owners, now)
}

func (f *Feed) follow(ctx context.Context) (*following, *shards.Fault) {
	topology := f.pool.Discover(ctx, shards.Primaries)
	if topology.Faults.Block() {
		return nil, nil // the scan reports it
	}
	ctx, end := context.WithCancel(ctx)
	group, life := errgroup.WithContext(ctx)
	primaries := topology.Serving()
	subscriptions, errs := make([]*Subscription, len(primaries)), make([]error, len(primaries))
	shards.Each(primaries, func(i int) { subscriptions[i], errs[i] = Subscribe(life, primaries[i], f.prefix) })
	for i, err := range errs {
		if err != nil {
			end()
			return nil, new(primaries[i].Fault(err))
		}
	}
	for _, s := range subscriptions {
		group.Go(func() error { return s.Listen(life) })
		group.Go(func() error { return s.keepReading(life, f.changed) })
	}
	context.AfterFunc(life, func() { signal(f.news) })
	return &following{life: life, end: end, group: group, topology: topology, subscriptions: subscriptions}, nil
}

func (f *Feed) setMirror(m *mirror) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.mirror = m
}

func (f *Feed) scanned(node shards.Node, records []scan.Record) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.mirrorAll(node, records, (*mirror).addScanned)
	return nil
}

func (f *Feed) changed(node shards.Node, records []scan.Record) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.mirrorAll(node, records, (*mirror).addChanged)
	for _, r := range records {
		news, err := f.writers.add(r)
		if err != nil {
			return err
		}
		if news {
			signal(f.news)
		}
	}
	return nil
}

func (f *Feed) mirrorAll(node shards.Node, records []scan.Record, add func(*mirror, string, scan.Record)) {
	if f.mirror == nil {
		return
	}
	for _, r := range records {
		add(f.mirror, node.Addr, r)
	}
	if len(f.mirror.records) > MaxMirrored {
		f.mirror = nil
	}
}

// Unfollowed is the warning that writes are not followed.
func Unfollowed(cause shards.Fault) finding.Finding {
	return finding.Finding{
		Level: finding.Warn, Code: finding.RedisUnseen, Subject: "writes",
		Message: "writes are not followed, so a record that comes and goes between two scans is not seen: " + cause.Error(),
		Hint:    "If the service allows CLIENT TRACKING, grant the optional permissions in docs/redis.md.",
	}
}
