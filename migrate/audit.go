package migrate

import (
	"cmp"
	"context"
	"slices"
	"time"

	"example.com/routegate/internal/gate"
	"example.com/routegate/migrate/audit"
	"example.com/routegate/migrate/clients"
	"example.com/routegate/migrate/gatekeeper"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/migrate/spool"
	"example.com/routegate/plans"
	"example.com/routegate/verify"
)

// auditPauses come before the second and the third look at a route that seems wrong.
var auditPauses = []time.Duration{250 * time.Millisecond, 750 * time.Millisecond}

// audited is an audit with what it rests on. fleet is nil if the scan was not complete.
type audited struct {
	*audit.Result
	// records must be Reset by the caller.
	records *spool.Spool
	scan    scan.Result
	fleet   *fleet
}

// audit scans, asks every publisher what it runs, and compares. only, if set, is the one sandbox to compare.
func (ro *Rollout) audit(ctx context.Context, only string, pauses []time.Duration) audited {
	a := audited{records: new(spool.Spool)}
	prefix := ro.Plan.Records.Prefix
	a.scan = scan.Run(ctx, ro.Pool, scan.Options{
		Prefix: prefix, Rate: ro.Rate, Progress: ro.OnScan, Restart: a.records.Reset,
		Visit: func(node shards.Node, records []scan.Record) error {
			if only != "" {
				records = slices.DeleteFunc(records, func(r scan.Record) bool { return r.Key != prefix+only })
			}
			return a.records.Add(node, records)
		},
	})
	if !a.scan.Complete {
		a.Result = &audit.Result{Faults: a.scan.Faults, Err: a.scan.Stopped}
		return a
	}
	a.fleet = ro.checkOwners(ctx, a.scan, true)
	a.Result = ro.compare(ctx, a.records, a.fleet.roster, only, pauses)
	return a
}

// compare takes a roster with lists, which was made after the records were read.
func (ro *Rollout) compare(ctx context.Context, records *spool.Spool, roster verify.Roster, only string, pauses []time.Duration) *audit.Result {
	return audit.Run(ctx, audit.Job{
		Records: records, Prefix: ro.Plan.Records.Prefix, Roster: roster, Only: only, Pauses: pauses,
		Relist: func(listers []string) verify.Lists { return ro.Verifier.Relist(ctx, roster, listers) },
		Reread: func(keys []string, visit func(*scan.Record)) shards.Faults {
			return audit.Reread(ctx, ro.Pool, keys, visit)
		},
	})
}

// checkOwners judges the publishers for what that says of a complete scan's records. The gate plays no part in it.
func (ro *Rollout) checkOwners(ctx context.Context, scanned scan.Result, withLists bool) *fleet {
	e := verify.Evidence{Owners: scanned.Holdings(), ScannedAt: scanned.Began, AskEveryClient: true, WithLists: withLists}
	return ro.checkFleet(ctx, e, clients.List(ctx, scanned.Topology))
}

// addAudit puts the scan and the roster of an audit into a result, and reports whether its comparison can be relied on so far.
func (ro *Rollout) addAudit(r *Result, a audited) bool {
	r.Records = &a.scan.Census
	r.add(CheckRecords, a.scan.Findings()...)
	if a.fleet == nil {
		return false
	}
	r.setRoster(a.Roster)
	r.add(CheckPublishers, ro.unseen(a.fleet)...)
	if a.Sound() {
		r.countOrphans(a.Result)
	}
	return a.fleet.whole()
}

// doubtEmpty keeps a scan with no records at all from passing as "no orphans". It only
// warns if records have been pruned under this prefix, which shows that the prefix and the database are right.
func (ro *Rollout) doubtEmpty(ctx context.Context, r *Result, scanned scan.Result) {
	if scanned.Total > 0 {
		return
	}
	node, _ := ro.Pool.Locate(ctx, gate.StateKey)
	g := gatekeeper.Inspect(ctx, node, gatekeeper.Intent{Environment: ro.Plan.Environment})
	pruned := g.Reading != nil && slices.ContainsFunc(g.History, func(e gatekeeper.HistoryEntry) bool {
		return e.Kind == gatekeeper.KindPrune && e.Prefix == ro.Plan.Records.Prefix
	})
	r.add(CheckRecords, scanned.Judge(plans.Records{AllowEmpty: ro.Plan.Records.AllowEmpty}, !pruned)...)
}

// Audit compares every route with what the hosts are running.
func (ro *Rollout) Audit(ctx context.Context) Result {
	r := ro.result("audit")
	if !ro.isOurs(ctx, r) {
		return ro.finish(ctx, r)
	}
	a := ro.audit(ctx, "", auditPauses)
	defer a.records.Reset()
	if ro.addAudit(r, a); a.fleet == nil {
		return ro.finish(ctx, r)
	}
	r.Audit = a.Result
	r.add(CheckRoutes, a.Findings(*cmp.Or(ro.Plan.Records.MaxOrphaned, new(0)), ro.Flags)...)
	if a.Running == 0 {
		ro.doubtEmpty(ctx, r, a.scan)
	}
	return ro.finish(ctx, r)
}
