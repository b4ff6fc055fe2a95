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
	"example.com/routegate/migrate/spool"
	"example.com/routegate/verify"
)

// PruneOptions are prune's own flags.
type PruneOptions struct {
	Filter
	// Yes deletes. Without it, nothing is written.
	Yes bool
	// Backup is a file that does not exist yet, or "" for a dated name in the working folder.
	Backup string
	// Progress, if set, is told how many of the records have been handled.
	Progress func(done, total int)
	// Dead are the instances that the operator says are gone.
	Dead []string
}

// Pruning is prune's section of a result. It has either Deletion or Restoration.
type Pruning struct {
	Filter Filter `json:"filter,omitzero"`
	// Backup is the file that was written or restored, and empty if there is none.
	Backup string `json:"backup,omitempty"`
	*Deletion
	Restoration *Restoration `json:"restore,omitempty"`
}

// Deletion is what prune chose, and what became of it.
type Deletion struct {
	// Orphans counts the records that were chosen, and NeverExpire some of them.
	Orphans     int `json:"orphans"`
	NeverExpire int `json:"without_expiry"`
	prune.Tally
	Owners       []PrunedOwner `json:"owners"`
	ScriptSHA1   string        `json:"script_sha1"`
	BackupSHA256 string        `json:"backup_sha256,omitempty"`
	// Kept is set if some records are left because it is not known whether their sandboxes run.
	Kept bool `json:"-"`
	// BackupLost is set if the file was moved or removed during the run.
	BackupLost bool `json:"backup_lost,omitempty"`
}

// PrunedOwner counts the chosen records of one owner.
type PrunedOwner struct {
	route.Owner
	State verify.State `json:"state"`
	// Dead is set if its records go on the operator's word, and not its host's.
	Dead        bool `json:"dead,omitempty"`
	Orphans     int  `json:"orphans"`
	NeverExpire int  `json:"without_expiry"`
	Deleted     int  `json:"deleted"`
}

// Prune finds the orphans and, with opts.Yes, backs them up and deletes them.
// The result's records are as the scan found them, before any was deleted.
func (ro *Rollout) Prune(ctx context.Context, opts PruneOptions) Result {
	r := ro.result("prune")
	r.DryRun, r.Ticket = !opts.Yes, ro.ticket()
	node, _ := ro.Pool.Locate(ctx, gate.StateKey)
	g := gatekeeper.Inspect(ctx, node, gatekeeper.Intent{Environment: ro.Plan.Environment})
	if r.add(CheckRecords, g.ReadFindings()...); g.Foreign || g.Troubles.Block() {
		return ro.finish(ctx, r)
	}
	a := ro.audit(ctx, "", auditPauses)
	defer a.records.Reset()
	if !ro.addAudit(r, a) {
		return ro.finish(ctx, r)
	}
	ro.doubtEmpty(ctx, r, a.scan)

	choice := prune.Choose(a.Result, opts.compile(), opts.Dead)
	r.add(CheckPrune, choice.Findings(ro.Flags)...)
	if !choice.MayDelete() || ctx.Err() != nil {
		return ro.finish(ctx, r)
	}
	deletion, err := newDeletion(a, choice)
	r.Prune = &Pruning{Filter: opts.Filter, Deletion: deletion}
	if err == nil && opts.Yes && deletion.Orphans > 0 {
		err = ro.deleteOrphans(ctx, r, opts, a, choice, g.Environment())
	}
	r.add(CheckPrune, prune.Findings(ctx, err)...)

	// An owner that cannot be asked does not hold up the others. It decides the verdict only if --owner asked for it.
	level, named := finding.Warn, opts.byOwner()
	if len(opts.Owners) > 0 {
		level = finding.Unknown
	}
	kept := a.Kept(level, ro.Flags, func(o route.Owner) bool { return named(o) && !choice.Dead(o) })
	r.add(CheckPrune, kept...)
	deletion.Kept = len(kept) > 0
	for _, name := range opts.unmatched(slices.Collect(maps.Keys(a.scan.Holdings()))) {
		r.add(CheckPrune, finding.Finding{
			Level: finding.Warn, Code: finding.PruneKept, Subject: name, Message: "no record names the owner " + name,
			Hint: "`routegate list" + ro.Flags + " --orphaned` shows the orphans and their owners.",
		})
	}
	if a.Hosts == 0 && len(opts.Dead) == 0 {
		r.add(CheckPrune, a.Unlisted(finding.Warn, ro.Flags)...)
	}
	return ro.finish(ctx, r)
}

