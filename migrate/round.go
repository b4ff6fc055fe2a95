package migrate

import (
	"context"
	"slices"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/plans"
	"example.com/routegate/verify"
)

// memory is what one round hands to the next. The first round starts from the zero value.
type memory struct {
	// firstGate is the gate as the command first read it.
	firstGate *gate.State
	scan      lastScan
	scripts   scriptMemory
	roster    verify.Result
}

// effort is how much of the earlier rounds' work a round does again.
type effort int

const (
	reuseScan effort = iota
	scanAgain
	// fromScratch also asks every connected host again. Only such a round can end in a pass.
	fromScratch
)

// round is one run of a command's checks.
type round struct {
	*Result
	memory memory
	effort effort
	// gate is nil if it was not needed or could not be read.
	gate *gateReading
	// heartbeats are those that the roster was judged with.
	heartbeats []gate.Heartbeat
	// repairs says in words what the round put right.
	repairs []string
	// changes says in words what apply changed about an open gate, and fenceChanged whether it changed an ACL.
	changes      []string
	fenceChanged bool
}

// round makes a command's checks once. It reads the gate first, so that any later
// change shows in the epoch. It probes last, right before the gate may open.
func (ro *Rollout) round(ctx context.Context, m mode, earlier memory, e effort) *round {
	r := &round{Result: ro.result(m.command), memory: earlier, effort: e}

	if m.makes(CheckPublishers) || ro.Plan.Environment != "" {
		node, reached := ro.Pool.Locate(ctx, gate.StateKey)
		if !reached {
			ro.checkWithoutRedis(ctx, m, r, node.Problem(node.Err))
			return r
		}
		if mayGoOn := ro.checkGate(ctx, m, r, node); !mayGoOn {
			return r
		}
	}

	if m.makes(CheckRecords) || m.makes(CheckPublishers) {
		ro.takeCensus(ctx, m, r)
	}
	switch {
	case m.makes(CheckScripts):
		ro.checkNodes(ctx, m, r)
	case m.makes(CheckPublishers):
		ro.checkPublishers(ctx, m, r, ro.Pool.Discover(ctx, shards.Primaries).Nodes).addTo(r.Result)
	}
	if r.Records != nil {
		ro.judgeRecords(m, r)
	}
	if m.makes(CheckGate) && r.gate != nil {
		r.judgeGateAgainstFleet()
	}
	return r
}

// checkNodes checks the scripts and the fence on every node. The publishers are probed
// between the same two readings of the topology, so that a node which restarts
// during the probes is checked again.
func (ro *Rollout) checkNodes(ctx context.Context, m mode, r *round) {
	var fleet fleetCheck
	var fenceFindings []finding.Finding
	findings := ro.Pool.Steady(ctx, shards.AllNodes, func(t shards.Topology) []finding.Finding {
		r.Redis.ReplicasHidden = t.ReplicasHidden()
		findings := ro.checkScripts(ctx, m, r, t)
		if m.makes(CheckGate) && r.gate != nil {
			fenceFindings = ro.checkFence(ctx, m, r, t.Nodes)
		}
		if m.makes(CheckPublishers) {
			fleet = ro.checkPublishers(ctx, m, r, t.Nodes)
		}
		if m.effect == applies && finding.Judge(findings) == finding.Passed {
			// A script cache can be flushed during the probes without any change of topology.
			findings = ro.checkScripts(ctx, m, r, t)
		}
		return findings
	})
	r.add(CheckScripts, findings...)
	if m.makes(CheckPublishers) {
		fleet.addTo(r.Result)
		r.add(CheckScripts, unusedPins(r.memory.scripts, r.Publishers)...)
	}
	if r.Fence != nil {
		r.add(CheckFence, slices.Concat(fenceFindings, judgeFence(m, ro.Plan, r, fleet.hosts))...)
	}
}

// checkWithoutRedis gives every check the one problem, which spares each its own
// timeout. It still probes the inventory: an outdated publisher is worth knowing of.
func (ro *Rollout) checkWithoutRedis(ctx context.Context, m mode, r *round, problem finding.Finding) {
	r.memory.scan = lastScan{}
	if m.makes(CheckRecords) || m.makes(CheckPublishers) {
		r.Records = new(scan.Incomplete(ro.Plan.Records.Prefix))
	}
	for _, check := range m.checks {
		r.add(check, problem)
	}

	canProbe := m.makes(CheckPublishers) && ro.Plan.Publishers.Probe.Type != plans.ProbeHeartbeat
	knowsAddresses := len(ro.Plan.Publishers.Inventory) > 0 || len(r.memory.roster.Publishers) > 0
	if canProbe && knowsAddresses {
		r.memory.roster = ro.Verifier.Round(ctx, verify.Evidence{Earlier: r.memory.roster})
		fleetCheck{roster: r.memory.roster}.addTo(r.Result)
	}
}
