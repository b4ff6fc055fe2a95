package gatekeeper

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/rediscall"
	"example.com/routegate/migrate/shards"
)

// Reading is all that Redis holds about the gate at one moment.
type Reading struct {
	State      gate.State
	History    []HistoryEntry
	Heartbeats []gate.Heartbeat
	// Lost is the last change, if Redis has lost it.
	Lost *Loss
	// Now is by Redis's clock, and localNow the same moment by this machine's.
	Now, localNow time.Time
}

// Intended is the state that the operators last gave the gate, even if Redis has lost it.
func (g *Reading) Intended() gate.State {
	if g.Lost != nil {
		return g.Lost.State
	}
	return g.State
}

// Local turns a time by Redis's clock into one by this machine's.
func (g *Reading) Local(t time.Time) time.Time { return g.localNow.Add(t.Sub(g.Now)) }

// OpenSince is when the gate opened, by this machine's clock, and zero while it is closed.
func (g *Reading) OpenSince() time.Time {
	if !g.State.Enabled {
		return time.Time{}
	}
	return g.Local(g.State.OpenSince())
}

// Environment is the one that this Redis belongs to, or "".
func (g *Reading) Environment() string { return Environment(g.State, g.History) }

// Promised returns the SHAs that an open gate pins. The reading may be nil.
func (g *Reading) Promised() []string {
	if g == nil || !g.State.Enabled {
		return nil
	}
	return g.State.Requirement.SHAs()
}

// Read returns nil if the gate itself cannot be read. It reads the gate last:
// otherwise a change made meanwhile would look like one that Redis has lost.
func Read(ctx context.Context, node shards.Node) (*Reading, Troubles) {
	if node.Err != nil {
		return nil, Explain(node, node.Err)
	}
	store := NewStore(node.Client)
	history, historyErr := store.History(ctx)
	heartbeats, heartbeatsErr := store.Heartbeats(ctx)
	state, stateErr := store.Read(ctx)
	now, clockErr := node.Client.Time(ctx).Result()
	if err := cmp.Or(stateErr, clockErr); err != nil {
		return nil, Explain(node, err)
	}
	reading := &Reading{State: state, History: history, Heartbeats: heartbeats, Now: now, localNow: time.Now()}
	if loss, lost := Lost(state, history, heartbeats); lost {
		reading.Lost = &loss
	}
	troubles := Explain(node, historyErr)
	if damagedEntry := errors.Is(historyErr, ErrHistoryUnreadable) && !rediscall.WrongType(historyErr); damagedEntry && state.Epoch > 0 {
		troubles[0].harmless = true // the gate itself is there, so the entry decides nothing
	}
	return reading, append(troubles, Explain(node, heartbeatsErr)...)
}

// ReadHeartbeats reads them alone, from wherever the gate is now.
func ReadHeartbeats(ctx context.Context, pool *shards.Pool) ([]gate.Heartbeat, Troubles) {
	node, _ := pool.Locate(ctx, gate.StateKey)
	if node.Err != nil {
		return nil, Explain(node, node.Err)
	}
	heartbeats, err := gate.NewStore(node.Client).Heartbeats(ctx)
	return heartbeats, Explain(node, err)
}

// Trouble is an error that was met at the gate: a fault of its node, or else of what is stored.
type Trouble struct {
	Fault    *shards.Fault
	Err      error
	harmless bool
}

// Troubles are those of one piece of work.
type Troubles []Trouble

// Explain sorts an error from the gate's node. It returns nothing for nil.
func Explain(node shards.Node, err error) Troubles {
	if err == nil {
		return nil
	}
	for _, own := range []error{gate.ErrNewer, gate.ErrUnreadable, ErrOtherEnvironment, ErrHistoryUnreadable} {
		if errors.Is(err, own) {
			return Troubles{{Err: err}}
		}
	}
	if rediscall.WrongType(err) {
		return Troubles{{Err: err}}
	}
	// Only the node's own words are kept, so that one fault reads the same whichever check met it.
	if refusal, ok := errors.AsType[redis.Error](err); ok {
		err = refusal
	}
	return Troubles{{Fault: new(node.Fault(err)), Err: err}}
}

// Block reports whether the work is incomplete.
func (ts Troubles) Block() bool {
	return slices.ContainsFunc(ts, func(t Trouble) bool { return !t.harmless })
}

// Lasting reports whether something stored is at fault, which no waiting mends.
func (ts Troubles) Lasting() bool {
	return slices.ContainsFunc(ts, func(t Trouble) bool { return t.Fault == nil && !t.harmless })
}
