package migrate

import (
	"context"
	"time"

	"example.com/routegate/internal/gate"
	"example.com/routegate/migrate/audit"
	"example.com/routegate/migrate/clients"
	"example.com/routegate/migrate/feed"
	"example.com/routegate/migrate/fence"
	"example.com/routegate/migrate/gatekeeper"
	"example.com/routegate/migrate/pin"
	"example.com/routegate/migrate/rights"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/plans"
	"example.com/routegate/verify"
)

// effect is the most that a command may change in Redis.
type effect int

const (
	readOnly effect = iota
	// repairs loads the scripts, and makes the fence match the gate.
	repairs
	// applies also changes the fence and the gate, once every check has passed.
	applies
)

// scope is what a command checks and may change. Only this file and judge.go read it: each stage is given plain values.
type scope struct {
	command                            string
	gate, records, scripts, publishers bool
	effect                             effect
	// beforeDeploy expects what a deploy is about to put right.
	beforeDeploy bool
	// apply is set for apply, with or without --dry-run.
	apply *ApplyOptions
}

func everything(command string) scope {
	return scope{command: command, gate: true, records: true, scripts: true, publishers: true}
}

func (s scope) downgrades() bool { return s.apply != nil && s.apply.Downgrade }

func (s scope) fencePurpose() fence.Purpose {
	return fence.Purpose{Repairs: s.effect != readOnly, Applies: s.apply != nil || s.beforeDeploy}
}

// effort is how much of the earlier rounds' work a round does again.
type effort int

const (
	reuseScan effort = iota
	scanAgain
	// fromScratch also asks every connected host again. Only such a round can end in a pass.
	fromScratch
)

// facts are all that one round has established. A part is nil if it was not needed, or not reached.
type facts struct {
	at     time.Time
	effort effort
	// unreached is set if not even the operator's own address was of use.
	unreached *shards.Fault

	gate *gatekeeper.Check
	// recordErr is why the fence's record cannot be read.
	recordErr error
	census    *census
	// unfollowed says why writes are not followed.
	unfollowed *shards.Fault
	orphans    *audit.Result

	// topology and faults are of the nodes on which the scripts and the fence were checked.
	topology shards.Topology
	faults   shards.Faults
	scripts  *scripts
	fence    *fence.Review
	fleet    *fleet
	rights   *rights.Result
}

// memory is what one round hands to the next. The first round starts from the zero value.
type memory struct {
	// firstGate is the gate as the command first read it.
	firstGate *gate.State
	census    census
	audit     lastAudit
	scripts   scripts
	clients   clients.Listing
	roster    verify.Memory
}

// round makes a command's checks once. It reads the gate first, so that any later change shows
// in the epoch. It probes last, right before the gate may open. writes is nil for a command that makes one round.
func (ro *Rollout) round(ctx context.Context, s scope, writes *feed.Feed, m memory, e effort) (facts, memory) {
	f := facts{at: time.Now(), effort: e}
	var fencePlan *fence.Plan
	if s.publishers || ro.Plan.Environment != "" {
		node, reached := ro.Pool.Locate(ctx, gate.StateKey)
		if !reached {
			// This spares each check its own timeout.
			f.unreached, m.census = new(node.Fault(node.Err)), census{}
			if s.publishers {
				f.fleet, m.roster = ro.probeWithoutRedis(ctx, m.roster)
			}
			return f, m
		}
		f.gate, fencePlan, f.recordErr = ro.readGate(ctx, s, node, m.firstGate)
		if f.gate.Reading != nil && m.firstGate == nil {
			m.firstGate = &f.gate.State
		}
		if f.gate.MayBeForeign() {
			return f, m
		}
	}

	if s.records || s.publishers {
		m.census = ro.takeCensus(ctx, writes, m.census, e, s.publishers)
		f.census = new(m.census)
	}
	if writes != nil {
		f.unfollowed = writes.Unfollowed()
	}
	if s.records && s.publishers && ro.Plan.Records.MaxOrphaned != nil && ro.Plan.Publishers.Probe.Type == plans.ProbeGRPC && f.census.Complete {
		m.audit = ro.auditIfDue(ctx, m.audit, e)
		f.orphans = m.audit.Result
	}

	// The publishers are probed between the two readings of the topology, so that a node which restarts meanwhile is checked again.
	check := func(t shards.Topology) shards.Faults {
		var faults shards.Faults
		depth := s.depth(f.gate, m.scripts, t)
		if s.scripts {
			m.scripts = m.scripts.after(pin.Run(ctx, t.Nodes, ro.Plan.Scripts, depth), depth, t)
			f.scripts, faults = new(m.scripts), m.scripts.Faults
		}
		if fencePlan != nil {
			f.fence = new(ro.reviewFence(ctx, s, t, *fencePlan, f.gate.Reading))
		}
		if s.publishers {
			if e == fromScratch || !m.clients.Fresh(time.Now()) {
				m.clients = clients.List(ctx, t)
			}
			f.fleet = ro.checkFleet(ctx, evidence(s, f, writes, m.roster), m.clients)
			m.roster = f.fleet.roster.Memory
		}
		if s.effect == applies && depth != pin.Check && f.scripts.Sound() {
			// A script cache can be flushed during the probes without any change of topology.
			m.scripts = m.scripts.after(pin.Run(ctx, t.Nodes, ro.Plan.Scripts, pin.Load), pin.Load, t)
			f.scripts, faults = new(m.scripts), m.scripts.Faults
		}
		return faults
	}
	switch {
	case s.scripts:
		f.topology, f.faults = ro.Pool.Steady(ctx, shards.AllNodes, check)
	case s.publishers:
		check(ro.Pool.Discover(ctx, shards.Primaries))
	}
	if s.beforeDeploy {
		f.rights = new(rights.Check(ctx, f.topology.Nodes, f.fence != nil && f.fence.Proposed.ChangesUsers()))
	}
	if f.orphans == nil && f.fleet != nil && f.census.Complete && len(ro.Verifier.Only()) == 0 {
		f.orphans = audit.Estimate(f.census.Holdings(), f.fleet.roster)
	}
	return f, m
}

