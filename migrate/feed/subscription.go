package feed

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/shards"
)

const (
	invalidations = "__redis__:invalidate"
	replyTimeout  = 5 * time.Second
	// readGap is the least time between two reads of changed keys, which share the cost of a round trip.
	readGap = 100 * time.Millisecond
	// maxUnread bounds the changed keys of one node that wait to be read. Past it, a scan is cheaper.
	maxUnread = 100_000
)

var (
	errBurst  = errors.New("keys change faster than they can be read")
	errSilent = errors.New("the feed did not answer in time")
)

// Subscription follows the keys that change on one primary. Its first error ends it.
type Subscription struct {
	node   shards.Node
	client *redis.Client
	pubsub *redis.PubSub
	// changed and ponged each hold at most one signal.
	changed, ponged chan struct{}

	mu     sync.Mutex
	unread map[string]bool
	// reading makes reads take turns, so that a key's older value never follows its newer one.
	reading sync.Mutex
}

// Subscribe opens a connection of its own, on which Redis names each key under prefix that changes.
func Subscribe(ctx context.Context, node shards.Node, prefix string) (*Subscription, error) {
	options := *node.Client.Options()
	greet := options.OnConnect
	options.OnConnect = func(ctx context.Context, conn *redis.Conn) error {
		if err := greet(ctx, conn); err != nil {
			return err
		}
		// catchUp needs PING. If it is denied, say so now, or every round would look like a break.
		if err := conn.Ping(ctx).Err(); err != nil {
			return err
		}
		id, err := conn.ClientID(ctx).Result()
		if err != nil {
			return err
		}
		return conn.Do(ctx, "CLIENT", "TRACKING", "ON", "REDIRECT", id, "BCAST", "PREFIX", prefix).Err()
	}
	client := redis.NewClient(&options)
	s := &Subscription{
		node: node, client: client, pubsub: client.Subscribe(ctx),
		changed: make(chan struct{}, 1), ponged: make(chan struct{}, 1), unread: map[string]bool{},
	}
	// Only closing the connection interrupts a read.
	context.AfterFunc(ctx, s.Close)
	if err := s.pubsub.Subscribe(ctx, invalidations); err != nil {
		return nil, err
	}
	_, err := s.pubsub.ReceiveTimeout(ctx, replyTimeout)
	return s, err
}

// Close interrupts Listen. It is called when the context of Subscribe ends.
func (s *Subscription) Close() {
	_ = s.client.Close()
	_ = s.pubsub.Close()
}

// Listen notes the changed keys. It never waits for them to be read, or Redis would have
// to hold the backlog. A flush names no keys, and go-redis reports that message as an error.
func (s *Subscription) Listen(ctx context.Context) error {
	for {
		received, err := s.pubsub.Receive(ctx)
		if err != nil {
			return err
		}
		switch message := received.(type) {
		case *redis.Pong:
			signal(s.ponged)
		case *redis.Message:
			if err := s.note(message.PayloadSlice); err != nil {
				return err
			}
		}
	}
}

func (s *Subscription) note(keys []string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range keys {
		if len(s.unread) == maxUnread || len(key) > scan.MaxKey {
			return errBurst
		}
		s.unread[key] = true
	}
	signal(s.changed)
	return nil
}

// Changed signals that Take has keys.
func (s *Subscription) Changed() <-chan struct{} { return s.changed }

// Take returns the node's own keys that have changed since the last call.
func (s *Subscription) Take() []string {
	s.mu.Lock()
	unread := s.unread
	s.unread = map[string]bool{}
	s.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(unread)), func(key string) bool { return !s.node.Owns(key) })
}

// visitor takes the records that have changed on a node.
type visitor func(node shards.Node, records []scan.Record) error

// keepReading reads each changed key soon after it has changed.
func (s *Subscription) keepReading(ctx context.Context, visit visitor) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.changed:
		}
		if err := s.read(ctx, visit); err != nil {
			return err
		}
		shards.Pause(ctx, readGap)
	}
}

func (s *Subscription) read(ctx context.Context, visit visitor) error {
	s.reading.Lock()
	defer s.reading.Unlock()
	keys := s.Take()
	if len(keys) == 0 {
		return nil
	}
	return scan.ReadKeys(ctx, s.node, keys, func(records []scan.Record) error { return visit(s.node, records) })
}

// catchUp returns once every change made before the call has been read. The
// answer to a PING follows the messages before it, and shows that the connection is alive.
func (s *Subscription) catchUp(ctx context.Context, visit visitor) error {
	if err := s.pubsub.Ping(ctx); err != nil {
		return err
	}
	select {
	case <-s.ponged:
		return s.read(ctx, visit)
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(replyTimeout):
		return errSilent
	}
}

// signal leaves one signal in a channel that has room for one.
func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}
