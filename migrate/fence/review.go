package fence

import (
	"context"
	"slices"
	"time"

	"example.com/routegate/internal/route"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/gatekeeper"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/verify"
)

// Review is what a round has established about the fence.
type Review struct {
	Plan Plan
	// Kept is the nodes against the gate as it is, and Proposed against the plan, if that asks for another fence.
	Kept, Proposed Status
	// Log is nil unless a fence stands.
	Log *Log
}

// Purpose is what a command wants of a review.
type Purpose struct {
	// Repairs makes the nodes match the gate.
	Repairs bool
	// Applies is set if the plan is about to be applied, or that is being tried out.
	Applies bool
}

// refusalsToldFor is how long deletes that failed for a lost script are reported.
const refusalsToldFor = time.Hour

// Inspect checks the fence that goes with the gate, and that the plan's, if it is another, could be raised.
func Inspect(ctx context.Context, pool *shards.Pool, nodes []shards.Node, p Plan, g *gatekeeper.Reading, purpose Purpose) Review {
	r := Review{Plan: p, Kept: Check(ctx, nodes, p.Kept()), Log: p.ReadLog(ctx, nodes, g)}
	// A fence under a closed gate may be the one that this apply is about to open the gate behind.
	mayRepair := purpose.Repairs && (p.Standing != nil || !purpose.Applies)
	if mayRepair && slices.ContainsFunc(r.Kept.Needed, func(c Change) bool { return c.Err == nil }) {
		_, r.Kept = Settle(ctx, pool, nodes, p.plan)
	}
	if p.Planned != nil && p.Differs() {
		r.Proposed = Check(ctx, nodes, p.Proposed())
	}
	return r
}

// ReadLog returns the refusals of the standing fence, or nil if there is none.
func (p Plan) ReadLog(ctx context.Context, nodes []shards.Node, g *gatekeeper.Reading) *Log {
	if p.Standing == nil {
		return nil
	}
	// Refusals from before the gate's last change may be of a script that has been pinned since.
	since := route.Later(g.Local(g.State.ChangedAt), time.Now().Add(-refusalsToldFor))
	return new(readLog(ctx, nodes, *p.Standing, since))
}

// ChangesUsers reports whether some user still has to be changed.
func (s Status) ChangesUsers() bool { return slices.ContainsFunc(s.Needed, Change.changesUser) }

// Refused returns the hosts that have just run a script that is not pinned.
func (r Review) Refused() []verify.Refusal {
	if r.Log == nil {
		return nil
	}
	return r.Log.Unpinned()
}

// Breached reports whether a standing fence is known not to do its job on some node.
func (r Review) Breached() bool {
	return r.Plan.Standing != nil && slices.ContainsFunc(r.Kept.Needed, func(c Change) bool {
		return c.Kind == Raise || (c.Kind == Load && !slices.Contains(shasOf(lua.Shipped()), c.SHA))
	})
}

// Unchecked reports whether a standing fence could not be checked on some node.
func (r Review) Unchecked() bool {
	return r.Kept.RecordErr != nil || (r.Plan.Standing != nil && r.Kept.Faults.Block())
}

// Section is nil if there is no fence to speak of.
func (r Review) Section() *Section {
	shown := r.Kept
	if r.Plan.Standing == nil && len(r.Kept.Nodes) == 0 {
		shown = r.Proposed
	}
	section := r.Plan.Section(shown)
	if section != nil && r.Plan.Planned != nil && r.Plan.Differs() {
		section.Describe(r.Proposed.Needed, r.Proposed.Needed)
	}
	if r.Log != nil && (r.Log.Unread == 0 || len(r.Log.Refusals) > 0) {
		section.Refusals = slices.DeleteFunc(slices.Clone(r.Log.Refusals), func(refusal Refusal) bool { return refusal.Age >= verify.QuietTime })
	}
	return section
}
