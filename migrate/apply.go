package migrate

import (
	"context"
	"crypto/rand"
	"time"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/route"
	"example.com/routegate/migrate/fence"
	"example.com/routegate/migrate/gatekeeper"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/verify"
)

// ApplyOptions are apply's own flags.
type ApplyOptions struct{ DryRun, AfterRollback, Downgrade bool }

// Apply makes every check, pinning as it goes. If all pass, it raises the plan's fence and
// opens the gate, or gives an open gate the plan's requirement.
func (ro *Rollout) Apply(ctx context.Context, opts ApplyOptions) Result {
	s := everything("apply")
	s.apply = &opts
	var then commit
	if !opts.DryRun {
		ro.reloadIfFull(ctx)
		s.effect = applies
		then = func(f facts, r *Result, deadline time.Time) bool { return ro.open(ctx, f, r, deadline) }
	}
	f, r := ro.run(ctx, s, then)

	r.DryRun, r.Ticket = opts.DryRun, ro.ticket()
	r.Ticket.Downgrade = opts.Downgrade
	if f.fleet != nil {
		r.Ticket.Waivers = waiversUsed(f.fleet.roster)
	}
	if r.Gate != nil && r.Gate.Changed {
		r.Ticket.Changes = f.gate.Pending
	}
	return ro.finish(ctx, r)
}

// open changes the fence and then the gate. The fence goes first, so that the gate opens
// behind it, and so that a fence which fails its trial leaves the gate as it was.
func (ro *Rollout) open(ctx context.Context, f facts, r *Result, deadline time.Time) (done bool) {
	plan := f.fence.Plan
	raising := fence.NewRaising(ro.Pool, plan)
	var written gatekeeper.Written
	if ro.raiseFence(ctx, raising, f, r) {
		change := ro.change()
		change.Requirement, change.Waivers = verify.Requirement(ro.Plan), waiversUsed(f.fleet.roster)
		change.Counts = &gatekeeper.Counts{
			Lifecycle: r.Records.Lifecycle, Legacy: r.Records.Legacy, Unverifiable: r.Records.Unverifiable, Publishers: len(r.Publishers),
		}
		written = gatekeeper.Open(ctx, ro.Pool, f.gate.State, f.fleet.heartbeats, f.gate.UpToDate(), change)
	}

	// Whichever way that went, the nodes are left as the gate wants them.
	if plan.Differs() || (plan.Standing == nil && (plan.Recorded() || len(f.fence.Kept.Needed) > 0)) {
		ended, status := raising.End(ctx)
		if !written.Contended {
			r.Fence = ended.Section(status)
			r.add(CheckFence, status.Findings()...)
		}
		if superseded := ended.Gate(); written.State != nil && superseded.RolledBack {
			r.add(CheckGate, gatekeeper.Superseded(superseded))
			written.State = &superseded
		}
	}
	if written.Contended {
		return false
	}
	r.setWritten(written)
	if written.State != nil && r.passed() {
		r.Gate.Promise = PromiseHolds
		ro.awaitAcknowledgements(ctx, r, deadline)
	}
	return true
}

// raiseFence reports whether the planned fence is up, has passed its trial and is recorded.
func (ro *Rollout) raiseFence(ctx context.Context, raising *fence.Raising, f facts, r *Result) bool {
	plan := f.fence.Plan
	if plan.Differs() {
		if status := raising.Begin(ctx); !status.Reached() {
			r.add(CheckFence, status.Findings()...)
			return false
		}
	}
	// A library publisher reports its scripts, so it has been judged already.
	if stock := f.fleet.roster.Stock(); plan.Narrows() && len(stock) > 0 {
		tried := raising.Try(ctx, stock)
		r.add(CheckFence, tried.Findings()...)
		if tried.Failed() || ctx.Err() != nil {
			return false
		}
	}
	if plan.Planned == nil && !plan.Recorded() {
		return true
	}
	err := raising.Adopt(ctx)
	r.add(CheckFence, fence.RecordFindings(err)...)
	return err == nil
}

