package catalog_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/testbed/redistest"
)

type routePublisher interface {
	Start(ctx context.Context, s catalog.Sandbox) error
	Stop(ctx context.Context, sandboxID, lifecycleID string) (catalog.Outcome, error)
}

// oldPublisher reads no gate, and deletes by execution ID alone.
type oldPublisher struct {
	client redis.Cmdable
	vms    atomic.Int64
}

var deleteByExecution = redis.NewScript(`
local stored = redis.call('GET', KEYS[1])
if stored and cjson.decode(stored).execution_id == ARGV[1] then return redis.call('DEL', KEYS[1]) end
return 0`)

func (o *oldPublisher) Start(ctx context.Context, s catalog.Sandbox) error {
	return newStore(o.client).Put(ctx, s.ID, catalog.Record{ExecutionID: s.ExecutionID}, s.MaxLength)
}

func (o *oldPublisher) Stop(ctx context.Context, sandboxID, _ string) (catalog.Outcome, error) {
	defer o.vms.Add(-1)
	return "", deleteByExecution.Run(ctx, o.client, []string{catalog.DefaultPrefix + sandboxID}, "e").Err()
}

// tally counts one phase of the rollout.
type tally struct{ replacements, removed, errors atomic.Int64 }

func (c *tally) String() string {
	return fmt.Sprintf("%d live routes removed in %d replacements, %d failed calls", c.removed.Load(), c.replacements.Load(), c.errors.Load())
}

type fleet struct {
	mu    sync.Mutex
	nodes []routePublisher
	phase atomic.Pointer[tally]
}

func (f *fleet) place(random *rand.Rand) routePublisher {
	f.mu.Lock()
	defer f.mu.Unlock()
	node := f.nodes[random.IntN(len(f.nodes))]
	if old, ok := node.(*oldPublisher); ok {
		old.vms.Add(1)
	}
	return node
}

// churn replaces the VMs of its own sandboxes, and stops each old VM after its
// replacement has started. Redis, not a publisher, is asked what is left.
func (f *fleet) churn(until context.Context, client redis.Cmdable, worker int) {
	const size = 32
	random := rand.New(rand.NewPCG(1, uint64(worker)))
	var previous [size]routePublisher
	for round := 0; until.Err() == nil; round++ {
		counts, reads := f.phase.Load(), client.Pipeline()
		lifecycle := fmt.Sprint("l", round)
		for i := range previous {
			s, node := vm(fmt.Sprintf("s%d-%d", worker, i), lifecycle), f.place(random)
			err := node.Start(ctx, s)
			if round > 0 {
				if err == nil {
					reads.Get(ctx, catalog.DefaultPrefix+s.ID)
				}
				err = errors.Join(err, errorOf(previous[i].Stop(ctx, s.ID, fmt.Sprint("l", round-1))))
			}
			if previous[i] = node; err != nil {
				counts.errors.Add(1)
			}
		}
		replies, _ := reads.Exec(ctx)
		for _, reply := range replies {
			value, err := reply.(*redis.StringCmd).Result()
			switch {
			case errors.Is(err, redis.Nil), strings.Contains(value, "lifecycle_id") && !strings.Contains(value, `"`+lifecycle+`"`):
				counts.removed.Add(1)
			case err != nil:
				counts.errors.Add(1)
				continue
			}
			counts.replacements.Add(1)
		}
	}
}

// Not parallel: it takes all the CPU there is.
func TestRolloutUnderLoad(t *testing.T) {
	const wanted = 100_000
	// A primary that is starved of CPU must not be voted out: that loses acknowledged writes.
	cluster := redistest.StartCluster(t, 3, 1, redistest.Options{Config: []string{"cluster-replica-no-failover yes"}})
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{cluster.Nodes[0].Addr}, ContextTimeoutEnabled: true, ReadTimeout: patient})
	t.Cleanup(func() { client.Close() })
	old := &oldPublisher{client: client}
	f := &fleet{nodes: []routePublisher{old, old, running(t, client, config("p2")), running(t, client, config("p3"))}}
	before, switching, after := &tally{}, &tally{}, &tally{}
	f.phase.Store(before)

	until, stop := context.WithCancel(ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop()
	for worker := range 16 {
		workers.Go(func() { f.churn(until, client, worker) })
	}
	await := func(what string, done func() bool) {
		t.Helper()
		for deadline := time.Now().Add(5 * time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("gave up waiting for %s: %s", what, f.phase.Load())
			}
		}
	}

	await("churn in the mixed fleet", func() bool { return before.replacements.Load() >= 2000 })
	for i := range 2 {
		upgraded := running(t, client, config(fmt.Sprint("p", i)))
		f.mu.Lock()
		f.nodes[i] = upgraded
		f.mu.Unlock()
	}
	await("the old publishers to drain", func() bool { return old.vms.Load() == 0 })

	f.phase.Store(switching)
	opened := openGate(t, client)
	awaitApplied(t, client, opened, len(f.nodes))
	f.phase.Store(after)

	await("churn under the open gate", func() bool { return after.replacements.Load() >= wanted/4 })
	cluster.Failover(cluster.PrimaryOf(gate.StateKey))
	atFailover := after.replacements.Load()
	await("churn after the failover", func() bool { return after.replacements.Load() >= max(wanted, atFailover+wanted/10) })
	awaitApplied(t, client, opened, len(f.nodes))
	stop()
	workers.Wait()

	t.Logf("before the gate opened: %s", before)
	t.Logf("until all had applied it: %s", switching)
	t.Logf("after, with a failover at %d: %s", atFailover, after)
	if before.removed.Load() == 0 {
		t.Error("no live route was removed before the gate opened, so this test cannot see the fault")
	}
	equal(t, "live routes removed under the open gate", after.removed.Load(), 0)
}
