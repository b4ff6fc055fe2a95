package migrate

import (
	"context"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/migrate/pin"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/plans"
	"example.com/routegate/verify"
)

// pass is the checks that a command makes, and what it carries from one round to the next.
type pass struct {
	command                            string
	records, scripts, publishers, gate bool
	// write loads and proves the scripts; opens opens the gate after a passing round.
	write, opens, afterRollback bool
	// watching notes which nodes lacked a script before it was loaded.
	watching bool

	// start is the gate as first read.
	start *gate.State
	// census is the last scan, which serves rounds until staleAt.
	census       scan.Census
	scanFindings []finding.Finding
	staleAt      time.Time
	// scannedAt is when that scan began, if it was complete.
	scannedAt time.Time
	// provenOn is the fingerprint of the topology on which the scripts were proven as proofs shows.
	provenOn string
	proofs   []pin.Script
	// roster is the last round's, which is evidence for the next.
	roster verify.Result
}

func fullPass(command string) *pass {
	return &pass{command: command, records: true, scripts: true, publishers: true, gate: true}
}

// round is a pass's result, with the evidence that opening the gate needs.
type round struct {
	*Result
	// fresh is set unless the round rests on an earlier round's scan.
	fresh      bool
	heartbeats []gate.Heartbeat
	waivers    []plans.Waiver
	repinned   []string
}

// rescanFactor keeps the scans of a waiting command to a tenth of its time.
const rescanFactor = 9

// round makes a pass's checks once. The gate is read first, so that any later
// change shows in its epoch. The probes come last, right before the gate may open.
func (ro *Rollout) round(ctx context.Context, p *pass) round {
	r := round{Result: ro.result(p.command), fresh: true}
	if p.publishers {
		node, reached := ro.Pool.Locate(ctx, gate.StateKey)
		if !reached {
			ro.withoutRedis(ctx, p, &r, node.Problem(node.Err))
			return r
		}
		if p.gate {
			ro.checkGate(ctx, p, r.Result, node)
		}
	}
	if p.records || p.publishers {
		ro.checkRecords(ctx, p, &r)
	}

	var roster verify.Result
	var registry []finding.Finding
	probe := func() {
		if p.publishers {
			r.heartbeats, registry = ro.heartbeats(ctx)
			roster = ro.probe(ctx, p, verify.Evidence{Owners: owners(p.census), ScannedAt: p.scannedAt, Heartbeats: r.heartbeats})
		}
	}
	if p.scripts {
		// The probes run inside the steady span, so a node that restarts during them is pinned again.
		findings := ro.Pool.Steady(ctx, shards.AllNodes, func(t shards.Topology) []finding.Finding {
			findings := ro.checkScripts(ctx, p, &r, t)
			probe()
			if p.opens && finding.Judge(findings) == finding.Passed {
				findings = ro.checkScripts(ctx, p, &r, t) // a script cache can also be flushed
			}
			return findings
		})
		r.add(CheckScripts, findings...)
	} else {
		probe()
	}
	if p.publishers {
		r.setRoster(roster)
		// Without every owner and heartbeat, the roster may lack the one publisher that matters.
		r.add(CheckPublishers, registry...)
		r.add(CheckPublishers, p.scanFindings...)
		if len(ro.Plan.Publishers.Inventory) == 0 {
			r.add(CheckPublishers, finding.Finding{
				Level: finding.Warn, Code: finding.InventoryNone, Subject: "publishers",
				Message: "the plan has no inventory, so an old publisher that owns no record goes unseen",
				Hint:    "List the fleet under publishers.inventory.",
			})
		}
	}
	return r
}

func (ro *Rollout) probe(ctx context.Context, p *pass, evidence verify.Evidence) verify.Result {
	evidence.Earlier = p.roster
	p.roster = ro.Verifier.Round(ctx, evidence)
	return p.roster
}

func (r *round) setRoster(roster verify.Result) {
	r.Publishers, r.waivers = append([]verify.Publisher{}, roster.Publishers...), roster.Waivers
	r.add(CheckPublishers, roster.Findings...)
}

// withoutRedis spares each check its own timeout. The inventory is still
// probed, because an outdated publisher is worth knowing of either way.
func (ro *Rollout) withoutRedis(ctx context.Context, p *pass, r *round, problem finding.Finding) {
	p.staleAt = time.Time{}
	r.Records = new(scan.Incomplete(ro.Plan.Records.Prefix))
	if p.gate {
		for _, check := range []Check{CheckGate, CheckRecords, CheckScripts} {
			r.add(check, problem)
		}
	}
	r.add(CheckPublishers, problem)
	if ro.Plan.Publishers.Probe.Type != plans.ProbeHeartbeat && len(ro.Plan.Publishers.Inventory)+len(p.roster.Publishers) > 0 {
		r.setRoster(ro.probe(ctx, p, verify.Evidence{}))
	}
}

func (ro *Rollout) checkRecords(ctx context.Context, p *pass, r *round) {
	start := time.Now()
	// Without probes, a round has nothing new to offer but a scan.
	if r.fresh = !p.publishers || !p.census.Complete || !start.Before(p.staleAt); r.fresh {
		p.census, p.scanFindings = scan.Run(ctx, ro.Pool, scan.Options{Prefix: ro.Plan.Records.Prefix, Rate: ro.Rate, Progress: ro.OnScan})
		p.staleAt = time.Now().Add(rescanFactor * time.Since(start))
		if p.scannedAt = start; !p.census.Complete {
			p.scannedAt = time.Time{}
		}
	}
	r.Records = new(p.census)
	if p.records {
		r.add(CheckRecords, p.scanFindings...)
		r.add(CheckRecords, p.census.Judge(ro.Plan.Records, p.gate)...)
	} else {
		r.add(CheckPublishers, p.census.Judge(plans.Records{AllowEmpty: ro.Plan.Records.AllowEmpty}, false)...)
	}
}

func owners(census scan.Census) []verify.Owner {
	list := make([]verify.Owner, len(census.Owners))
	for i, o := range census.Owners {
		list[i] = verify.Owner{ID: o.ID, IP: o.IP, Records: o.Total}
	}
	return list
}
