package heal

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strconv"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/rediscall"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/shards"
)

// exactDelete is the one script that the healer runs on a route.
var exactDelete, _ = lua.Builtin(lua.ExactDelete)

// checkRights sends a write and a delete that change nothing. A healer that could not take a write back must make none.
func checkRights(ctx context.Context, node shards.Node, prefix string) error {
	key, found := unusedKey(node, prefix)
	if !found {
		return nil
	}
	pipe := node.Client.Pipeline()
	pipe.Do(ctx, "set", key, "", "xx")
	pipe.Del(ctx, key) // the script does not get as far as its own DEL
	pipe.ScriptLoad(ctx, exactDelete.Source)
	pipe.EvalSha(ctx, exactDelete.SHA1(), []string{key}, "")
	replies, _ := pipe.Exec(ctx) // each reply has its own error
	for _, reply := range replies {
		if err := reply.Err(); err != nil && !errors.Is(err, redis.Nil) && node.Fault(err).Cause != shards.OutOfMemory {
			return err
		}
	}
	return nil
}

// unusedKey finds none if the prefix has a hash tag that puts every route on another node.
func unusedKey(node shards.Node, prefix string) (key string, found bool) {
	const tries = 1 << 18 // enough for a node with one slot
	stem := prefix + rand.Text()
	for i := range tries {
		if key = stem + strconv.Itoa(i); node.Owns(key) {
			return key, true
		}
	}
	return "", false
}

// What PEXPIRETIME and PTTL answer in place of a time.
const (
	noExpiry = -1
	noKey    = -2
)

// read takes one round trip. It leaves out the keys that have moved to another node.
func (f *follower) read(ctx context.Context, keys []string) ([]reading, error) {
	pipe, command := f.node.Client.Pipeline(), "pexpiretime"
	before, after := redis.NewTimeCmd(ctx), redis.NewTimeCmd(ctx)
	if f.byTTL {
		command, before = "pttl", pipe.Time(ctx)
	}
	values, expiries := make([]*redis.StringCmd, len(keys)), make([]*redis.Cmd, len(keys))
	for i, key := range keys {
		values[i], expiries[i] = pipe.GetRange(ctx, key, 0, MaxValue), pipe.Do(ctx, command, key)
	}
	if f.byTTL {
		after = pipe.Time(ctx)
	}
	if _, err := pipe.Exec(ctx); err != nil && (!rediscall.Refused(err) || cmp.Or(before.Err(), after.Err()) != nil) {
		return nil, err
	}

	readings := make([]reading, 0, len(keys))
	for i, key := range keys {
		value, valueErr := values[i].Result()
		expiry, expiryErr := expiries[i].Int64()
		_, moved := redis.IsMovedError(cmp.Or(valueErr, expiryErr))
		_, moving := redis.IsAskError(cmp.Or(valueErr, expiryErr))
		switch {
		case moved, moving:
			continue
		case rediscall.WrongType(valueErr):
			value = "not a route"
		case valueErr != nil:
			return nil, valueErr
		case expiryErr != nil && !f.byTTL && !f.node.Fault(expiryErr).Transient():
			f.byTTL = true
			return f.read(ctx, keys)
		case expiryErr != nil:
			return nil, expiryErr
		case value != "" && expiry == noKey:
			continue // it went between the two commands, and is read again
		}
		r := reading{key: key, value: value, expiresAt: max(expiry, 0)}
		if f.byTTL && expiry > noExpiry {
			r.expiresAt, r.slack = before.Val().UnixMilli()+expiry, after.Val().UnixMilli()-before.Val().UnixMilli()
		}
		readings = append(readings, r)
	}
	return readings, nil
}

// putBackOn writes each record if its key is absent, and says which were written. It writes nothing into a node that is nearly full.
func putBackOn(ctx context.Context, node shards.Node, entries []*entry) (written []bool, err error) {
	size := 0
	for _, e := range entries {
		size += e.size()
	}
	written = make([]bool, len(entries))
	if err := node.RoomNow(ctx, 2*int64(size)); err != nil {
		return written, err
	}
	pipe := node.Client.Pipeline()
	for _, e := range entries {
		rediscall.SetIfAbsent(ctx, pipe, e.key, e.value, e.expiresAt)
	}
	replies, _ := pipe.Exec(ctx) // each reply has its own error
	for i, reply := range replies {
		written[i] = reply.Err() == nil
		if !errors.Is(reply.Err(), redis.Nil) {
			err = cmp.Or(err, reply.Err())
		}
	}
	return written, err
}

// takeBackOn deletes each record if its key still has the same bytes, and says which were deleted.
func takeBackOn(ctx context.Context, node shards.Node, entries []*entry) (deleted []bool, err error) {
	pipe := node.Client.Pipeline()
	pipe.ScriptLoad(ctx, exactDelete.Source)
	answers := make([]*redis.Cmd, len(entries))
	for i, e := range entries {
		answers[i] = pipe.EvalSha(ctx, exactDelete.SHA1(), []string{e.key}, e.value)
	}
	_, err = pipe.Exec(ctx)
	deleted = make([]bool, len(entries))
	for i, answer := range answers {
		deleted[i] = answer.Val() == int64(lua.Deleted)
	}
	return deleted, err
}