// Rollback closes the gate, for which it needs only the gate's node. It then lifts the fence wherever it can.
func (ro *Rollout) Rollback(ctx context.Context) Result {
	deadline := time.Now().Add(ro.Wait)
	ro.Pool.Insist(true)
	r := ro.result("rollback")
	r.Ticket = ro.ticket()
	written := gatekeeper.RollBack(ctx, ro.Pool, ro.change())
	r.setWritten(written)

	switch {
	case written.Troubles.Lasting():
		return ro.finish(ctx, r)
	case written.State != nil && written.State.Enabled:
		r.add(CheckGate, gatekeeper.Superseded(*written.State))
		return ro.finish(ctx, r)
	}
	lifted := fence.LiftAll(ctx, ro.Pool, ro.Plan)
	if findings := lifted.Findings(); len(findings)+len(lifted.Nodes) > 0 {
		r.Fence, r.FenceLeft = lifted.Plan.Section(lifted.Status), lifted.Left()
		r.add(CheckFence, findings...)
	}
	if written.State != nil {
		r.add(CheckGate, gatekeeper.Closed())
		ro.awaitAcknowledgements(ctx, r, deadline)
	}
	return ro.finish(ctx, r)
}

const (
	acknowledgePause = 200 * time.Millisecond
	// acknowledgeFloor is waited even if the checks used up --wait: a follower needs two seconds.
	acknowledgeFloor = 3 * time.Second
)

// awaitAcknowledgements waits, if the command has --wait, until every publisher has applied the result's gate.
func (ro *Rollout) awaitAcknowledgements(ctx context.Context, r *Result, deadline time.Time) {
	deadline = route.Later(deadline, time.Now().Add(acknowledgeFloor))
	want := *r.Gate
	for {
		node, _ := ro.Pool.Locate(ctx, gate.StateKey)
		g := gatekeeper.Inspect(ctx, node, gatekeeper.Intent{})
		if ro.Wait == 0 {
			// They are for the report only: a damaged registry must not spoil a change that was made.
			if g.Reading != nil && g.State.ChangeID == want.ChangeID {
				r.Gate.Acknowledgements = g.Acknowledgements()
			}
			return
		}
		findings := g.ReadFindings()
		if g.Reading != nil {
			r.Gate = gateSection(g)
			r.Gate.Pending = nil
			if g.State.Enabled != want.Enabled || g.State.Epoch < want.Epoch {
				r.add(CheckGate, gatekeeper.Superseded(g.State))
				return
			}
			if g.State.ChangeID == want.ChangeID {
				r.Gate.Changed, r.Gate.Promise = want.Changed, want.Promise
			}
			r.Gate.Awaits = len(g.Awaited()) > 0
			findings = append(findings, gatekeeper.NotApplied(g.Awaited(), g.State)...)
		}
		applied := !g.Troubles.Block() && !r.Gate.Awaits
		if applied || !time.Now().Before(deadline) || !shards.Pause(ctx, acknowledgePause) {
			r.add(CheckGate, findings...)
			return
		}
		if ro.OnWait != nil {
			r.WaitsUntil = deadline
			ro.OnWait(*r)
		}
	}
}

// change starts a history entry.
func (ro *Rollout) change() gatekeeper.Change {
	return gatekeeper.Change{
		ID: rand.Text(), By: ro.By, Reason: ro.Reason,
		Plan: ro.Plan.Name, PlanDigest: ro.Plan.Digest, Environment: ro.Plan.Environment,
	}
}

func (ro *Rollout) ticket() *Ticket {
	t := &Ticket{By: ro.By, Reason: ro.Reason, PlanDigest: ro.Plan.Digest}
	if ro.Plan.Digest != "" {
		t.Requirement = verify.Requirement(ro.Plan)
	}
	return t
}

func waiversUsed(roster verify.Roster) []gatekeeper.Waiver {
	var used []gatekeeper.Waiver
	for _, w := range roster.Waivers {
		used = append(used, gatekeeper.Waiver{Publisher: w.Publisher, Reason: w.Reason, Until: w.Until})
	}
	return used
}
