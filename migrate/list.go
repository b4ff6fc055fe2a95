package migrate

import (
	"context"
	"strings"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/route"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/migrate/spool"
	"example.com/routegate/plans"
	"example.com/routegate/verify"
)

// ListOptions are list's own flags.
type ListOptions struct {
	Filter
	// Orphaned needs Rollout.Verifier.
	Orphaned bool
}

// Row is one record in a list. Its strings may hold foreign bytes.
type Row struct {
	SandboxID string
	Class     route.Class
	Reason    route.Reason
	Owner     spool.Owner
	// OwnerState is empty without a plan, and for a record that names no owner.
	OwnerState               verify.State
	ExecutionID, LifecycleID string
	// Expires is zero for a record that never expires.
	Expires time.Time
}

// List gives emit a row for each record, in batches that are valid during the call, and stops at its
// first error. The list is complete if the result passes. With a Verifier, the rows start once the
// scan and the probes have ended, because an owner's state depends on all of its records.
func (ro *Rollout) List(ctx context.Context, opts ListOptions, emit func([]Row) error) Result {
	r := ro.result("list")
	switch {
	case !ro.checkEnvironment(ctx, r, CheckRecords):
	case ro.Verifier == nil:
		ro.listAsScanned(ctx, r, opts.Filter, emit)
	default:
		ro.listWithStates(ctx, r, opts, emit)
	}
	if ctx.Err() != nil {
		r = ro.result(r.Command) // the findings would blame Redis for the connections that were closed here
	}
	return ro.finish(ctx, r)
}

func (ro *Rollout) sandboxID(key string) string {
	return strings.TrimPrefix(key, ro.Plan.Records.Prefix)
}

// noteScan adds what a scan says about a list: why it is incomplete, or that there are no records at all.
func (ro *Rollout) noteScan(r *Result, s lastScan) {
	r.add(CheckRecords, s.findings...)
	if s.census.Total == 0 {
		r.add(CheckRecords, s.census.Judge(plans.Records{AllowEmpty: ro.Plan.Records.AllowEmpty}, false)...)
	}
}

func (ro *Rollout) listAsScanned(ctx context.Context, r *Result, filter Filter, emit func([]Row) error) {
	var rows []Row
	ro.noteScan(r, ro.scanSelected(ctx, filter, func(_ shards.Node, records []scan.Record) error {
		rows = rows[:0]
		for i := range records {
			record := &records[i]
			rows = append(rows, Row{
				SandboxID: ro.sandboxID(record.Key), Class: record.Class, Reason: record.Reason, Owner: ownerOf(&record.Record),
				ExecutionID: record.ExecutionID, LifecycleID: record.LifecycleID, Expires: record.Expires,
			})
		}
		return emit(rows)
	}, nil))
}

func (ro *Rollout) listWithStates(ctx context.Context, r *Result, opts ListOptions, emit func([]Row) error) {
	held := &spool.Spool{KeepIDs: true}
	defer held.Reset()
	scanned := ro.scanSelected(ctx, opts.Filter, held.Add, held.Reset)
	var owners ownerCheck // after an incomplete scan, every owner is unknown
	if scanned.census.Complete {
		owners = ro.checkOwners(ctx, r.Command, memory{scan: scanned})
	}
	if opts.Orphaned {
		r.add(CheckRecords, scanned.findings...)
		r.add(CheckPublishers, owners.doubts...)
		r.add(CheckPublishers, keptUnknown(held.Groups, owners, finding.Unknown)...)
	} else {
		ro.noteScan(r, scanned)
		r.add(CheckPublishers, asWarnings(owners.doubts)...)
	}

	states, listed := make([]verify.State, len(held.Groups)), make([]bool, len(held.Groups))
	for i, group := range held.Groups {
		states[i], listed[i] = owners.state(group.Owner), !opts.Orphaned || owners.isGone(group.Owner)
	}
	var rows []Row
	err := held.Each(func(entries []spool.Entry) error {
		rows = rows[:0]
		for _, e := range entries {
			if !listed[e.Group] {
				continue
			}
			group := &held.Groups[e.Group]
			rows = append(rows, Row{
				SandboxID: ro.sandboxID(e.Key), Class: group.Class, Reason: group.Reason, Owner: group.Owner, OwnerState: states[e.Group],
				ExecutionID: e.ExecutionID, LifecycleID: e.LifecycleID, Expires: e.Expires,
			})
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return emit(rows)
	})
	if err != nil && ctx.Err() == nil {
		r.add(CheckFinished, finding.Finding{
			Level: finding.Unknown, Code: finding.CutShort, Subject: r.Command,
			Message: "the list was stopped: " + err.Error(), Hint: "Put that right, and run this again.",
		})
	}
}
