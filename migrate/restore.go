package migrate

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/route"
	"example.com/routegate/migrate/gatekeeper"
	"example.com/routegate/migrate/prune"
	"example.com/routegate/migrate/shards"
)

// RestoreOptions are the flags of prune --restore.
type RestoreOptions struct {
	Filter
	// OtherRedis allows a backup that came from another Redis or environment.
	OtherRedis bool
	// Progress, if set, is told how many of the records have been handled.
	Progress func(done, total int)
}

// Restoration is what became of a backup's records.
type Restoration struct {
	Records int `json:"records"`
	prune.RestoreTally
	// From says who made the backup, when and where.
	From prune.Header `json:"from"`
}

// Restore puts the records of a backup back.
func (ro *Rollout) Restore(ctx context.Context, backup *prune.Backup, opts RestoreOptions) Result {
	r := ro.result("prune")
	r.Ticket = ro.ticket()
	done := &Restoration{Records: backup.Records, From: backup.Header}
	r.Prune = &Pruning{Filter: opts.Filter, Backup: backup.Path, Restoration: done}

	t := ro.Pool.Discover(ctx, shards.Primaries)
	if r.add(CheckPrune, append(t.Faults.Findings(), t.Warnings()...)...); t.Faults.Block() {
		return ro.finish(ctx, r)
	}
	node, _ := ro.Pool.Locate(ctx, gate.StateKey)
	g := gatekeeper.Inspect(ctx, node, gatekeeper.Intent{Environment: ro.Plan.Environment})
	if g.Foreign || g.Reading == nil {
		r.add(CheckPrune, g.ReadFindings()...)
		return ro.finish(ctx, r)
	}

	allows, inBackup := opts.compile(), map[route.Owner]bool{}
	counter := ro.newCounter(gatekeeper.KindRestore)
	tally, err := prune.Restore(ctx, prune.RestoreJob{
		Backup: backup, Primaries: t.Nodes, OtherRedis: opts.OtherRedis, Prefix: ro.Plan.Records.Prefix, Rate: ro.Rate,
		Here: prune.OriginOf(ro.Pool.Connection(), cmp.Or(g.Environment(), ro.Plan.Environment), t.Nodes),
		Wanted: func(record route.Record) bool {
			inBackup[record.Owner()] = true
			return allows(record.Owner(), record.Class)
		},
		After: func(t prune.RestoreTally) bool {
			if opts.Progress != nil {
				opts.Progress(t.Handled(), backup.Records)
			}
			troubles := counter.Update(ctx, t.Restored)
			r.add(CheckPrune, troubles.Findings()...)
			return !troubles.Block()
		},
	})
	done.RestoreTally = tally
	r.add(CheckPrune, slices.Concat(prune.Findings(ctx, err), backup.Warnings(), gatekeeper.Uncounted(counter.Close(ctx, tally.Restored+tally.Unconfirmed)))...)
	if err == nil {
		r.add(CheckPrune, absentOwners(opts.Filter, slices.Collect(maps.Keys(inBackup)))...)
	}
	return ro.finish(ctx, r)
}

// absentOwners fails each value of --owner that matches nothing in a backup.
func absentOwners(filter Filter, inBackup []route.Owner) []finding.Finding {
	var findings []finding.Finding
	for _, name := range filter.unmatched(inBackup) {
		findings = append(findings, finding.Finding{
			Level: finding.Fail, Code: finding.RecordAbsent, Subject: name, Message: "no record in the backup names the owner " + name,
			Hint: "Take the ID or address from the report of the prune, or leave --owner out.",
		})
	}
	return findings
}
