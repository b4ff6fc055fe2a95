package fence

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/routegate/internal/gate"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/plans"
)

const (
	// checkEvery is how often a keeper looks at each node.
	checkEvery = 500 * time.Millisecond
	// lookAroundEvery is how often it reads the topology, the gate and the record.
	lookAroundEvery = time.Second
	// calmDown is the pause after a change that the node has denied.
	calmDown = 5 * time.Second
)

// Keeper keeps the fence and its scripts as the gate wants them. Each node
// has a goroutine of its own, so that one which hangs delays no other.
type Keeper struct {
	pool *shards.Pool
	plan *plans.Plan
	// report is told of each change that was made, and of any eviction. It must be safe for concurrent use.
	report func([]Change, shards.Evictions)

	// latest is the last plan that could be read, or one with no fence.
	latest atomic.Pointer[Plan]
}

// NewKeeper needs a pool that nothing else uses.
func NewKeeper(pool *shards.Pool, plan *plans.Plan, report func([]Change, shards.Evictions)) *Keeper {
	k := &Keeper{pool: pool, plan: plan, report: report}
	k.adopt(NewPlan(plan, gate.State{}, nil, time.Time{}, false))
	return k
}

// adopt has a lost script reloaded however full the node is: behind a fence, no delete can free memory without it.
func (k *Keeper) adopt(p Plan) {
	k.latest.Store(&p)
	k.pool.Insist(p.Planned != nil)
}

// Run returns when ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(func() {
		for ok := true; ok; ok = shards.Pause(ctx, lookAroundEvery) {
			k.readStored(ctx)
		}
	})

	stops := map[string]context.CancelFunc{}
	for ok := true; ok; ok = shards.Pause(ctx, lookAroundEvery) {
		t := k.pool.Discover(ctx, shards.AllNodes)
		for _, node := range t.Nodes {
			if stops[node.Addr] == nil && node.Client != nil {
				life, stop := context.WithCancel(ctx)
				stops[node.Addr] = stop
				workers.Go(func() { k.keep(life, node) })
			}
		}
		for _, addr := range without(slices.Collect(maps.Keys(stops)), addresses(t.Nodes)...) {
			if !t.Faults.Block() {
				stops[addr]()
				delete(stops, addr)
			}
		}
	}
}

// readStored reads the whole plan again only if the gate or the record has changed.
func (k *Keeper) readStored(ctx context.Context) {
	node, _ := k.pool.Locate(ctx, gate.StateKey)
	record, err := ReadRecord(ctx, node)
	if err != nil {
		return
	}
	state, err := gate.NewStore(node.Client).Read(ctx)
	known := k.latest.Load()
	if err != nil || (known.trial == nil && known.sameAs(state, record)) {
		return
	}
	if p, _, err := ReadPlan(ctx, k.pool, k.plan); err == nil {
		k.adopt(p)
	}
}

func (k *Keeper) keep(ctx context.Context, node shards.Node) {
	// Users are changed beside the checks, since that needs the gate's node, which may hang.
	var settling sync.WaitGroup
	var busy atomic.Bool
	defer settling.Wait()

	for ok := true; ok; ok = shards.Pause(ctx, checkEvery) {
		if node.Err != nil {
			node = node.Reread(ctx)
		}
		if node.Err != nil {
			continue
		}
		p := *k.latest.Load()
		state, err := inspect(ctx, node, p.Kept())
		if err != nil {
			// A restart shows as an error, and the process that is there now is read at once.
			if node = node.Reread(ctx); node.Err != nil {
				continue
			}
			state, _ = inspect(ctx, node, p.Kept()) // if it fails again, it shows no change
		}
		changes := slices.DeleteFunc(Changes(p.Kept(), state), func(c Change) bool { return c.Err != nil })
		if slices.ContainsFunc(changes, func(c Change) bool { return c.Kind == Load }) {
			made := Reload(ctx, []shards.Node{node}, p).Made
			node = node.Reread(ctx)
			k.tell(made)
		}
		if slices.ContainsFunc(changes, func(c Change) bool { return c.Kind != Load }) && busy.CompareAndSwap(false, true) {
			current := node
			settling.Go(func() {
				defer busy.Store(false)
				k.settle(ctx, current)
			})
		}
	}
}

// tell reports the scripts that one node was given as one change.
func (k *Keeper) tell(made []Change) {
	k.report(slices.CompactFunc(slices.Clone(made), func(a, b Change) bool { return a.Kind == Load && b.Kind == Load }), k.pool.NewEvictions())
}

func (k *Keeper) settle(ctx context.Context, node shards.Node) {
	p, s := Settle(ctx, k.pool, []shards.Node{node.Reread(ctx)}, k.plan)
	if p.plan != nil {
		k.adopt(p)
	}
	k.tell(s.Made)
	if len(s.Made) == 0 && slices.ContainsFunc(s.Faults, func(f shards.Fault) bool { return f.Cause == shards.Denied }) {
		shards.Pause(ctx, calmDown)
	}
}
