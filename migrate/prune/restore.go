package prune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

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
	// After is called after each batch. The run ends if it reports false.
	After func(RestoreTally) bool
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
func Restore(ctx context.Context, job RestoreJob) (RestoreTally, error) {
	r := &restoration{RestoreJob: job, pacer: newPacer(job.Rate)}
	err := r.checkBelongs()
	if err == nil {
		err = r.all(ctx)
	}
	return r.RestoreTally, err
}

func (r *restoration) foreign(message, hint string) error {
	return foreignError{r.Backup.Path, message, hint}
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
	// Filling a node would evict live routes, or refuse their writes.
	err = node.RoomNow(ctx, 2*int64(size))
	if err == nil {
		err = writeIfAbsent(ctx, node, records, &r.RestoreTally)
	}
	if err == nil && !r.After(r.RestoreTally) {
		return errStopped
	}
	return ofNode(node, err)
}

// writeIfAbsent gives each record its original expiry, and counts what became of it.
func writeIfAbsent(ctx context.Context, node *shards.Node, records []Saved, tally *RestoreTally) error {
	now, err := node.Client.Time(ctx).Result()
	if err != nil {
		return err
	}
	pipe := node.Client.Pipeline()
	for _, record := range records {
		if record.ExpiresAt == 0 || record.ExpiresAt > now.UnixMilli() {
			rediscall.SetIfAbsent(ctx, pipe, record.Key, record.Value, record.ExpiresAt)
		} else {
			tally.Expired++
		}
	}
	replies, _ := pipe.Exec(ctx) // each reply has its own error
	var firstErr error
	for _, reply := range replies {
		err := reply.Err()
		switch {
		case err == nil:
			tally.Restored++
		case errors.Is(err, redis.Nil):
			tally.Existing++
		case rediscall.Refused(err):
			firstErr = cmp.Or(firstErr, err)
		default:
			tally.Unconfirmed++
			firstErr = cmp.Or(firstErr, err)
		}
	}
	return firstErr
}
