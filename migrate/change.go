package migrate

import (
	"context"
	"crypto/rand"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/migrate/gatekeeper"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/verify"
)

const (
	writeTries = 3
	writePause = 300 * time.Millisecond
)

// change starts a history entry.
func (ro *Rollout) change() gatekeeper.Change {
	return gatekeeper.Change{
		ID: rand.Text(), By: ro.By, Reason: ro.Reason,
		Plan: ro.Plan.Name, PlanDigest: ro.Plan.Digest, Environment: ro.Plan.Environment,
	}
}

func (ro *Rollout) ticket(roster verify.Result) *Ticket {
	t := &Ticket{By: ro.By, Reason: ro.Reason, PlanDigest: ro.Plan.Digest, Waivers: waiversUsed(roster)}
	if ro.Plan.Digest != "" {
		t.Requirement = verify.Requirement(ro.Plan)
	}
	return t
}

func waiversUsed(roster verify.Result) []gatekeeper.Waiver {
	var used []gatekeeper.Waiver
	for _, w := range roster.Waivers {
		used = append(used, gatekeeper.Waiver{Publisher: w.Publisher, Reason: w.Reason, Until: w.Until})
	}
	return used
}

// gateWrite changes the gate and returns its new state. retry is set if an earlier call may have done so.
type gateWrite func(store *gatekeeper.Store, retry bool) (gate.State, error)

// write makes a change on the gate's node, and tries again after a transient
// fault, since a write whose reply was lost may have been made. On success it sets
// the result's gate. It returns the node that it last tried.
func (ro *Rollout) write(ctx context.Context, r *Result, changeID string, change gateWrite) (shards.Node, error) {
	sent := false
	for try := 1; ; try++ {
		node, _ := ro.Pool.Locate(ctx, gate.StateKey)
		err := node.Err
		if err == nil {
			err = commit(ctx, r, node, changeID, change, sent)
			if err == nil || !shards.Transient(gateProblem(node, err)) {
				return node, err
			}
			sent = true
		}
		// A node that was down from the start is reported at once, unless a failover is under way.
		if !sent && gateProblem(node, err).Code != finding.RedisUnsettled {
			return node, err
		}
		if try < writeTries && shards.Pause(ctx, time.Duration(try)*writePause) {
			continue
		}
		if sent {
			r.Gate = nil
			r.add(CheckGate, gateFinding(finding.Unknown, finding.GateUnconfirmed,
				"the gate may or may not have changed", "Run `routegate status`, or simply run this again."))
		}
		return node, err
	}
}

// commit makes one try, and waits for the node's replicas if the gate has changed.
func commit(ctx context.Context, r *Result, node shards.Node, changeID string, change gateWrite, retry bool) error {
	conn := node.Client.Conn()
	defer conn.Close()
	state, err := change(gatekeeper.NewStore(conn), retry)
	if err != nil {
		return err
	}
	if unchanged := r.Gate != nil && r.Gate.ChangeID == state.ChangeID; unchanged {
		return nil
	}
	replicated, err := node.Replicated(ctx, conn)
	if err != nil {
		return err
	}
	r.Gate = &Gate{State: state, Changed: state.ChangeID == changeID}
	if !replicated {
		r.add(CheckGate, gateFinding(finding.Warn, finding.GateUnreplicated,
			"the replicas of "+node.Addr+" have not confirmed the change, so a failover could undo it",
			"Check their replication, and run `routegate status` after any failover."))
	}
	return nil
}
