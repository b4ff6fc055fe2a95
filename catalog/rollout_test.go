package catalog_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/internal/testbed/gatetest"
	"example.com/routegate/internal/testbed/redistest"
)

type routePublisher interface {
	Start(ctx context.Context, s catalog.Sandbox) error
	Stop(ctx context.Context, sandboxID, lifecycleID string) (catalog.Outcome, error)
}

// oldPublisher reads no gate, and deletes by execution ID alone.
type oldPublisher struct{ client redis.Cmdable }

var deleteByExecution = redis.NewScript(`
local stored = redis.call('GET', KEYS[1])
if stored and cjson.decode(stored).execution_id == ARGV[1] then return redis.call('DEL', KEYS[1]) end
return 0`)

func (o *oldPublisher) Start(ctx context.Context, s catalog.Sandbox) error {
	return newStore(o.client).Put(ctx, s.ID, catalog.Record{ExecutionID: s.ExecutionID}, s.MaxLength)
}

func (o *oldPublisher) Stop(ctx context.Context, sandboxID, _ string) (catalog.Outcome, error) {
	return "", deleteByExecution.Run(ctx, o.client, []string{catalog.DefaultPrefix + sandboxID}, "e").Err()
}

// tally counts one phase of the rollout.
type tally struct{ replacements, removed atomic.Int64 }

// churn replaces the VMs of its own sandboxes until it is told to end, and then
// stops them all. Each old VM stops after its replacement has started. Redis,
// not a publisher, is asked what is left.
func churn(ending *atomic.Bool, client redis.Cmdable, nodes []routePublisher, worker int, phase *atomic.Pointer[tally]) error {
	random := rand.New(rand.NewPCG(1, uint64(worker)))
	var hosts [32]routePublisher
	sandbox := func(i, round int) catalog.Sandbox {
		s := vm(fmt.Sprintf("s%d-%d", worker, i), fmt.Sprint("l", round))
		s.StartedAt = ownedRecord().StartedAt
		return s
	}
	for round := 0; ; round++ {
		counts, reads, last := phase.Load(), client.Pipeline(), ending.Load()
		for i, previous := range hosts {
			s := sandbox(i, round)
			var err error
			if !last {
				hosts[i] = nodes[random.IntN(len(nodes))]
				err = hosts[i].Start(ctx, s)
			}
			if previous != nil {
				err = errors.Join(err, expect.ErrorOf(previous.Stop(ctx, s.ID, sandbox(i, round-1).LifecycleID)))
				reads.Exists(ctx, catalog.DefaultPrefix+s.ID)
			}
			if err != nil {
				return err
			}
		}
		if last {
			return nil
		}
		replies, err := reads.Exec(ctx)
		if err != nil {
			return err
		}
		for _, reply := range replies {
			counts.removed.Add(1 - reply.(*redis.IntCmd).Val())
			counts.replacements.Add(1)
		}
	}
}

// load runs churn on sixteen goroutines.
type load struct {
	t     *testing.T
	phase atomic.Pointer[tally]
	// end stops every VM, and waits for that.
	end func()
}

func startLoad(t *testing.T, client redis.Cmdable, nodes ...routePublisher) *load {
	var ending atomic.Bool
	var workers sync.WaitGroup
	l := &load{t: t, end: func() { ending.Store(true); workers.Wait() }}
	t.Cleanup(l.end)
	l.phase.Store(&tally{})
	for worker := range 16 {
		workers.Go(func() {
			if err := churn(&ending, client, nodes, worker, &l.phase); err != nil {
				t.Error(err)
			}
		})
	}
	return l
}

// during counts from before a change until there have been enough replacements after it.
func (l *load) during(phase string, replacements int64, change func()) *tally {
	counts := &tally{}
	l.phase.Store(counts)
	change()
	wanted := counts.replacements.Load() + replacements
	deadline := time.Now().Add(5 * time.Minute)
	for counts.replacements.Load() < wanted {
		if l.t.Failed() || time.Now().After(deadline) {
			l.t.Fatalf("%s: the load ended after %d replacements", phase, counts.replacements.Load())
		}
		time.Sleep(20 * time.Millisecond)
	}
	l.t.Logf("%s: %d live routes removed in %d replacements", phase, counts.removed.Load(), counts.replacements.Load())
	return counts
}

// Not parallel: it takes all the CPU there is.
func TestRolloutUnderLoad(t *testing.T) {
	// A primary that is starved of CPU must not be voted out: that loses acknowledged writes.
	cluster := redistest.StartCluster(t, 3, 1, redistest.Options{Config: []string{"cluster-replica-no-failover yes"}})
	client := connectCluster(t, redis.ClusterOptions{Addrs: []string{cluster.Nodes[0].Addr}, ReadTimeout: gatetest.Patient})
	var upgraded []routePublisher
	for i := range 4 {
		upgraded = append(upgraded, running(t, client, config(fmt.Sprint("p", i))))
	}
	applied := func(state catalog.GateState) { awaitApplied(t, client, state, len(upgraded)) }

	old := &oldPublisher{client}
	mixed := startLoad(t, client, old, old, upgraded[0], upgraded[1])
	lostToOld := mixed.during("two old publishers of four", 2000, func() {})
	mixed.end()
	if lostToOld.removed.Load() == 0 {
		t.Error("old publishers removed no live route, so this test cannot see the fault")
	}

	l := startLoad(t, client, upgraded...)
	phases := []*tally{
		l.phase.Load(),
		l.during("closed", 10_000, func() {}),
		l.during("opening", 1000, func() { applied(gatetest.Open(t, client)) }),
		l.during("open, with a failover", 20_000, func() { cluster.Failover(cluster.PrimaryOf(gate.StateKey)) }),
		l.during("rolled back", 10_000, func() { applied(gatetest.RollBack(t, client)) }),
		l.during("opening again", 1000, func() { applied(gatetest.Open(t, client)) }),
		l.during("lost", 10_000, func() { expect.NoError(t, client.Del(ctx, gate.StateKey).Err()) }),
	}
	l.end()
	// A publisher that starts now takes the gate as closed, while the others keep it open.
	restarted := startLoad(t, client, upgraded[0], upgraded[1], running(t, client, config("p4")), running(t, client, config("p5")))
	phases = append(phases, restarted.phase.Load(), restarted.during("lost, with restarted publishers", 10_000, func() {}))
	restarted.end()

	for i, counts := range phases {
		expect.Equal(t, fmt.Sprint("live routes removed in phase ", i), counts.removed.Load(), 0)
	}
	for _, primary := range cluster.Primaries() {
		expect.Equal(t, "routes left behind", primary.Do("KEYS", catalog.DefaultPrefix+"*"), "[]")
	}
}
