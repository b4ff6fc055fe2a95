package scan

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"
	"unsafe"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/route"
	"example.com/routegate/migrate/shards"
)

// What PTTL answers in place of a time.
const (
	noExpiry = -1
	noKey    = -2
)

// entry is a key as it was read. Its class is empty if the key was gone by then.
type entry struct {
	key string
	route.Record
	// ttl is in milliseconds, and is read for legacy records only.
	ttl int64
}

// fetcher reads pages of keys from one node. It reuses its buffers and
// commands, which would otherwise cost more than parsing does.
type fetcher struct {
	node    shards.Node
	entries []entry
	args    []any
	raw     bytes.Buffer
	ttls    []*ttlCommand
}

type ttlCommand struct {
	key   string
	entry int
	cmd   *redis.IntCmd
}

// fetch reads and classifies keys. The result is valid until the next call.
func (f *fetcher) fetch(ctx context.Context, keys []string) ([]entry, error) {
	values, err := f.values(ctx, keys)
	if err != nil {
		return nil, err
	}
	f.entries = f.entries[:0]
	pipe := f.node.Client.Pipeline()
	// MGET answers nil both for a key that is gone and for one of another type.
	doubtful := map[int]*redis.StringCmd{}
	for i, key := range keys {
		value, err := values.next()
		if err != nil {
			return nil, err
		}
		f.entries = append(f.entries, entry{key: key})
		if value == "" {
			doubtful[i] = pipe.Get(ctx, key)
		} else {
			f.entries[i].Record = route.Classify(value)
		}
	}
	_, _ = pipe.Exec(ctx) // each command's own error is read
	for i, get := range doubtful {
		if f.entries[i].Record, err = classifyReply(get); err != nil {
			return nil, err
		}
	}
	return f.entries, f.expiries(ctx)
}

// classifyReply gives the zero Record for a key that does not exist.
func classifyReply(get *redis.StringCmd) (route.Record, error) {
	switch value, err := get.Result(); {
	case err == nil:
		return route.Classify(value), nil
	case errors.Is(err, redis.Nil):
		return route.Record{}, nil
	case redis.HasErrorPrefix(err, "WRONGTYPE"):
		return route.Record{Class: route.Unverifiable, Reason: route.WrongType}, nil
	default:
		return route.Record{}, err
	}
}

// values reads keys with one MGET, or in a cluster with one for each run of keys
// in the same slot. From Redis 7.4 and Valkey 8 on, SCAN lists a slot's keys together.
// It returns the replies as they came, in a buffer that the next call overwrites.
func (f *fetcher) values(ctx context.Context, keys []string) (replies, error) {
	pipe := f.node.Client.Pipeline()
	f.raw.Reset()
	f.args = slices.Grow(f.args[:0], 2*len(keys))
	args := f.args
	flush := func() {
		_ = pipe.Process(ctx, redis.NewRawWriteToCmd(ctx, &f.raw, args...)) // only queues
		args = args[len(args):]
	}
	slot := 0
	for i := range keys {
		if f.node.Clustered() {
			previous := slot
			if slot = shards.Slot(keys[i]); i > 0 && slot != previous {
				flush()
			}
		}
		if len(args) == 0 {
			args = append(args, "MGET")
		}
		args = append(args, &keys[i]) // a pointer is boxed without allocating
	}
	flush()
	_, err := pipe.Exec(ctx)
	return replies(unsafe.String(unsafe.SliceData(f.raw.Bytes()), f.raw.Len())), err
}

func (f *fetcher) expiries(ctx context.Context) error {
	pipe := f.node.Client.Pipeline()
	used := 0
	for i := range f.entries {
		if f.entries[i].Class != route.Legacy {
			continue
		}
		if used == len(f.ttls) {
			c := new(ttlCommand)
			c.cmd = redis.NewIntCmd(ctx, "PTTL", &c.key)
			f.ttls = append(f.ttls, c)
		}
		c := f.ttls[used]
		c.key, c.entry = f.entries[i].key, i
		_ = pipe.Process(ctx, c.cmd) // only queues
		used++
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	for _, c := range f.ttls[:used] {
		f.entries[c.entry].ttl = c.cmd.Val()
	}
	return nil
}

// Read classifies one record. Its class is empty if there is none, and its TTL nil if it never expires.
func Read(ctx context.Context, node shards.Node, key string) (route.Record, *time.Duration, error) {
	record, err := classifyReply(node.Client.Get(ctx, key))
	if err != nil {
		return route.Record{}, nil, err
	}
	ttl, err := node.Client.Do(ctx, "PTTL", key).Int64()
	if err != nil || ttl == noExpiry {
		return record, nil, err
	}
	if ttl == noKey {
		return route.Record{}, nil, nil
	}
	return record, new(lifetime(ttl)), nil
}

// lifetime converts a TTL in milliseconds, which can exceed what a Duration holds.
func lifetime(ttl int64) time.Duration {
	const longest = 250 * 365 * 24 * time.Hour
	return time.Duration(min(max(ttl, 0), longest.Milliseconds())) * time.Millisecond
}
