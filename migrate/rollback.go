package migrate

import (
	"context"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/migrate/gatekeeper"
	"example.com/routegate/verify"
)

// Rollback closes the gate, for which it needs only the gate's node. It then lifts the fence, if there is one.
func (ro *Rollout) Rollback(ctx context.Context) Result {
	deadline := time.Now().Add(ro.Wait)
	r, change := ro.result("rollback"), ro.change()
	r.Ticket = ro.ticket(verify.Result{})
	node, err := ro.write(ctx, r, change.ID, func(store *gatekeeper.Store, _ bool) (gate.State, error) {
		return store.RollBack(ctx, change)
	})
	switch {
	case err != nil:
		r.add(CheckGate, gateProblem(node, err))
	case r.Gate.Enabled:
		r.add(CheckGate, superseded(r.Gate.State))
	default:
		r.add(CheckGate, gateFinding(finding.Warn, finding.GateRolledBack,
			"closing the gate brings the original race back: a late delete by an old build can again remove a replacement's route",
			"Publishers that follow the gate write legacy records again. Unmodified E2B publishers never read it."))
		ro.liftFence(ctx, r, plannedFence(ro.Plan, nil, false))
		if ro.Wait > 0 {
			ro.awaitAcknowledgements(ctx, r, deadline)
		} else {
			// They are for the report only: a damaged registry must not spoil a rollback.
			heartbeats, _ := gate.NewStore(node.Client).Heartbeats(ctx)
			r.Gate.Acknowledgements = acknowledgements(r.Gate.State, heartbeats)
		}
	}
	return ro.finish(ctx, r)
}
