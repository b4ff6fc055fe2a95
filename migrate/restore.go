package migrate

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/route"
	"example.com/routegate/migrate/gatekeeper"
	"example.com/routegate/migrate/prune"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/migrate/spool"
	"example.com/routegate/verify"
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
	r.Ticket = ro.ticket(verify.Result{})
	done := &Restoration{Records: backup.Records, From: backup.Header}
	r.Prune = &Pruning{Filter: opts.Filter, Backup: backup.Path, Restoration: done}

	topology := ro.Pool.Discover(ctx, shards.Primaries)
	r.add(CheckPrune, topology.Findings...)
	if !r.passed() {
		return ro.finish(ctx, r)
	}
	node, _ := ro.Pool.Locate(ctx, gate.StateKey)
	reading, findings := readGate(ctx, node)
	if reading != nil {
		findings = otherEnvironment(ro.Plan.Environment, reading.environment())
	}
	r.add(CheckPrune, findings...)
	if !r.passed() {
		return ro.finish(ctx, r)
	}

	allows, inBackup := opts.compile(), map[spool.Owner]bool{}
	notes := ro.newNoteKeeper(func(c *gatekeeper.Change, count int) { c.Restored = count })
	done.RestoreTally, findings = prune.Restore(ctx, prune.RestoreJob{
		Backup: backup, Primaries: topology.Nodes, Here: ro.origin(topology.Nodes, reading), OtherRedis: opts.OtherRedis,
		Prefix: ro.Plan.Records.Prefix, Rate: ro.Rate,
		Wanted: func(record route.Record) bool {
			owner := ownerOf(&record)
			inBackup[owner] = true
			return allows(owner, record.Class)
		},
		After: func(t prune.RestoreTally) []finding.Finding {
			if opts.Progress != nil {
				opts.Progress(t.Handled(), backup.Records)
			}
			return notes.update(ctx, t.Restored)
		},
	})
	r.add(CheckPrune, slices.Concat(findings, notes.close(ctx, done.Restored+done.Unconfirmed))...)
	if r.passed() && ctx.Err() == nil {
		r.add(CheckPrune, judgeAbsentOwners(opts.Owners, slices.Collect(maps.Keys(inBackup)))...)
	}
	return ro.finish(ctx, r)
}

// judgeAbsentOwners fails each value of --owner that matches nothing in a backup.
func judgeAbsentOwners(names []string, inBackup []spool.Owner) []finding.Finding {
	var findings []finding.Finding
	for _, name := range names {
		named := Filter{Owners: []string{name}}.compile()
		if !slices.ContainsFunc(inBackup, func(owner spool.Owner) bool { return named(owner, "") }) {
			findings = append(findings, finding.Finding{
				Level: finding.Fail, Code: finding.RecordAbsent, Subject: name, Message: "no record in the backup names the owner " + name,
				Hint: "Take the ID or address from the report of the prune, or leave --owner out.",
			})
		}
	}
	return findings
}

// origin is what a backup keeps, to tell this Redis from another.
func (ro *Rollout) origin(primaries []shards.Node, reading *gateReading) prune.Origin {
	conn := ro.Pool.Connection()
	o := prune.Origin{Environment: cmp.Or(reading.environment(), ro.Plan.Environment), DB: conn.DB}
	// One Sentinel can serve several Redis deployments, so its address alone names none.
	o.Addrs = []string{strings.TrimSuffix(conn.Addr+"/"+conn.SentinelMaster, "/")}
	for _, node := range primaries {
		if !slices.Contains(o.Addrs, node.Addr) {
			o.Addrs = append(o.Addrs, node.Addr)
		}
		for _, field := range []string{"run_id", "master_replid", "master_replid2"} {
			isSet := strings.Trim(node.Info(field), "0") != ""
			if isSet {
				o.ServerIDs = append(o.ServerIDs, node.Info(field))
			}
		}
	}
	return o
}
