package migrate

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/hostlist"
	"example.com/routegate/internal/route"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/migrate/spool"
	"example.com/routegate/plans"
	"example.com/routegate/verify"
)

// Filter narrows list and prune. An empty list allows everything.
type Filter struct {
	Classes []route.Class `json:"classes,omitempty"`
	// Owners are instance IDs and addresses.
	Owners []string `json:"owners,omitempty"`
}

// compile returns a test for records, which is quick enough to call for each.
func (f Filter) compile() func(route.Owner, route.Class) bool {
	var hosts []string
	for _, name := range f.Owners {
		hosts = append(hosts, name)
		// Reports give an address with its port, and records give it without.
		if addr, err := hostlist.ParseAddr(name); err == nil {
			hosts = append(hosts, addr.Key().Host)
		}
	}
	return func(owner route.Owner, class route.Class) bool {
		classFits := len(f.Classes) == 0 || slices.Contains(f.Classes, class)
		ownerFits := len(f.Owners) == 0 || containsFold(f.Owners, owner.ID) || containsFold(hosts, owner.IP)
		return classFits && ownerFits
	}
}

// byOwner is the filter's test without its classes.
func (f Filter) byOwner() func(route.Owner) bool {
	allows := Filter{Owners: f.Owners}.compile()
	return func(o route.Owner) bool { return allows(o, "") }
}

// unmatched returns the values of --owner that name none of the owners.
func (f Filter) unmatched(owners []route.Owner) []string {
	return slices.DeleteFunc(slices.Clone(f.Owners), func(name string) bool {
		return slices.ContainsFunc(owners, Filter{Owners: []string{name}}.byOwner())
	})
}

func containsFold(names []string, text string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, text) })
}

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
	Owner     route.Owner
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
	case !ro.isOurs(ctx, r):
	case ro.Verifier == nil:
		ro.listAsScanned(ctx, r, opts.Filter, emit)
	case opts.Orphaned:
		ro.listOrphans(ctx, r, opts.Filter, emit)
	default:
		ro.listWithStates(ctx, r, opts.Filter, emit)
	}
	if ctx.Err() != nil {
		r = ro.result(r.Command) // the findings would blame Redis for the connections that were closed here
	}
	return ro.finish(ctx, r)
}

// scanSelected gives visit the records that the filter allows, and says why the scan is incomplete or empty.
func (ro *Rollout) scanSelected(ctx context.Context, r *Result, filter Filter, visit func(shards.Node, []scan.Record) error, restart func()) scan.Result {
	allows := filter.compile()
	scanned := scan.Run(ctx, ro.Pool, scan.Options{
		Prefix: ro.Plan.Records.Prefix, Rate: ro.Rate, Progress: ro.OnScan, Restart: restart,
		Visit: func(node shards.Node, records []scan.Record) error {
			return visit(node, slices.DeleteFunc(records, func(r scan.Record) bool { return !allows(r.Owner(), r.Class) }))
		},
	})
	r.add(CheckRecords, scanned.Findings()...)
	if scanned.Total == 0 {
		r.add(CheckRecords, scanned.Judge(plans.Records{AllowEmpty: ro.Plan.Records.AllowEmpty}, false)...)
	}
	return scanned
}

func (ro *Rollout) listAsScanned(ctx context.Context, r *Result, filter Filter, emit func([]Row) error) {
	var rows []Row
	ro.scanSelected(ctx, r, filter, func(_ shards.Node, records []scan.Record) error {
		rows = rows[:0]
		for i := range records {
			record := &records[i]
			rows = append(rows, Row{
				SandboxID: strings.TrimPrefix(record.Key, ro.Plan.Records.Prefix), Class: record.Class, Reason: record.Reason, Owner: record.Owner(),
				ExecutionID: record.ExecutionID, LifecycleID: record.LifecycleID, Expires: record.Expires,
			})
		}
		return emit(rows)
	}, nil)
}

func (ro *Rollout) listWithStates(ctx context.Context, r *Result, filter Filter, emit func([]Row) error) {
	held := new(spool.Spool)
	defer held.Reset()
	var roster verify.Roster
	if scanned := ro.scanSelected(ctx, r, filter, held.Add, held.Reset); scanned.Complete {
		f := ro.checkOwners(ctx, scanned, false)
		if roster = f.roster; !f.whole() || !roster.Complete {
			r.add(CheckPublishers, finding.Finding{
				Level: finding.Warn, Code: finding.RosterIncomplete, Subject: "publishers",
				Message: "not every publisher could be found, so an owner that does not answer is shown as unknown", Hint: "`routegate verify" + ro.Flags + "` says why.",
			})
			maps.DeleteFunc(roster.Owners, func(_ route.Owner, s verify.Standing) bool { return !s.Reports })
		}
	}
	ro.emitHeld(ctx, r, held, roster, func(*spool.Entry) bool { return true }, emit)
}

func (ro *Rollout) listOrphans(ctx context.Context, r *Result, filter Filter, emit func([]Row) error) {
	a := ro.audit(ctx, "", auditPauses)
	defer a.records.Reset()
	if !ro.addAudit(r, a) {
		return
	}
	ro.doubtEmpty(ctx, r, a.scan)
	r.add(CheckRoutes, slices.Concat(a.Doubts(), a.Unknown(finding.Unknown, ro.Flags, filter.byOwner()))...)
	allows := filter.compile()
	ro.emitHeld(ctx, r, a.records, a.Roster, func(e *spool.Entry) bool { return a.Sound() && a.StateOf(e).Orphan() && allows(e.Owner, e.Class) }, emit)
}

func (ro *Rollout) emitHeld(ctx context.Context, r *Result, held *spool.Spool, roster verify.Roster, wanted func(*spool.Entry) bool, emit func([]Row) error) {
	states := map[*spool.Group]verify.State{}
	var rows []Row
	err := held.Each(func(entries []spool.Entry) error {
		rows = rows[:0]
		for i := range entries {
			e := &entries[i]
			if !wanted(e) {
				continue
			}
			state, known := states[e.Group]
			if !known && e.Owner != (route.Owner{}) {
				state = cmp.Or(roster.Owners[e.Owner].State, verify.Unknown)
				states[e.Group] = state
			}
			rows = append(rows, Row{
				SandboxID: strings.TrimPrefix(e.Key, ro.Plan.Records.Prefix), Class: e.Class, Reason: e.Reason, Owner: e.Owner, OwnerState: state,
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
