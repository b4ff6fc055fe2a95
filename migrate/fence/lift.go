package fence

import (
	"context"
	"slices"
	"time"

	"example.com/routegate/internal/gate"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/plans"
)

// Lifted is what a rollback has made of the fence.
type Lifted struct {
	Status
	Plan Plan
	// Unreached are the nodes that may have the fence, and could not be asked.
	Unreached shards.Faults
	// Unlisted were fenced, and are no longer part of the deployment.
	Unlisted []string
}

// LiftAll takes every fence of this gate off every node that it can reach, recorded or not, even
// if the gate's own node is down. The record is removed only when nothing is left.
func LiftAll(ctx context.Context, pool *shards.Pool, plan *plans.Plan) Lifted {
	gateNode, _ := pool.Locate(ctx, gate.StateKey)
	record, recordErr := ReadRecord(ctx, gateNode)
	l := Lifted{Plan: NewPlan(plan, gate.State{}, record, time.Time{}, false)}
	t := pool.Discover(ctx, shards.AllNodes)
	l.Status = Converge(ctx, gateNode, t.Nodes, Want{Lifts: true, Plan: l.Plan})
	l.RecordErr = recordErr

	// Where nothing shows that there ever was a fence, a node that cannot be asked does not matter.
	if record == nil && recordErr == nil && len(l.Nodes) == 0 {
		l.Faults = nil
		return l
	}
	for _, node := range t.Nodes {
		if node.Err != nil {
			l.Unreached = append(l.Unreached, node.Fault(node.Err))
		}
	}
	if len(t.Nodes) == 0 {
		l.Unreached = t.Faults
	}
	// Outside a cluster, a replica is no longer listed once it disconnects. Addresses
	// can change, so it takes a shorter list to show that a node is missing.
	if record != nil && len(t.Nodes) > 0 && len(t.Nodes) < len(record.Nodes) && !slices.ContainsFunc(t.Nodes, shards.Node.Clustered) {
		l.Unlisted = without(record.Nodes, addresses(t.Nodes)...)
	}
	if record != nil && !l.Left() {
		l.RecordErr = removeRecord(ctx, gateNode, record)
	}
	return l
}

// Left reports whether a fence may still be up somewhere.
func (l Lifted) Left() bool {
	stays := slices.ContainsFunc(l.Needed, func(c Change) bool { return c.Kind == Lift })
	return stays || len(l.Faults)+len(l.Unreached)+len(l.Unlisted) > 0
}
