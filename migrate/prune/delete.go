package prune

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/rediscall"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/migrate/spool"
)

// Script is the one script that prune runs on a route.
var Script, _ = lua.Builtin(lua.ExactDelete)

// What PEXPIRETIME answers for a key that does not exist.
const noKey = -2

// doomedRecord has been read and judged a second time, and is about to go.
type doomedRecord struct {
	Saved
	seen spool.Entry
}

func (r *run) saveAndDelete(ctx context.Context, node *shards.Node, doomed []doomedRecord) error {
	if len(doomed) == 0 {
		return nil
	}
	dated, err := dateExpiries(ctx, node, doomed)
	if err != nil {
		return err
	}
	r.Gone += len(doomed) - len(dated)
	// Loading for each batch costs little, and mends a cache that was flushed during a long run.
	if err := node.Client.ScriptLoad(ctx, Script.Source).Err(); err != nil {
		return err
	}

	saved := make([]Saved, len(dated))
	for i, record := range dated {
		saved[i] = record.Saved
	}
	if err := r.Backup.Save(saved); err != nil {
		return backupError{r.Backup.Path(), err}
	}

	superseded, err := r.delete(ctx, node, dated)
	if err != nil || len(superseded) == 0 {
		return err
	}
	return scan.ReadKeys(ctx, *node, superseded, func(records []scan.Record) error {
		for i := range records {
			if err := r.checkWriter(&records[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

// dateExpiries returns the records that still exist, each with its expiry by the node's own clock.
// Where PEXPIRETIME is missing or denied, that is the node's time plus the time left.
func dateExpiries(ctx context.Context, node *shards.Node, doomed []doomedRecord) ([]doomedRecord, error) {
	nodeNow, err := node.Client.Time(ctx).Result()
	if err != nil {
		return nil, err
	}
	localNow := time.Now()

	pipe := node.Client.Pipeline()
	replies := make([]*redis.Cmd, len(doomed))
	for i, record := range doomed {
		replies[i] = pipe.Do(ctx, "pexpiretime", record.Key)
	}
	if _, err := pipe.Exec(ctx); err != nil && !rediscall.Refused(err) {
		return nil, err
	}

	dated := make([]doomedRecord, 0, len(doomed))
	for i, record := range doomed {
		exact, err := replies[i].Int64()
		switch {
		case err == nil && exact == noKey:
			continue
		case err == nil:
			record.ExpiresAt = max(exact, 0)
		case !record.seen.Expires.IsZero():
			record.ExpiresAt = nodeNow.Add(record.seen.Expires.Sub(localNow)).UnixMilli()
		}
		dated = append(dated, record)
	}
	return dated, nil
}

// delete returns the keys that no longer held the saved bytes. It counts every answer, even after an error.
func (r *run) delete(ctx context.Context, node *shards.Node, doomed []doomedRecord) (superseded []string, firstErr error) {
	pipe, sha := node.Client.Pipeline(), Script.SHA1()
	replies := make([]*redis.Cmd, len(doomed))
	for i, record := range doomed {
		replies[i] = pipe.Do(ctx, "evalsha", sha, "1", record.Key, record.Value)
	}
	_, firstErr = pipe.Exec(ctx)

	for i, reply := range replies {
		answer, err := reply.Int64()
		if err != nil {
			firstErr = cmp.Or(firstErr, err)
			if !rediscall.Refused(err) {
				r.Unconfirmed++
			}
			continue
		}
		switch lua.Answer(answer) {
		case lua.Deleted:
			r.Deleted++
			r.ByOwner[doomed[i].seen.Owner]++
			r.unchecked = append(r.unchecked, doomed[i])
		case lua.Absent:
			r.Gone++
		case lua.Superseded, lua.Unverifiable:
			r.Changed++
			superseded = append(superseded, doomed[i].Key)
		default:
			firstErr = cmp.Or(firstErr, fmt.Errorf("%s answered %d", lua.ExactDelete, answer))
		}
	}
	return superseded, firstErr
}