func (ro *Rollout) deleteOrphans(ctx context.Context, r *Result, opts PruneOptions, a audited, choice prune.Choice, environment string) error {
	backup := prune.NewWriter(opts.Backup, prune.Header{
		By: ro.By, Reason: ro.Reason, Plan: ro.Plan.Name, Prefix: ro.Plan.Records.Prefix,
		Origin: prune.OriginOf(ro.Pool.Connection(), cmp.Or(environment, ro.Plan.Environment), a.scan.Topology.Serving()),
	})
	defer backup.Close()
	counter := ro.newCounter(gatekeeper.KindPrune)
	tally, err := prune.Run(ctx, prune.Job{
		Records: a.records, Choice: choice, Prefix: ro.Plan.Records.Prefix, Backup: backup, Rate: ro.Rate,
		Relist: func(listers []string) verify.Lists { return ro.Verifier.Relist(ctx, a.Roster, listers) },
		After: func(t prune.Tally) bool {
			if opts.Progress != nil {
				opts.Progress(t.Handled(), r.Prune.Orphans)
			}
			troubles := counter.Update(ctx, t.Deleted)
			r.add(CheckPrune, troubles.Findings()...)
			return !troubles.Block()
		},
	})
	r.Prune.Tally = tally
	for i, o := range r.Prune.Owners {
		r.Prune.Owners[i].Deleted = tally.ByOwner[o.Owner]
	}
	r.Prune.Backup, r.Prune.BackupSHA256, r.Prune.BackupLost = backup.Path(), backup.SHA256(), backup.Lost()
	r.add(CheckPrune, gatekeeper.Uncounted(counter.Close(ctx, tally.Deleted+tally.Unconfirmed))...)
	return err
}

func (ro *Rollout) newCounter(kind gatekeeper.Kind) *gatekeeper.Counter {
	change := ro.change()
	change.Prefix = ro.Plan.Records.Prefix
	return gatekeeper.NewCounter(ro.Pool, change, kind)
}

// newDeletion sums the chosen records up by owner, those with the most first.
func newDeletion(a audited, choice prune.Choice) (*Deletion, error) {
	d := &Deletion{Owners: []PrunedOwner{}, ScriptSHA1: prune.Script.SHA1()}
	owners := map[route.Owner]*PrunedOwner{}
	err := a.records.Each(func(entries []spool.Entry) error {
		for i := range entries {
			e := &entries[i]
			if !choice.Dooms(e) {
				continue
			}
			if owners[e.Owner] == nil {
				owners[e.Owner] = &PrunedOwner{Owner: e.Owner, State: a.Roster.Owners[e.Owner].State, Dead: choice.Dead(e.Owner)}
			}
			owners[e.Owner].Orphans++
			if e.Expires.IsZero() {
				owners[e.Owner].NeverExpire++
			}
		}
		return nil
	})
	for _, o := range owners {
		d.Owners, d.Orphans, d.NeverExpire = append(d.Owners, *o), d.Orphans+o.Orphans, d.NeverExpire+o.NeverExpire
	}
	slices.SortFunc(d.Owners, func(a, b PrunedOwner) int { return cmp.Or(b.Orphans-a.Orphans, route.CompareOwners(a.Owner, b.Owner)) })
	return d, err
}
