// Package routetest writes known sets of route records, and shows that nothing has touched them.
package routetest

import (
	"cmp"
	"context"
	"crypto/sha1"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/testbed/redistest"
)

// Set describes records as a stock publisher writes them.
type Set struct {
	// Name keeps the keys of different sets apart. The ith records of all sets have the same execution ID.
	Name              string
	Lifecycle, Legacy int
	// Owner and IP go into every record. With Owners set, there are that many owners and Owner is ignored.
	Owner, IP string
	Owners    int
	// TTL is the time that is left; a negative one means no expiry. It defaults to 24 hours.
	TTL time.Duration
	// Age is how long ago the records seem to have been written. It defaults to ten minutes; see JustWritten.
	// Their maximum length is TTL plus Age, rounded up to whole hours.
	Age time.Duration
	// Padding adds a network placement of that many bytes. A legacy record gets one too, which no stock release writes.
	Padding int
}

// JustWritten is the Age of records that are written at this moment.
const JustWritten time.Duration = -1

// timing is what a set's records say about time.
type timing struct {
	ttl       time.Duration // 0 for no expiry
	maxHours  string
	startedAt string
}

func (s Set) timing() timing {
	age := max(cmp.Or(s.Age, 10*time.Minute), 0)
	ttl := cmp.Or(s.TTL, 24*time.Hour)
	hours := int(math.Ceil((ttl + age).Hours()))
	if ttl < 0 {
		ttl, hours = 0, 0
	}
	return timing{ttl, strconv.Itoa(hours), time.Now().Add(-age).UTC().Format(time.RFC3339Nano)}
}

func digest(name string, i int) string {
	return fmt.Sprintf("%x", sha1.Sum(fmt.Append(nil, name, "/", i)))
}

func uuid(name string, i int) string {
	h := digest(name, i)
	return h[:8] + "-" + h[8:12] + "-" + h[12:16] + "-" + h[16:20] + "-" + h[20:32]
}

// Key is the key of the set's ith record. The legacy records come first.
func (s Set) Key(i int) string { return catalog.DefaultPrefix + "i" + digest(s.Name, i)[:20] }

func (s Set) value(i int, t timing) string {
	owner, lifecycle, placement := s.Owner, "", ""
	if s.Owners > 0 {
		owner = uuid("owner", i%s.Owners)
	}
	if i >= s.Legacy {
		lifecycle = `"lifecycle_id":"` + uuid("lifecycle", i) + `",`
	}
	if s.Padding > 0 {
		placement = `,"network_placement":{"rules":"` + strings.Repeat("x", s.Padding) + `"}`
	}
	return `{"orchestrator_id":"` + owner + `","orchestrator_ip":"` + s.IP + `","execution_id":"` + uuid("execution", i) + `",` +
		lifecycle + `"sandbox_started_at":"` + t.startedAt + `","sandbox_max_length_in_hours":` + t.maxHours + placement + "}"
}

// Write stores the set.
func (s Set) Write(t testing.TB, client redis.Cmdable) {
	t.Helper()
	times := s.timing()
	Batch(t, client, s.Legacy+s.Lifecycle, func(pipe redis.Pipeliner, i int) {
		pipe.Set(context.Background(), s.Key(i), s.value(i, times), times.ttl)
	})
}

// Batch queues count commands, and runs them in pipelines.
func Batch(t testing.TB, client redis.Cmdable, count int, queue func(pipe redis.Pipeliner, i int)) {
	t.Helper()
	pipe := client.Pipeline()
	for i := range count {
		if queue(pipe, i); pipe.Len() >= 5000 || i == count-1 {
			if _, err := pipe.Exec(context.Background()); err != nil {
				t.Fatal(err)
			}
		}
	}
}

// Snapshot is every route record's bytes and absolute expiry.
type Snapshot map[string]record

type record struct {
	value string
	// The expiry lies between these, in Unix milliseconds; both are 0 for none.
	earliest, latest int64
}

// Take reads the records of the given primaries.
func Take(t testing.TB, primaries ...*redistest.Server) Snapshot {
	t.Helper()
	ctx, snapshot := context.Background(), Snapshot{}
	for _, node := range primaries {
		keys, err := node.Client.Keys(ctx, catalog.DefaultPrefix+"*").Result()
		if err != nil {
			t.Fatal(err)
		}
		dumps, ttls := make([]*redis.StringCmd, len(keys)), make([]*redis.DurationCmd, len(keys))
		start := time.Now()
		Batch(t, node.Client, len(keys), func(pipe redis.Pipeliner, i int) {
			dumps[i], ttls[i] = pipe.Dump(ctx, keys[i]), pipe.PTTL(ctx, keys[i])
		})
		end := time.Now()
		for i, key := range keys {
			r := record{value: dumps[i].Val()}
			if ttl := ttls[i].Val(); ttl > 0 {
				r.earliest, r.latest = start.Add(ttl).UnixMilli()-1, end.Add(ttl).UnixMilli()+1
			}
			snapshot[key] = r
		}
	}
	return snapshot
}

// Changed counts the records that differ in a later snapshot. slack allows for
// MIGRATE, and for replication in Redis 6.2, which both restart a key's TTL on arrival.
func (s Snapshot) Changed(later Snapshot, slack time.Duration) int {
	changed := max(len(later)-len(s), 0)
	for key, was := range s {
		now, ok := later[key]
		if !ok || now.value != was.value || now.latest < was.earliest-slack.Milliseconds() || now.earliest > was.latest+slack.Milliseconds() {
			changed++
		}
	}
	return changed
}
