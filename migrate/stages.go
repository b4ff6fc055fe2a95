package migrate

import (
	"context"
	"time"

	"example.com/routegate/internal/gate"
	"example.com/routegate/migrate/audit"
	"example.com/routegate/migrate/clients"
	"example.com/routegate/migrate/feed"
	"example.com/routegate/migrate/gatekeeper"
	"example.com/routegate/migrate/pin"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/plans"
	"example.com/routegate/verify"
)

// This file has what a round keeps of each stage, and how it makes use of the round before.

// census is the latest scan, which a waiting command reuses for a while.
type census struct {
	scan.Result
	// countedAt is how recent its counts are. The feed can bring them up to date without a scan.
	countedAt time.Time
}

// nextDue keeps the scans of a waiting command to a tenth of its time.
func (c census) nextDue() time.Time { return c.Ended.Add(9 * c.Ended.Sub(c.Began)) }

// takeCensus scans if the effort asks for it, or if the last scan was not complete or writes since then
// were missed. Otherwise it uses the feed's count, or failing that the last scan's. timed also dates each owner's writes.
func (ro *Rollout) takeCensus(ctx context.Context, writes *feed.Feed, last census, e effort, timed bool) census {
	missedWrites := writes != nil && !writes.CatchUp(ctx)
	inexact := missedWrites || !last.Complete
	// However often Redis disturbs them, scans leave it as much time as they take.
	rested := time.Since(last.Ended) >= last.Ended.Sub(last.Began)
	opts := scan.Options{Prefix: ro.Plan.Records.Prefix, Rate: ro.Rate, Progress: ro.OnScan, Expiries: timed}

	switch due := e >= scanAgain || (inexact && rested); {
	case due && writes != nil:
		result := writes.Scan(ctx, opts)
		return census{result, result.Began}
	case due:
		result := scan.Run(ctx, ro.Pool, opts)
		return census{result, result.Began}
	case writes != nil:
		if counts, mirrored := writes.Census(time.Now()); mirrored {
			last.Census, last.countedAt = counts, time.Now()
		}
	}
	return last
}

// scripts is where the scripts stand, and what the command has learnt of them before.
type scripts struct {
	pin.Result
	readOnly bool
	// proofs are from the last time that they were proven, which was on provenOn.
	proofs   []pin.Script
	provenOn shards.Topology
	// unused is set if no node had a pinned script. Once the command has loaded them, that can no longer be told.
	unused, loaded bool
	// reloaded are the nodes that were given a script in this round.
	reloaded []string
}

func (s scripts) after(result pin.Result, depth pin.Depth, t shards.Topology) scripts {
	s.Result, s.readOnly, s.reloaded = result, depth == pin.Check, result.Reloaded()
	if !s.loaded {
		s.unused = !t.Faults.Block() && !result.Faults.Block() && len(result.Rejected) == 0 && !result.FoundAny()
	}
	s.loaded = s.loaded || len(s.reloaded) > 0
	if depth == pin.Prove && result.Sound() {
		s.proofs, s.provenOn = result.Scripts, t
	}
	if depth == pin.Load && result.Sound() {
		s.Scripts = s.proofs
	}
	return s
}

// fleet is a judged roster, with what Redis could not tell of the publishers.
type fleet struct {
	roster     verify.Roster
	clients    clients.Listing
	heartbeats []gate.Heartbeat
	troubles   gatekeeper.Troubles
}

// checkFleet adds the connections and the heartbeats to the evidence, and has the publishers probed and judged.
func (ro *Rollout) checkFleet(ctx context.Context, e verify.Evidence, connected clients.Listing) *fleet {
	f := &fleet{clients: connected}
	e.ClientsSeen = connected.Seen
	for _, host := range connected.Hosts {
		e.Clients = append(e.Clients, verify.Client{IP: host.IP, Idle: host.Idle, NewestAge: host.NewestAge})
	}
	f.heartbeats, f.troubles = gatekeeper.ReadHeartbeats(ctx, ro.Pool)
	e.Heartbeats = f.heartbeats
	f.roster = ro.Verifier.Round(ctx, e)
	return f
}

// whole reports whether Redis gave all the evidence that it has.
func (f *fleet) whole() bool { return !f.troubles.Block() && !f.clients.Faults.Block() }

// probeWithoutRedis asks the addresses that are known all the same: an outdated publisher is worth knowing of.
func (ro *Rollout) probeWithoutRedis(ctx context.Context, earlier verify.Memory) (*fleet, verify.Memory) {
	knowsAddresses := len(ro.Plan.Publishers.Inventory) > 0 || earlier.HasAddresses()
	if ro.Plan.Publishers.Probe.Type == plans.ProbeHeartbeat || !knowsAddresses {
		return nil, earlier
	}
	roster := ro.Verifier.Round(ctx, verify.Evidence{Earlier: earlier})
	return &fleet{roster: roster}, roster.Memory
}

// auditEvery is the least time between two audits of a command that makes rounds. It is how often E2B's API asks each host.
const auditEvery = 20 * time.Second

// lastAudit is the latest audit of a command whose plan sets max_orphaned.
type lastAudit struct {
	*audit.Result
	due time.Time
}

func (ro *Rollout) auditIfDue(ctx context.Context, last lastAudit, e effort) lastAudit {
	if e != fromScratch && time.Now().Before(last.due) {
		return last
	}
	began := time.Now()
	a := ro.audit(ctx, "", auditPauses)
	a.records.Reset()
	return lastAudit{a.Result, time.Now().Add(max(auditEvery, 9*time.Since(began)))}
}
