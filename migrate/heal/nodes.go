package heal

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/routegate/internal/rediscall"
	"example.com/routegate/migrate/feed"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/shards"
)

const (
	// lookAroundEvery is how often the topology is read. While a primary is not followed, that is
	// every retryAfter, for as long as a failover takes: a fault that lasts should not be hammered at.
	lookAroundEvery = 2 * time.Second
	retryAfter      = 100 * time.Millisecond
	failoverTime    = 30 * time.Second
	// readGap is the least time between two reads of changed keys. A record must be read before a late delete removes it.
	readGap = 2 * time.Millisecond
	// pollEvery is the least pause between two scans of a node that does not report its writes.
	pollEvery = 5 * time.Second
	pageSize  = 1000
	// maxWriters is less than the connections of a node's client, so that a read never waits for one.
	maxWriters = 8
)

// follower keeps the records of one primary up to date.
type follower struct {
	node shards.Node
	stop context.CancelFunc
	// writers has an element for each host whose repairs are being written.
	writers chan struct{}
	// synced is set once it has read every record. Healer.mu guards it.
	synced bool
	// byTTL is set once the node has refused PEXPIRETIME, which came with Redis 7.
	byTTL bool
}

// followNodes keeps one follower on each primary.
func (h *Healer) followNodes(ctx context.Context, pool *shards.Pool) {
	var running sync.WaitGroup
	defer running.Wait()
	ended := make(chan struct{}, 1)
	for calmAt := time.Now(); ctx.Err() == nil; {
		t := pool.Discover(ctx, shards.Primaries)
		for _, f := range h.assign(t) {
			life, stop := context.WithCancel(ctx)
			f.stop = stop
			running.Go(func() {
				defer signal(ended)
				defer stop()
				err := h.follow(life, f)
				h.dismiss(f, err, life.Err() != nil)
			})
		}
		shards.Pause(ctx, retryAfter)
		switch {
		case h.followsAll():
			select {
			case <-ctx.Done():
			case <-ended:
			case <-time.After(lookAroundEvery):
			}
			calmAt = time.Now()
		case time.Since(calmAt) > failoverTime:
			shards.Pause(ctx, lookAroundEvery)
		}
	}
}

// assign stops the followers that a topology has outdated, and returns those that it calls for.
// A node that cannot be read now keeps its follower: the fault may be another shard's.
func (h *Healer) assign(t shards.Topology) (added []*follower) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.covered = !t.Faults.Block()
	serving := map[string]shards.Node{}
	for _, node := range t.Serving() {
		serving[node.Addr] = node
	}
	for addr, f := range h.nodes {
		node, listed := serving[addr]
		if (!listed && len(serving) > 0) || (listed && node.Err == nil && node.Fingerprint() != f.node.Fingerprint()) {
			f.stop()
			delete(h.nodes, addr)
		}
	}
	maps.DeleteFunc(h.polled, func(addr string, _ shards.Fault) bool { return serving[addr].Addr == "" })
	for addr, node := range serving {
		if h.nodes[addr] == nil && node.Err == nil {
			h.nodes[addr] = &follower{node: node, writers: make(chan struct{}, maxWriters)}
			added = append(added, h.nodes[addr])
		}
	}
	return added
}

func (h *Healer) dismiss(f *follower, err error, stopped bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.nodes[f.node.Addr] == f {
		delete(h.nodes, f.node.Addr)
	}
	h.covered = false
	// The round reports a node that is away. It does not send the healer's commands.
	if !stopped && rediscall.Refused(err) && !f.node.Fault(err).Transient() {
		h.faults[f.node.Addr] = fault{f.node.Fault(err), time.Now()}
	}
}

func (h *Healer) followsAll() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.covered
}

// follow returns at its first error, or when ctx ends. A flush is an error.
func (h *Healer) follow(ctx context.Context, f *follower) error {
	if err := checkRights(ctx, f.node, h.prefix); err != nil {
		return err
	}
	changes, err := feed.Subscribe(ctx, f.node, h.prefix)
	if err != nil && !rediscall.Refused(err) && f.node.Fault(err).Transient() {
		return err
	}
	h.mu.Lock()
	delete(h.faults, f.node.Addr)
	delete(h.polled, f.node.Addr)
	if err != nil {
		h.polled[f.node.Addr] = f.node.Fault(err)
	}
	h.mu.Unlock()
	if err != nil {
		return h.poll(ctx, f)
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return changes.Listen(ctx) })
	// One goroutine makes all the reads, so that a key's older value never follows its newer one.
	group.Go(func() error {
		err := h.sync(ctx, f, changes.Take)
		for err == nil {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-changes.Changed():
			}
			err = h.read(ctx, f, changes.Take())
			shards.Pause(ctx, readGap)
		}
		return err
	})
	context.AfterFunc(ctx, changes.Close)
	return group.Wait()
}

// poll keeps its scans to a tenth of the time.
func (h *Healer) poll(ctx context.Context, f *follower) error {
	for {
		began := time.Now()
		if err := h.sync(ctx, f, func() []string { return nil }); err != nil {
			return err
		}
		if !shards.Pause(ctx, max(pollEvery, 9*time.Since(began))) {
			return ctx.Err()
		}
	}
}

// sync reads every record of a node, and then the remembered ones that it did not find. changed gives the keys that cannot wait.
func (h *Healer) sync(ctx context.Context, f *follower, changed func() []string) error {
	began := time.Now()
	for cursor := uint64(0); ; {
		keys, next, err := f.node.Client.Scan(ctx, cursor, scan.Pattern(h.prefix), pageSize).Result()
		if err == nil {
			err = h.read(ctx, f, append(changed(), keys...))
		}
		if err != nil {
			return err
		}
		if cursor = next; cursor == 0 {
			break
		}
	}

	h.mu.Lock()
	var unseen []string
	for key, e := range h.records.byKey {
		if e.readAt.Before(began) && e.goneAt.IsZero() && f.node.Owns(key) {
			unseen = append(unseen, key)
		}
	}
	h.mu.Unlock()
	for page := range slices.Chunk(unseen, pageSize) {
		if err := h.read(ctx, f, append(changed(), page...)); err != nil {
			return err
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	f.synced = true
	return nil
}

func (h *Healer) read(ctx context.Context, f *follower, keys []string) error {
	for page := range slices.Chunk(keys, pageSize) {
		readings, err := f.read(ctx, page)
		if err != nil {
			return err
		}
		h.mu.Lock()
		now := time.Now()
		for _, r := range readings {
			if gone := h.records.observe(r, now); gone != nil && gone.urgent() && h.hosts[gone.owner.ID] != nil {
				signal(h.hosts[gone.owner.ID].wake)
			}
		}
		h.mu.Unlock()
	}
	return ctx.Err()
}
