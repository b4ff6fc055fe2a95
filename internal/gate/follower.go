package gate

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/rediscall"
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

// Follower keeps a publisher's view of the gate and its entry in the registry.
// One goroutine at a time may call Register, Poll and Deregister.
type Follower struct {
	gate     *Store
	limit    rediscall.Limit
	beat     rediscall.Script
	instance string
	report   report // its epoch is the one acknowledged

	mu      sync.Mutex
	state   State
	problem error
	writing map[bool]int // writes in flight, by whether the gate was enabled when they began
}

// NewFollower does not contact Redis.
func NewFollower(client redis.Cmdable, limit rediscall.Limit, instance, addr string, build Build) *Follower {
	return &Follower{
		gate:     NewStore(client),
		limit:    limit,
		beat:     rediscall.NewScript(LuaSnapshot + beatSource),
		instance: instance,
		report:   report{Format: Format, Addr: addr, Build: build},
		writing:  map[bool]int{},
	}
}

// Register succeeds only with the entry stored and the gate read: there is no
// earlier state to fall back on.
func (f *Follower) Register(ctx context.Context) error {
	if err := f.gate.makeRoom(ctx, f.limit); err != nil {
		return err
	}
	if err := f.exchange(ctx); err != nil {
		// The entry may be there, and would block as a silent publisher.
		return errors.Join(err, f.Deregister(context.WithoutCancel(ctx)))
	}
	if f.acknowledge() {
		_ = f.exchange(ctx) // the first poll repeats it
	}
	return nil
}

// Poll reads the gate and reports. Every report is a whole entry, so one that
// was lost in a restart, failover or eviction comes back.
func (f *Follower) Poll(ctx context.Context) error {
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

func (f *Follower) exchange(ctx context.Context) error {
	value, err := json.Marshal(f.report)
	if err != nil {
		return err
	}
	reply, err := rediscall.Within(ctx, f.limit, func(ctx context.Context) (string, error) {
		return f.beat.Run(ctx, f.gate.client, []string{StateKey, HeartbeatsKey}, f.instance, value).Text()
	})
	if err == nil {
		return f.adopt(Snapshot(reply))
	}
	err = fmt.Errorf("send a heartbeat: %w", err)
	if !rediscall.Refused(err) {
		f.findPrimary(ctx)
		return err
	}
	// A rollback must arrive even while Redis refuses the heartbeat.
	stored, readErr := rediscall.Within(ctx, f.limit, f.gate.Snapshot)
	if readErr == nil {
		return errors.Join(err, f.adopt(stored))
	}
	return err
}

// findPrimary has a cluster client read its slot map before the next poll: a
// primary that hangs sends no redirect to its successor. ForEachMaster does
// that from a node picked at random, which may be the one that hangs.
func (f *Follower) findPrimary(ctx context.Context) {
	c, ok := f.gate.client.(rediscall.Cluster)
	if !ok {
		return
	}
	if !f.limit.Native {
		c.ReloadState(ctx) // a try could not be cut short, and would hold up the next
		return
	}
	for range 3 {
		_, err := rediscall.Within(ctx, f.limit.WithTimeout(f.limit.Timeout/4), func(ctx context.Context) (struct{}, error) {
			err := c.ForEachMaster(ctx, func(context.Context, *redis.Client) error { return nil })
			return struct{}{}, errors.Join(err, ctx.Err())
		})
		if err == nil {
			return
		}
	}
}

// adopt follows any readable gate, also to a lower epoch: after a failover
// that lost a change, what is stored is what every other publisher sees. The
// heartbeats then name the lost state until the gate is changed again, since
// nothing else in Redis shows it.
func (f *Follower) adopt(stored Snapshot) error {
	state, err := stored.Decode()
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if state.Epoch == 0 && f.state.Epoch != 0 {
		return fmt.Errorf("the gate has vanished since epoch %d", f.state.Epoch)
	}
	switch {
	case state.Epoch > f.state.Epoch:
		f.report.Lost = Position{}
	case state.Epoch < f.state.Epoch && f.report.Lost.Epoch == 0:
		f.report.Lost = Position{f.state.Epoch, f.state.Enabled}
	}
	f.state = state
	if !state.Enabled {
		return nil
	}
	standing, detail := state.Requirement.judgeStart(f.report.Build)
	if standing != Current {
		return &RequirementError{standing, detail}
	}
	return nil
}

// acknowledge moves the report to the state last seen, once no write begun
// under the opposite state is in flight. It reports whether that is news.
func (f *Follower) acknowledge() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	oppositeWrites := f.writing[!f.state.Enabled] > 0
	acknowledged := f.report.Epoch == f.state.Epoch && f.report.Enabled == f.state.Enabled
	if oppositeWrites || acknowledged {
		return false
	}
	f.report.Epoch, f.report.Enabled = f.state.Epoch, f.state.Enabled
	return true
}

// BeginWrite says whether the gate is enabled. The answer goes back to EndWrite.
func (f *Follower) BeginWrite() (enabled bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.writing[f.state.Enabled]++
	return f.state.Enabled
}

// EndWrite ends the write that BeginWrite began.
func (f *Follower) EndWrite(enabled bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.writing[enabled]--
}

// Status returns the gate as last read, and what was wrong at the last poll.
func (f *Follower) Status() (State, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.state, f.problem
}

// Deregister removes the heartbeat.
func (f *Follower) Deregister(ctx context.Context) error {
	_, err := rediscall.Within(ctx, f.limit, func(ctx context.Context) (int64, error) {
		return f.gate.client.HDel(ctx, HeartbeatsKey, f.instance).Result()
	})
	if err != nil {
		return fmt.Errorf("remove the heartbeat: %w", err)
	}
	return nil
}
