package prune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/rediscall"
	"example.com/routegate/internal/route"
	"example.com/routegate/migrate/shards"
)

// keyOverhead is about what Redis needs for a key with an expiry, besides its name and value.
const keyOverhead = 128

// RestoreJob is a backup, and where to put it back.
type RestoreJob struct {
	Backup *Backup
	// Primaries cover the whole keyspace, and Here tells them from another Redis.
	Primaries []shards.Node
	Here      Origin
	// OtherRedis allows a backup that came from elsewhere.
	OtherRedis bool
	Prefix     string
	// Wanted picks the records to put back.
	Wanted func(route.Record) bool
	// Rate limits the records handled each second; 0 is no limit.
	Rate int
	// After is called after each batch. A finding that blocks ends the run.
	After func(RestoreTally) []finding.Finding
}

// RestoreTally says what became of a backup's records.
type RestoreTally struct {
	Restored int `json:"restored"`
	Expired  int `json:"expired"`
	// Existing counts the records whose key is in use, and so was left as it is.
	Existing int `json:"existing"`
	// Unselected counts those that Wanted left out.
	Unselected int `json:"unselected"`
	// Unconfirmed counts writes that got no answer.
	Unconfirmed int `json:"unconfirmed"`
}

// Handled counts the records that the run has dealt with.
func (t RestoreTally) Handled() int {
	return t.Restored + t.Expired + t.Existing + t.Unselected + t.Unconfirmed
}

type restoration struct {
	RestoreJob
	RestoreTally
	pacer *pacer
}

// Restore puts records back with their original expiry. It overwrites no key, and
// writes nothing at all unless the whole backup belongs to this Redis and prefix.
func Restore(ctx context.Context, job RestoreJob) (RestoreTally, []finding.Finding) {
	r := &restoration{RestoreJob: job, pacer: newPacer(job.Rate)}
	err := r.checkBelongs()
	if err == nil {
		err = r.all(ctx)
	}
	return r.RestoreTally, slices.Concat(explain(ctx, err, finding.BackupFailed, job.Backup.Path), job.Backup.warnings())
}

func (r *restoration) foreign(message, hint string) error {
	return halt{{Level: finding.Fail, Code: finding.BackupForeign, Subject: r.Backup.Path, Message: message, Hint: hint}}
}

func (r *restoration) checkBelongs() error {
	differences := r.Backup.Header.differences(r.Here)
	if differences != "" && !r.OtherRedis {
		return r.foreign("the backup is from "+differences,
			"Check the Redis address in this report. If the records do belong here, add --other-redis.")
	}
	return r.Backup.each(r.checkPrefix)
}

func (r *restoration) checkPrefix(record Saved) error {
	if strings.HasPrefix(record.Key, r.Prefix) {
		return nil
	}
	return r.foreign(fmt.Sprintf("the backup holds the key %.100q, which does not start with %q", record.Key, r.Prefix),
		"Give the plan that the records were pruned with.")
}

func (r *restoration) all(ctx context.Context) error {
	pending, sizes := make([][]Saved, len(r.Primaries)), make([]int, len(r.Primaries))
	flush := func(i int) error {
		records, size := pending[i], sizes[i]
		pending[i], sizes[i] = nil, 0
		return r.handle(ctx, &r.Primaries[i], records, size)
	}
	err := r.Backup.each(func(record Saved) error {
		// The file is being read again, and may have changed since it was checked.
		if err := r.checkPrefix(record); err != nil {
			return err
		}
		if !r.Wanted(route.Classify(record.Value)) {
			r.Unselected++
			return nil
		}
		i := slices.IndexFunc(r.Primaries, func(node shards.Node) bool { return node.Owns(record.Key) })
		if i < 0 {
			return fmt.Errorf("no primary serves the key %.100q", record.Key)
		}
		pending[i] = append(pending[i], record)
		sizes[i] += len(record.Key) + len(record.Value) + keyOverhead
		if len(pending[i]) < r.pacer.size && sizes[i] < batchBytes {
			return nil
		}
		return flush(i)
	})
	for i := 0; err == nil && i < len(pending); i++ {
		err = flush(i)
	}
	return err
}

func (r *restoration) handle(ctx context.Context, node *shards.Node, records []Saved, size int) error {
	if len(records) == 0 {
		return nil
	}
	err := r.pacer.wait(ctx, len(records))
	if err != nil {
		return err
	}
	err = checkRoom(ctx, node, size)
	if err == nil {
		err = r.write(ctx, node, records)
	}
	if err != nil {
		return nodeFault(node, err)
	}
	return haltOn(r.After(r.RestoreTally))
}

// checkRoom keeps a restore from filling a node, which would evict live routes or refuse their writes.
func checkRoom(ctx context.Context, node *shards.Node, size int) error {
	info := node.Client.InfoMap(ctx, "memory")
	limit, _ := strconv.Atoi(info.Item("Memory", "maxmemory")) // 0 if there is none, or it is hidden
	used, _ := strconv.Atoi(info.Item("Memory", "used_memory"))
	if limit > 0 && used+2*size > limit {
		return errors.New("OOM: more records would take it too close to its maxmemory")
	}
	return info.Err()
}

func (r *restoration) write(ctx context.Context, node *shards.Node, records []Saved) error {
	now, err := node.Client.Time(ctx).Result()
	if err != nil {
		return err
	}
	pipe := node.Client.Pipeline()
	for _, record := range records {
		switch {
		case record.ExpiresAt == 0:
			pipe.Do(ctx, "set", record.Key, record.Value, "nx")
		case record.ExpiresAt > now.UnixMilli():
			pipe.Do(ctx, "set", record.Key, record.Value, "nx", "pxat", record.ExpiresAt)
		default:
			r.Expired++
		}
	}
	replies, _ := pipe.Exec(ctx) // each reply has its own error
	var firstErr error
	for _, reply := range replies {
		err := reply.Err()
		switch {
		case err == nil:
			r.Restored++
		case errors.Is(err, redis.Nil):
			r.Existing++
		case rediscall.Refused(err):
			firstErr = cmp.Or(firstErr, err)
		default:
			r.Unconfirmed++
			firstErr = cmp.Or(firstErr, err)
		}
	}
	return firstErr
}
