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

// fetcher reads pages of keys from one node. It reuses its buffers and
// commands, which would otherwise cost more than parsing does.
type fetcher struct {
	node        shards.Node
	everyExpiry bool
	entries     []Record
	args        []any
	raw         bytes.Buffer
	ttls        []*ttlCommand
}

type ttlCommand struct {
	key   string
	entry int
	cmd   *redis.IntCmd
}

// fetch reads and classifies keys. The result is valid until the next call.
func (f *fetcher) fetch(ctx context.Context, keys []string) ([]Record, error) {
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
		f.entries = append(f.entries, Record{Key: key, Value: value})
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
		if class := f.entries[i].Class; class == "" || (class == route.Lifecycle && !f.everyExpiry) {
			continue
		}
		if used == len(f.ttls) {
			c := new(ttlCommand)
			c.cmd = redis.NewIntCmd(ctx, "PTTL", &c.key)
			f.ttls = append(f.ttls, c)
		}
		c := f.ttls[used]
		c.key, c.entry = f.entries[i].Key, i
		_ = pipe.Process(ctx, c.cmd) // only queues
		used++
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	now := time.Now()
	for _, c := range f.ttls[:used] {
		f.entries[c.entry].setTTL(c.cmd.Val(), now)
		if f.everyExpiry {
			f.entries[c.entry].setWritten(now)
		}
	}
	return nil
}