// readGate also works out the one plan for the fence that the round goes by. That is nil if it cannot be known, or is not needed.
func (ro *Rollout) readGate(ctx context.Context, s scope, node shards.Node, first *gate.State) (*gatekeeper.Check, *fence.Plan, error) {
	intent := gatekeeper.Intent{
		Environment: ro.Plan.Environment, Requirement: verify.Requirement(ro.Plan), FirstEpoch: gatekeeper.NotRead,
		Applies: s.apply != nil || s.beforeDeploy, Writes: s.effect == applies, Downgrade: s.downgrades(), AfterRollback: s.apply != nil && s.apply.AfterRollback,
	}
	if first != nil {
		intent.FirstEpoch = first.Epoch
	}
	if !s.publishers {
		return new(gatekeeper.Inspect(ctx, node, intent)), nil, nil
	}
	record, err := fence.ReadRecord(ctx, node)
	check := gatekeeper.Inspect(ctx, node, intent)
	if check.Reading == nil || err != nil {
		return &check, nil, err
	}
	plan := fence.NewPlan(ro.Plan, check.Intended(), record, check.Now, s.downgrades())
	if check.State.Enabled {
		check.Pending = append(check.Pending, plan.Pending()...)
	}
	return &check, &plan, nil
}

// reviewFence reads only the refusals for a command that does not judge the gate.
func (ro *Rollout) reviewFence(ctx context.Context, s scope, t shards.Topology, plan fence.Plan, g *gatekeeper.Reading) fence.Review {
	if !s.gate {
		return fence.Review{Plan: plan, Log: plan.ReadLog(ctx, t.Nodes, g)}
	}
	return fence.Inspect(ctx, ro.Pool, t.Nodes, plan, g, s.fencePurpose())
}

// depth is how far the scripts may be taken. They are proven once for each topology.
func (s scope) depth(g *gatekeeper.Check, earlier scripts, t shards.Topology) pin.Depth {
	switch {
	case s.effect == readOnly, s.effect == applies && g.Refuses():
		return pin.Check
	case earlier.proofs != nil && len(t.ChangeSince(earlier.provenOn)) == 0:
		return pin.Load
	}
	return pin.Prove
}

// evidence is what the round knows of the publishers before it asks who is connected.
func evidence(s scope, f facts, writes *feed.Feed, earlier verify.Memory) verify.Evidence {
	e := verify.Evidence{Owners: f.census.Holdings(), Earlier: earlier, AskEveryClient: f.effort == fromScratch, BeforeDeploy: s.beforeDeploy}
	if writes != nil {
		writes.AddWriters(e.Owners, time.Now())
	}
	if f.census.Complete {
		e.ScannedAt = f.census.countedAt
	}
	if f.gate.Reading != nil {
		e.OpenSince, e.GateHasPlan = f.gate.OpenSince(), f.gate.HasPlan()
		e.ChangesGate = s.apply != nil && f.effort == fromScratch && !f.gate.UpToDate() && !f.gate.Refuses()
	}
	if f.fence != nil {
		e.Refusals, e.PinsPending = f.fence.Refused(), s.apply != nil && f.fence.Plan.Widens()
	}
	return e
}
