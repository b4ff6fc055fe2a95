package catalog

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/lua"
)

// RequirementError means that the gate is open and this build does not meet
// its requirement.
type RequirementError struct {
	// Standing is Outdated or Undecided, and Detail the text from Requirement.Judge.
	Standing Standing
	Detail   string
}

func (e *RequirementError) Error() string {
	if e.Standing == Outdated {
		return "the gate is open, and this publisher runs " + e.Detail + ": upgrade it, or roll the gate back"
	}
	return "the gate is open, and this publisher cannot be shown to meet its requirement: " + e.Detail
}

//go:embed beat.lua
var beatSource string

// follower keeps a publisher's view of the gate and its entry in the registry.
// One goroutine at a time may call register, poll and deregister.
type follower struct {
	gate     *Gate
	limit    *limit
	beat     script
	instance string
	report   report // its epoch is the one acknowledged

	mu      sync.Mutex
	state   GateState
	problem error
	writing map[bool]int // writes in flight, by whether the gate was enabled when they began
}

func newFollower(store *Store, c Config) *follower {
	scripts := map[lua.Contract]string{lua.OwnerDelete: store.ownerDelete.sha, lua.LegacyDelete: store.legacyDelete.sha}
	return &follower{
		gate:     NewGate(store.client),
		limit:    store.limit,
		beat:     newScript(luaSnapshot + beatSource),
		instance: c.Instance,
		report:   report{Format: format, Addr: c.Addr, Build: Build{c.Version, c.Commit, scripts}},
		writing:  map[bool]int{},
	}
}

// register succeeds only with the entry stored and the gate read: there is no
// earlier state to fall back on.
func (f *follower) register(ctx context.Context) error {
	if err := f.gate.makeRoom(ctx, f.limit); err != nil {
		return err
	}
	if err := f.exchange(ctx); err != nil {
		// The entry may be there, and would block as a silent publisher.
		return errors.Join(err, f.deregister(context.WithoutCancel(ctx)))
	}
	if f.acknowledge() {
		_ = f.exchange(ctx) // the first poll repeats it
	}
	return nil
}

// poll reads the gate and reports. Every report is a whole entry, so one that
// was lost in a restart, failover or eviction comes back.
func (f *follower) poll(ctx context.Context) error {
	f.acknowledge()
	err := f.exchange(ctx)
	if f.acknowledge() {
		err = f.exchange(ctx)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.problem = err
	return err
}

func (f *follower) exchange(ctx context.Context) error {
	value, err := json.Marshal(f.report)
	if err != nil {
		return err
	}
	reply, err := within(ctx, f.limit, func(ctx context.Context) (string, error) {
		return f.beat.run(ctx, f.gate.client, []string{GateKey, HeartbeatsKey}, f.instance, value).Text()
	})
	if err == nil {
		return f.adopt(snapshot(reply))
	}
	err = fmt.Errorf("send a heartbeat: %w", err)
	if !refused(err) {
		f.findPrimary(ctx)
		return err
	}
	// A rollback must arrive even while Redis refuses the heartbeat.
	if stored, readErr := within(ctx, f.limit, f.gate.snapshot); readErr == nil {
		return errors.Join(err, f.adopt(stored))
	}
	return err
}

// findPrimary has a cluster client read its slot map before the next poll: a
// primary that hangs sends no redirect to its successor. ForEachMaster does
// that from a node picked at random, which may be the one that hangs.
func (f *follower) findPrimary(ctx context.Context) {
	c, ok := f.gate.client.(cluster)
	if !ok {
		return
	}
	if !f.limit.native {
		c.ReloadState(ctx) // a try could not be cut short, and would hold up the next
		return
	}
	for range 3 {
		_, err := within(ctx, f.limit.withTimeout(f.limit.timeout/4), func(ctx context.Context) (struct{}, error) {
			err := c.ForEachMaster(ctx, func(context.Context, *redis.Client) error { return nil })
			return struct{}{}, errors.Join(err, ctx.Err())
		})
		if err == nil {
			return
		}
	}
}

// adopt follows any readable gate, also to a lower epoch: after a failover
// that lost a change, what is stored is what every other publisher sees.
func (f *follower) adopt(stored snapshot) error {
	state, err := stored.decode()
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if state.Epoch == 0 && f.state.Epoch != 0 {
		return fmt.Errorf("the gate has vanished since epoch %d", f.state.Epoch)
	}
	f.state = state
	if !state.Enabled {
		return nil
	}
	if standing, detail := state.Requirement.Judge(f.report.Build); standing != Current {
		return &RequirementError{standing, detail}
	}
	return nil
}

// acknowledge moves the report to the state last seen, once no write begun
// under the opposite state is in flight. It reports whether that is news.
func (f *follower) acknowledge() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.writing[!f.state.Enabled] > 0 || f.report.Epoch == f.state.Epoch && f.report.Enabled == f.state.Enabled {
		return false
	}
	f.report.Epoch, f.report.Enabled = f.state.Epoch, f.state.Enabled
	return true
}

// beginWrite says whether the gate is enabled. The answer goes back to endWrite.
func (f *follower) beginWrite() (enabled bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.writing[f.state.Enabled]++
	return f.state.Enabled
}

func (f *follower) endWrite(enabled bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.writing[enabled]--
}

func (f *follower) status() (GateState, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.state, f.problem
}

func (f *follower) deregister(ctx context.Context) error {
	_, err := within(ctx, f.limit, func(ctx context.Context) (int64, error) {
		return f.gate.client.HDel(ctx, HeartbeatsKey, f.instance).Result()
	})
	if err != nil {
		return fmt.Errorf("remove the heartbeat: %w", err)
	}
	return nil
}
