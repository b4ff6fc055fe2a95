package migrate

import (
	"context"
	"errors"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/migrate/gatekeeper"
	"example.com/routegate/verify"
)

// ApplyOptions are apply's own flags.
type ApplyOptions struct{ DryRun, AfterRollback, Downgrade bool }

// Apply makes every check, pinning as it goes. If all pass, it raises the plan's fence and
// opens the gate, or gives an open gate the plan's requirement.
func (ro *Rollout) Apply(ctx context.Context, opts ApplyOptions) Result {
	m := mode{command: "apply", checks: everyCheck, effect: applies, apply: &opts}
	if opts.DryRun {
		m.effect = readOnly
	}
	r := ro.run(ctx, m)
	r.DryRun, r.Ticket = opts.DryRun, ro.ticket(r.memory.roster)
	r.Ticket.Changes, r.Ticket.Downgrade = r.changes, opts.Downgrade
	return ro.finish(ctx, r.Result)
}

// open acts on a round that has just passed. It reports true if the round no longer
// holds and must be made again; any other trouble is added to the round's result.
func (ro *Rollout) open(ctx context.Context, m mode, r *round, deadline time.Time) (contended bool) {
	// A gate opens behind its fence. An open gate changes first, since only that write shows that this run's plan wins.
	if !r.gate.state.Enabled {
		ro.applyFence(ctx, m, r)
	}
	if !r.passed() {
		return false
	}

	change := ro.change()
	change.Requirement, change.Waivers = verify.Requirement(ro.Plan), waiversUsed(r.memory.roster)
	change.Counts = &gatekeeper.Counts{
		Lifecycle: r.Records.Lifecycle, Legacy: r.Records.Legacy, Unverifiable: r.Records.Unverifiable, Publishers: len(r.Publishers),
	}
	judged, pending := r.gate.state, r.Gate.Pending
	upToDate := judged.Enabled && r.gate.lost == nil && len(pending) == 0

	node, err := ro.write(ctx, r.Result, change.ID, func(store *gatekeeper.Store, retry bool) (gate.State, error) {
		if !upToDate && !retry {
			return store.Open(ctx, judged.Epoch, r.heartbeats, change)
		}
		// A retry only finds out whether the write was made: by now the probes are too old to make it.
		state, err := store.Read(ctx)
		written := state.ChangeID == change.ID
		stillUpToDate := upToDate && state.ChangeID == judged.ChangeID
		if err == nil && !written && !stillUpToDate {
			err = gatekeeper.ErrEpochMoved
		}
		return state, err
	})
	if errors.Is(err, gatekeeper.ErrEpochMoved) || errors.Is(err, gatekeeper.ErrNewPublisher) {
		return true
	}
	if err != nil {
		r.add(CheckGate, gateProblem(node, err))
		return false
	}
	ro.applyFence(ctx, m, r)
	ro.tryFence(ctx, r)
	r.changes = pending
	if !r.passed() {
		return false
	}
	r.Gate.Promise = PromiseHolds
	if ro.Wait > 0 {
		ro.awaitAcknowledgements(ctx, r.Result, deadline)
	}
	return false
}

func keptChanging() finding.Finding {
	return gateFinding(finding.Unknown, finding.GateContended,
		"the fleet, the gate or its node kept changing between the check and the write", "Run apply again, with --wait.")
}
