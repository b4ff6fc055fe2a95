package fence

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/routegate/internal/gate"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/gatekeeper"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/plans"
)

// Plan is the fence that stands, and the one that applying the plan would leave. Either is nil for none.
type Plan struct {
	Standing, Planned *Rule

	// trial is the rule that an apply is trying out, or nil.
	trial  *Rule
	record *Record
	// sources are the scripts whose text is known, by SHA-1.
	sources map[string]string
	plan    *plans.Plan
	gate    gate.State
	// storedGate is the ID of the change that ReadPlan found in the gate's key. It is not gate's if Redis has lost a change.
	storedGate string
}

// NewPlan is pure. g is the gate as the operators last left it, record may be nil, and now is by Redis's clock.
//
// A fence stands only under an open gate, and has that gate's pins. A plan that leaves out
// a fenced user may be out of date, so that user stays fenced unless downgrade is set.
func NewPlan(plan *plans.Plan, g gate.State, record *Record, now time.Time, downgrade bool) Plan {
	p := Plan{record: record, plan: plan, gate: g, sources: map[string]string{}}
	for _, script := range slices.Concat(plan.Scripts, lua.Shipped()) {
		p.sources[script.SHA1()] = script.Source
	}
	var users []string
	if plan.Fence != nil {
		users = plan.Fence.Users
	}
	if record != nil {
		for _, text := range record.Scripts {
			p.sources[lua.Script{Source: string(text)}.SHA1()] = string(text) // under its own SHA, whatever the record says
		}
		if t := record.Trial; t != nil && t.GateChange == g.ChangeID && now.Before(t.Until) {
			p.trial = &t.Rule
		}
	}
	if record != nil && g.Enabled {
		// A gate that only a heartbeat remembers has no pins, and then the record's are right.
		pins := g.Requirement.SHAs()
		if len(pins) == 0 {
			pins = record.SHAs
		}
		p.Standing = NewRule(record.Prefix, record.Users, pins)
	}
	if !downgrade {
		users = union(users, p.Standing.users())
	}
	p.Planned = NewRule(plan.Records.Prefix, users, shasOf(plan.Scripts))
	return p
}

// Want is a state that the nodes should be in.
type Want struct {
	// Rule is nil for no fence.
	Rule *Rule
	// Lifts is set if users that the rule does not name are to lose their fence.
	Lifts bool
	// trial is a rule that a user may keep in the place of Rule.
	trial *Rule
	// yields is set if no user may be changed once another run has changed the gate or the fence.
	yields bool
	Plan
}

// Kept is the state that goes with the gate as it is.
func (p Plan) Kept() Want { return Want{Rule: p.Standing, Lifts: true, trial: p.trial, Plan: p} }

// Proposed is the state that applying the plan leads to. Users that it drops keep their fence until the gate has changed.
func (p Plan) Proposed() Want { return Want{Rule: p.Planned, Plan: p} }

// Differs reports whether applying the plan would change the fence.
func (p Plan) Differs() bool { return !p.Planned.equal(p.Standing) }

// Gate is the state that the plan was made for.
func (p Plan) Gate() gate.State { return p.gate }

// Recorded reports whether a record of a fence is stored, standing or not.
func (p Plan) Recorded() bool { return p.record != nil }

// Narrows reports whether the planned fence could refuse a delete that works now.
func (p Plan) Narrows() bool {
	return p.Planned != nil && (!p.Standing.covers(p.Planned) || len(without(p.Standing.shas(), p.Planned.SHAs...)) > 0)
}

// Widens reports whether a delete that the standing fence refuses could work once the plan is applied.
func (p Plan) Widens() bool {
	return p.Standing != nil && (!p.Planned.covers(p.Standing) || len(without(p.Planned.shas(), p.Standing.SHAs...)) > 0)
}

// Unpinned returns the plan's scripts that the standing fence refuses.
func (p Plan) Unpinned() []lua.Script {
	return slices.DeleteFunc(slices.Clone(p.plan.Scripts), func(s lua.Script) bool { return p.Standing == nil || slices.Contains(p.Standing.SHAs, s.SHA1()) })
}

// Pending says in words how the fenced users and keys would change.
func (p Plan) Pending() []string {
	var changes []string
	if added := without(p.Planned.users(), p.Standing.users()...); len(added) > 0 {
		changes = append(changes, "raise the fence for "+strings.Join(added, ", "))
	}
	if dropped := without(p.Standing.users(), p.Planned.users()...); len(dropped) > 0 {
		changes = append(changes, "lift the fence for "+strings.Join(dropped, ", "))
	}
	if p.Standing != nil && p.Planned != nil && p.Standing.Prefix != p.Planned.Prefix {
		changes = append(changes, fmt.Sprintf("move the fence from the prefix %q to %q", p.Standing.Prefix, p.Planned.Prefix))
	}
	return changes
}

// prefix is that of a fence that is to be lifted.
func (p Plan) prefix() string {
	if p.record != nil {
		return p.record.Prefix
	}
	return p.plan.Records.Prefix
}

// named lists the users that the plan or the record names.
func (p Plan) named() []string { return union(p.Planned.users(), p.record.everyUser()) }

// sameAs reports whether the plan was made from this gate and this record.
func (p Plan) sameAs(g gate.State, record *Record) bool {
	if record == nil || p.record == nil {
		return record == p.record && g.ChangeID == p.storedGate
	}
	return record.stored == p.record.stored && g.ChangeID == p.storedGate
}

// stillStored returns errContended if another run has changed the gate or the fence since the plan was made.
func (p Plan) stillStored(ctx context.Context, gateNode shards.Node) error {
	record, err := ReadRecord(ctx, gateNode)
	if err != nil {
		return err
	}
	state, err := gate.NewStore(gateNode.Client).Read(ctx)
	switch {
	case err != nil:
		return gateNode.Fault(err)
	case state.ChangeID != p.storedGate || record.changeID() != p.record.changeID():
		return errContended
	}
	return nil
}

// ReadPlan reads the record and then the gate, from wherever they are now.
func ReadPlan(ctx context.Context, pool *shards.Pool, plan *plans.Plan) (Plan, shards.Node, error) {
	node, _ := pool.Locate(ctx, gate.StateKey)
	record, err := ReadRecord(ctx, node)
	if err != nil {
		return Plan{}, node, err
	}
	reading, troubles := gatekeeper.Read(ctx, node)
	switch {
	case reading == nil && troubles[0].Fault != nil:
		return Plan{}, node, *troubles[0].Fault
	case reading == nil:
		return Plan{}, node, troubles[0].Err
	case gatekeeper.Judge(reading, gatekeeper.Intent{Environment: plan.Environment}).Foreign:
		return Plan{}, node, gatekeeper.ErrOtherEnvironment
	}
	p := NewPlan(plan, reading.Intended(), record, reading.Now, false)
	p.storedGate = reading.State.ChangeID
	return p, node, nil
}
