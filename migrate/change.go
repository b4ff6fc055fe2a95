package migrate

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/verify"
)

const (
	writeTries = 3
	writePause = 300 * time.Millisecond
)

func (ro *Rollout) change() gate.Change {
	return gate.Change{ID: rand.Text(), By: ro.By, Reason: ro.Reason, Plan: ro.Plan.Name, PlanDigest: ro.Plan.Digest}
}

// open opens the gate on the strength of a round that has just passed. It
// returns an obstacle if the round no longer holds and must be made again;
// any other trouble is added to the round's result.
func (ro *Rollout) open(ctx context.Context, r round, deadline time.Time) (obstacle *finding.Finding) {
	change := ro.change()
	change.Requirement = verify.Requirement(ro.Plan)
	change.Counts = &gate.Counts{
		Lifecycle: r.Records.Lifecycle, Legacy: r.Records.Legacy, Unverifiable: r.Records.Unverifiable, Publishers: len(r.Publishers),
	}
	for _, w := range r.waivers {
		change.Waivers = append(change.Waivers, gate.Waiver{Publisher: w.Publisher, Reason: w.Reason, Until: w.Until})
	}
	judged := r.Gate.State

	node, err := ro.write(ctx, r.Result, change.ID, func(read *gate.Store, retry bool) (gate.State, error) {
		if !judged.Enabled && !retry {
			return read.Open(ctx, judged.Epoch, r.heartbeats, change)
		}
		// A retry only finds out whether the write was made: by now the probes are too old to make it.
		state, err := read.Read(ctx)
		if err == nil && state.ChangeID != change.ID && (!judged.Enabled || state.ChangeID != judged.ChangeID) {
			err = gate.ErrEpochMoved
		}
		return state, err
	})
	switch {
	case errors.Is(err, gate.ErrEpochMoved), errors.Is(err, gate.ErrNewPublisher):
		return new(gateFinding(finding.Unknown, finding.GateContended,
			"the fleet, the gate or its node kept changing between the check and the write", "Run apply again, with --wait."))
	case err != nil:
		r.add(CheckGate, gateProblem(node, err))
	case ro.Wait > 0:
		ro.awaitAcknowledgements(ctx, r.Result, deadline)
	}
	return nil
}

// Rollback closes the gate. It needs only the gate's node.
func (ro *Rollout) Rollback(ctx context.Context) Result {
	deadline := time.Now().Add(ro.Wait)
	r, change := ro.result("rollback"), ro.change()
	node, err := ro.write(ctx, r, change.ID, func(read *gate.Store, _ bool) (gate.State, error) {
		return read.RollBack(ctx, change)
	})
	switch {
	case err != nil:
		r.add(CheckGate, gateProblem(node, err))
	case r.Gate.Enabled:
		r.add(CheckGate, superseded(r.Gate.State))
	default:
		r.add(CheckGate, gateFinding(finding.Warn, finding.GateRolledBack,
			"closing the gate brings the original race back: a late delete can again remove a replacement's route",
			"Publishers that follow the gate write legacy records again; a stock fleet is not steered by it."))
		if ro.Wait > 0 {
			ro.awaitAcknowledgements(ctx, r, deadline)
		}
	}
	return r.ended(ctx)
}

// write calls step on the gate's node, and again if the node failed in a way
// that may pass, since a write whose reply was lost may have been made. On
// success it sets the result's gate. It returns the node that it last tried.
func (ro *Rollout) write(
	ctx context.Context, r *Result, changeID string, step func(read *gate.Store, retry bool) (gate.State, error),
) (shards.Node, error) {
	sent := false
	for try := 1; ; try++ {
		node, _ := ro.Pool.Locate(ctx, gate.StateKey)
		err := node.Err
		if err == nil {
			err = commit(ctx, r, node, changeID, func(read *gate.Store) (gate.State, error) { return step(read, sent) })
			if err == nil || !shards.Passing(gateProblem(node, err)) {
				return node, err
			}
			sent = true
		}
		if !sent && gateProblem(node, err).Code != finding.RedisUnsettled {
			return node, err
		}
		if try == writeTries || !shards.Pause(ctx, time.Duration(try)*writePause) {
			if sent {
				r.Gate = nil
				r.add(CheckGate, gateFinding(finding.Unknown, finding.GateUnconfirmed,
					"the gate may or may not have changed", "Run `routegate status`, or simply run this again."))
			}
			return node, err
		}
	}
}

func commit(ctx context.Context, r *Result, node shards.Node, changeID string, step func(*gate.Store) (gate.State, error)) error {
	conn := node.Client.Conn()
	defer conn.Close()
	state, err := step(gate.NewStore(conn))
	if err != nil || r.Gate != nil && r.Gate.ChangeID == state.ChangeID {
		return err
	}
	replicated, deposed := node.Replicated(ctx, conn)
	if deposed != nil {
		return deposed
	}
	r.Gate = &Gate{State: state, Changed: state.ChangeID == changeID}
	if !replicated {
		r.add(CheckGate, gateFinding(finding.Warn, finding.GateUnreplicated,
			"the replicas of "+node.Addr+" have not confirmed the change, so a failover could undo it",
			"Check their replication, and run `routegate status` after any failover."))
	}
	return nil
}
