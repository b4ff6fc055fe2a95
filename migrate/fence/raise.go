package fence

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"example.com/routegate/internal/gate"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/shards"
)

// trialLease is how long others leave an apply's new fence alone. It is well past the trial and the gate's write.
const trialLease = 45 * time.Second

// endWithin is how long an apply that was interrupted may take to put the ACLs back.
const endWithin = 5 * time.Second

// Raising is one apply's change of the fence. It goes ahead of the gate's:
//
//	Begin   tries the rule on a copy of each user, stores it as a trial, and raises it
//	Try     watches the publishers' deletes
//	Adopt   makes it the recorded rule
//	        (the gate is written)
//	End     drops the trial, and makes the nodes match the gate, whichever way that went
type Raising struct {
	pool     *shards.Pool
	plan     Plan
	raised   Status
	raisedAt time.Time
}

// NewRaising contacts nothing.
func NewRaising(pool *shards.Pool, plan Plan) *Raising {
	return &Raising{pool: pool, plan: plan}
}

// Begin changes no user on any node if one of them cannot be fenced.
func (r *Raising) Begin(ctx context.Context) Status {
	want := r.plan.Proposed()
	if want.Rule == nil {
		return Status{}
	}
	var s Status
	r.raisedAt = time.Now()
	_, s.Faults = r.pool.Steady(ctx, shards.AllNodes, func(t shards.Topology) shards.Faults {
		if !t.Faults.Block() {
			s = r.raise(ctx, t.Nodes, want)
			r.raised.add(s)
		}
		return s.Faults
	})
	return s
}

func (r *Raising) raise(ctx context.Context, nodes []shards.Node, want Want) Status {
	var replaced []Replaced
	s := eachNode(nodes, want, func(node shards.Node) Status {
		s := checkNode(ctx, node, want)
		for _, c := range slices.Clone(s.Needed) {
			if c.Kind != Load && c.Err == nil {
				s.note(node, c, rehearse(ctx, node, c.from, c.to, *want.Rule))
			}
		}
		return s
	})
	for _, c := range s.Needed {
		switch {
		case c.Err != nil && c.Kind != Refit:
			s.Needed = slices.DeleteFunc(s.Needed, func(other Change) bool { return other.Err == nil })
			return s
		case c.Err == nil && c.Kind != Load:
			replaced = append(replaced, replacedBy(c, want))
		}
	}
	if s.Faults.Block() {
		s.Needed = nil
		return s
	}

	gateNode, _ := r.pool.Locate(ctx, gate.StateKey)
	if gateNode.Err != nil {
		return Status{Nodes: s.Nodes, Faults: shards.Faults{gateNode.Fault(gateNode.Err)}}
	}
	now, err := gateNode.Client.Time(ctx).Result()
	if err != nil {
		return Status{Nodes: s.Nodes, Faults: shards.Faults{gateNode.Fault(err)}}
	}
	err = updateRecord(ctx, gateNode, func(record *Record) *Record {
		record = cmp.Or(record, &Record{Format: recordFormat, Rule: Rule{Prefix: want.Rule.Prefix, Users: []string{}, SHAs: []string{}}})
		record.add(nodes, replaced)
		record.storeScripts(r.plan)
		record.Trial = &Trial{Rule: *want.Rule, GateChange: r.plan.gate.ChangeID, Until: now.Add(trialLease).UTC()}
		record.ChangeID = rand.Text() // stops a rollback that runs meanwhile from removing the record
		want.record = record
		return record
	})
	if err != nil {
		return Status{Nodes: s.Nodes, RecordErr: err}
	}
	return Converge(ctx, gateNode, nodes, want)
}

// storeScripts keeps the text of the scripts that the standing and the planned fence allow.
func (r *Record) storeScripts(p Plan) {
	r.Scripts = map[string][]byte{}
	for _, sha := range without(union(p.Standing.shas(), p.Planned.shas()), shasOf(lua.Shipped())...) {
		if source, known := p.sources[sha]; known {
			r.Scripts[sha] = []byte(source)
		}
	}
}

// Adopt records the planned rule as the one that stands once the gate is open.
func (r *Raising) Adopt(ctx context.Context) error {
	gateNode, _ := r.pool.Locate(ctx, gate.StateKey)
	gone := false
	err := updateRecord(ctx, gateNode, func(record *Record) *Record {
		gone = record == nil
		switch {
		case gone:
		case r.plan.Planned == nil:
			record.Users = []string{}
		default:
			record.Rule = *r.plan.Planned
			record.storeScripts(r.plan)
		}
		return record
	})
	if err == nil && gone && r.plan.Planned != nil {
		return errContended
	}
	return err
}

// End returns the fence that stands afterwards. After a failed trial, that is the one from before.
// It also runs after a signal or the timeout, which must not leave an untried fence up.
func (r *Raising) End(ctx context.Context) (Plan, Status) {
	ctx, pool, release := r.pool.Outlast(ctx, endWithin)
	defer release()
	gateNode, _ := pool.Locate(ctx, gate.StateKey)
	recordErr := updateRecord(ctx, gateNode, func(record *Record) *Record {
		if record != nil && record.Trial != nil && record.Trial.equal(r.plan.Planned) {
			record.Trial = nil
		}
		return record
	})
	var p Plan
	var s Status
	_, faults := pool.Steady(ctx, shards.AllNodes, func(t shards.Topology) shards.Faults {
		p, s = Settle(ctx, pool, t.Nodes, r.plan.plan)
		r.raised.add(s)
		return s.Faults
	})
	s.Faults, s.RecordErr, s.Made = faults, cmp.Or(s.RecordErr, recordErr), r.raised.Made
	s.carry(r.raised.Nodes)
	if s.Reached() && p.Standing == nil && p.trial == nil && p.record != nil {
		s.RecordErr = removeRecord(ctx, gateNode, p.record)
	}
	return p, s
}

// removeRecord deletes the record, unless an apply has changed it since it was read.
func removeRecord(ctx context.Context, gateNode shards.Node, read *Record) error {
	contended := false
	err := updateRecord(ctx, gateNode, func(record *Record) *Record {
		if contended = record != nil && record.ChangeID != read.ChangeID; contended {
			return record
		}
		return nil
	})
	if err == nil && contended {
		return errContended
	}
	return err
}
