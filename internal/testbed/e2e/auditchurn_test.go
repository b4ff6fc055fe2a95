package e2e_test

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/routegate/internal/testbed/stockfleet"
)

// auditPatience is how long a route must stay wrong for an audit to report it.
const auditPatience = time.Second

// hostedVM is a VM, and where it runs or ran.
type hostedVM struct {
	stockfleet.VM
	host *stockfleet.Publisher
}

// plantedFault is a route that is wrong on purpose. Its host is the one whose list shows that.
type plantedFault struct {
	hostedVM
	state string
}

// churn starts, stops and moves sandboxes, and knows the truth about each.
type churn struct {
	hosts                   []*stockfleet.Publisher
	started, stopped, moved atomic.Int64
	// busy is held by each step, so that a check can make the fleet stand still.
	busy sync.RWMutex

	mu sync.Mutex
	// live are the sandboxes that run and were given a route, and faults all that were ever planted.
	live   map[string]hostedVM
	faults map[string]plantedFault
	// stalled are the sandboxes with a step that outlasted auditPatience, as in a failover. Their route really was wrong for that long.
	stalled map[string]bool
}

func (c *churn) locked(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

func (c *churn) plant(vm hostedVM, state string) {
	c.locked(func() {
		delete(c.live, vm.Sandbox)
		c.faults[vm.Sandbox] = plantedFault{vm, state}
	})
}

func (c *churn) planted() (faults map[string]plantedFault) {
	c.locked(func() { faults = maps.Clone(c.faults) })
	return faults
}

// complete repeats a step until Redis takes it, so that every lasting fault is a planted one.
func (c *churn) complete(ctx context.Context, vm hostedVM, step func() error) {
	began := time.Now()
	for step() != nil && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	if time.Since(began) >= auditPatience {
		c.locked(func() { c.stalled[vm.Sandbox] = true })
	}
}

func (c *churn) start(ctx context.Context, vm hostedVM) {
	c.complete(ctx, vm, func() error { return vm.host.Start(vm.VM) })
	c.locked(func() { c.live[vm.Sandbox] = vm })
}

// work takes a step after each pause until stop is closed. One in a hundred deletes is lost, and one in a thousand writes.
func (c *churn) work(ctx context.Context, random *rand.Rand, population int, pause time.Duration, stop <-chan struct{}) {
	var own []hostedVM
	step := func() {
		c.busy.RLock()
		defer c.busy.RUnlock()
		vm := hostedVM{stockfleet.NewVM(), c.hosts[random.IntN(len(c.hosts))]}
		c.started.Add(1)
		if random.IntN(1000) == 0 {
			_ = vm.host.Enter(vm.VM) // these hosts never die
			c.plant(vm, "missing")
			return
		}
		c.start(ctx, vm)
		if own = append(own, vm); len(own) <= population {
			return
		}

		i := random.IntN(len(own))
		old := own[i]
		if random.IntN(5) == 0 {
			own[i] = hostedVM{old.Replacement(), c.hosts[random.IntN(len(c.hosts))]}
			c.start(ctx, own[i])
			c.complete(ctx, old, func() error { return old.host.Stop(old.VM) })
			c.moved.Add(1)
			i = random.IntN(len(own))
			old = own[i]
		}
		own = slices.Delete(own, i, i+1)
		c.stopped.Add(1)
		if random.IntN(100) == 0 {
			old.host.Leave(old.VM)
			c.plant(old, "confirmed")
			return
		}
		c.locked(func() { delete(c.live, old.Sandbox) })
		c.complete(ctx, old, func() error { return old.host.Stop(old.VM) })
	}
	for {
		select {
		case <-stop:
			return
		case <-time.After(pause):
			step()
		}
	}
}

// standingStill calls look while no step is under way.
func (c *churn) standingStill(look func()) {
	c.busy.Lock()
	defer c.busy.Unlock()
	look()
}
