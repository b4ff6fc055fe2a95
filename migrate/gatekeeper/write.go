package gatekeeper

import (
	"context"
	"errors"
	"time"

	"example.com/routegate/internal/gate"
	"example.com/routegate/migrate/shards"
)

const (
	writeTries = 3
	writePause = 300 * time.Millisecond
)

// Written is what came of a change of the gate.
type Written struct {
	// State is nil if the change was not made, or may not have been. Changed is set if this change is its last.
	State   *gate.State
	Changed bool
	// Contended is set if the gate or the registry changed after they were judged.
	Contended bool
	// Unconfirmed is set if a write was sent, and no answer came.
	Unconfirmed bool
	// UnreplicatedOn names the node, if its replicas have not confirmed the change.
	UnreplicatedOn string
	Troubles       Troubles
}

// Open opens the gate that was judged, or gives it a new requirement. If upToDate, it only confirms that the gate is still as it was.
func Open(ctx context.Context, pool *shards.Pool, judged gate.State, heartbeats []gate.Heartbeat, upToDate bool, change Change) Written {
	return write(ctx, pool, change.ID, func(store *Store, retry bool) (gate.State, error) {
		if !upToDate && !retry {
			return store.Open(ctx, judged.Epoch, heartbeats, change)
		}
		// A retry only finds out whether the write was made: by now the probes are too old to make it.
		state, err := store.Read(ctx)
		written := state.ChangeID == change.ID
		stillUpToDate := upToDate && state.ChangeID == judged.ChangeID
		if err == nil && !written && !stillUpToDate {
			err = ErrEpochMoved
		}
		return state, err
	})
}

// RollBack closes the gate.
func RollBack(ctx context.Context, pool *shards.Pool, change Change) Written {
	return write(ctx, pool, change.ID, func(store *Store, _ bool) (gate.State, error) { return store.RollBack(ctx, change) })
}

// attempt changes the gate and returns its new state. retry is set if an earlier call may have done so.
type attempt func(store *Store, retry bool) (gate.State, error)

// write tries again after a transient fault, since a write whose reply was lost may have been made.
func write(ctx context.Context, pool *shards.Pool, changeID string, change attempt) Written {
	sent := false
	for try := 1; ; try++ {
		node, _ := pool.Locate(ctx, gate.StateKey)
		w := Written{Troubles: Explain(node, node.Err)}
		if node.Err == nil {
			w = commit(ctx, node, changeID, change, sent)
		}
		if len(w.Troubles) == 0 || w.Troubles[0].Fault == nil {
			return w
		}
		fault := w.Troubles[0].Fault
		if node.Err == nil && !fault.Transient() {
			return w
		}
		sent = sent || node.Err == nil
		// A node that was down from the start is reported at once, unless a failover is under way.
		worthRepeating := sent || fault.Cause == shards.Unsettled
		if !worthRepeating || try == writeTries || !shards.Pause(ctx, time.Duration(try)*writePause) {
			w.Unconfirmed = sent
			return w
		}
	}
}

// commit makes one try, and waits for the node's replicas if the gate has changed.
func commit(ctx context.Context, node shards.Node, changeID string, change attempt, retry bool) Written {
	conn := node.Client.Conn()
	defer conn.Close()
	state, err := change(NewStore(conn), retry)
	if errors.Is(err, ErrEpochMoved) || errors.Is(err, ErrNewPublisher) {
		return Written{Contended: true}
	}
	w := Written{State: &state, Changed: state.ChangeID == changeID}
	replicated := true
	if err == nil && w.Changed {
		replicated, err = node.Replicated(ctx, conn)
	}
	if err != nil {
		return Written{Troubles: Explain(node, err)}
	}
	if !replicated {
		w.UnreplicatedOn = node.Addr
	}
	return w
}
