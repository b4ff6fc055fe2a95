package migrate

import (
	"cmp"
	"context"
	"slices"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/migrate/gatekeeper"
	"example.com/routegate/migrate/prune"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/migrate/spool"
	"example.com/routegate/verify"
)

// CheckPrune is the work of prune, and of a restore.
const CheckPrune Check = "prune"

// readingSlack allows for two readings of one TTL, which give write times a little apart.
const readingSlack = 10 * time.Second

// PruneOptions are prune's own flags.
type PruneOptions struct {
	Filter
	// Yes deletes. Without it, nothing is written.
	Yes bool
	// Backup is a file that does not exist yet, or "" for a dated name in the working folder.
	Backup string
	// Progress, if set, is told how many of the records have been handled.
	Progress func(done, total int)
	// OnWait, if set, is told how long prune is going to follow the writes before it deletes.
	OnWait func(time.Duration)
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
	// BackupLost is set if the file was moved or removed during the run.
	BackupLost bool `json:"backup_lost,omitempty"`
}

// PrunedOwner counts the chosen records of one owner.
type PrunedOwner struct {
	ID          string       `json:"id"`
	IP          string       `json:"ip"`
	State       verify.State `json:"state"`
	Orphans     int          `json:"orphans"`
	NeverExpire int          `json:"without_expiry"`
	Deleted     int          `json:"deleted"`
}

// Prune finds the orphans and, with opts.Yes, backs them up and deletes them.
// The result's records are as the scan found them, before any was deleted.
func (ro *Rollout) Prune(ctx context.Context, opts PruneOptions) Result {
	r := ro.result("prune")
	r.DryRun, r.Ticket = !opts.Yes, ro.ticket(verify.Result{})
	if !ro.checkEnvironment(ctx, r, CheckRecords) {
		return ro.finish(ctx, r)
	}

	watch := ro.newLookout()
	defer watch.writes.Close()
	if opts.Yes {
		watch.follow(ctx)
	}
	held := new(spool.Spool)
	defer held.Reset()
	scanned := ro.scanSelected(ctx, opts.Filter, held.Add, held.Reset)
	r.Records = &scanned.census
	r.add(CheckRecords, scanned.findings...)
	if !scanned.census.Complete {
		return ro.finish(ctx, r)
	}

	owners := ro.checkOwners(ctx, r.Command, memory{scan: scanned})
	watch.rely(owners)
	r.Publishers, r.OtherClients, r.Ticket = owners.Publishers, owners.OtherClients, ro.ticket(owners.memory.roster)
	r.add(CheckPublishers, slices.Concat(owners.doubts, judgeFleet(owners), slices.DeleteFunc(owners.remarks, saidByPrune))...)
	if !r.passed() || ctx.Err() != nil {
		return ro.finish(ctx, r)
	}
	r.Records = owners.Records
	r.add(CheckPrune, judgeNamedOwners(opts.Owners, scanned.census.Owners, owners)...)
	if !r.passed() {
		return ro.finish(ctx, r)
	}

	guards := safeguards{
		quietSince: scanned.began.Add(-quietFor), named: len(opts.Owners) > 0,
		clientsUnseen: !owners.memory.roster.ClientsSeen, writesUnseen: opts.Yes && !watch.writes.Follows(),
	}
	chosen, kept := chooseOrphans(held.Groups, scanned.census.Owners, owners, guards)
	r.Prune = &Pruning{Filter: opts.Filter, Deletion: newDeletion(held.Groups, chosen, owners, prune.Tally{})}
	r.add(CheckPrune, watch.writes.Unfollowed()...)
	if !guards.named {
		r.add(CheckPrune, judgeSuccessors(r.Prune.Owners, owners.Publishers)...)
	}
	if opts.Yes && r.Prune.Orphans > 0 && r.passed() {
		watch.owners = r.Prune.Owners
		ro.deleteOrphans(ctx, r, opts, watch, prune.Job{Records: held, Orphans: chosen, QuietSince: guards.quietSince.Add(readingSlack)})
	}

	// An unknown owner does not hold up the others. It decides the verdict only if --owner asked for it.
	level := finding.Warn
	if guards.named {
		level = finding.Unknown
	}
	r.add(CheckPrune, slices.Concat(kept, keptUnknown(held.Groups, owners, level))...)
	return ro.finish(ctx, r)
}

// saidByPrune is true of the warnings that only repeat what prune's own report shows.
func saidByPrune(f finding.Finding) bool {
	return slices.Contains([]finding.Code{finding.PublisherReplaced, finding.PublisherWaived, finding.RecordsLegacyNoExpiry, finding.RosterTooFew}, f.Code)
}

func (ro *Rollout) deleteOrphans(ctx context.Context, r *Result, opts PruneOptions, watch *lookout, job prune.Job) {
	owners := watch.latest
	var primaries []shards.Node
	undated := false
	for i, group := range job.Records.Groups {
		undated = undated || (job.Orphans[i] && group.Undated)
		if !slices.ContainsFunc(primaries, func(n shards.Node) bool { return n.Addr == group.Node.Addr }) {
			primaries = append(primaries, *group.Node)
		}
	}
	if undated && watch.writes.Follows() {
		r.add(CheckPrune, watch.awaitQuiet(ctx, opts.OnWait)...)
	}
	if !r.passed() || ctx.Err() != nil {
		return
	}

	job.Rate = ro.Rate
	job.Backup = prune.NewWriter(opts.Backup, prune.Header{
		By: ro.By, Reason: ro.Reason, Plan: ro.Plan.Name, Prefix: ro.Plan.Records.Prefix, Origin: ro.origin(primaries, owners.gate),
	})
	defer job.Backup.Close()

	job.Before = func() []finding.Finding { return watch.check(ctx) }
	notes := ro.newNoteKeeper(func(c *gatekeeper.Change, count int) { c.Pruned = count })
	job.After = func(t prune.Tally) []finding.Finding {
		if opts.Progress != nil {
			opts.Progress(t.Handled(), r.Prune.Orphans)
		}
		return notes.update(ctx, t.Deleted)
	}

	tally, findings := prune.Run(ctx, job)
	r.Prune.Deletion = newDeletion(job.Records.Groups, job.Orphans, owners, tally)
	r.Prune.Backup, r.Prune.BackupSHA256 = job.Backup.Path(), job.Backup.SHA256()
	r.Prune.BackupLost = job.Backup.Lost()
	r.add(CheckPrune, slices.Concat(findings, notes.close(ctx, tally.Deleted+tally.Unconfirmed))...)
}

// newDeletion sums the chosen groups up by owner, those with the most records first.
func newDeletion(groups []spool.Group, chosen []bool, check ownerCheck, tally prune.Tally) *Deletion {
	d := &Deletion{Tally: tally, Owners: []PrunedOwner{}, ScriptSHA1: prune.Script.SHA1()}
	places := map[spool.Owner]int{}
	for i, group := range groups {
		if !chosen[i] {
			continue
		}
		_, placed := places[group.Owner]
		if !placed {
			places[group.Owner] = len(d.Owners)
			d.Owners = append(d.Owners, PrunedOwner{ID: group.ID, IP: group.IP, State: check.state(group.Owner)})
		}
		owner := &d.Owners[places[group.Owner]]
		owner.Orphans += group.Records
		owner.NeverExpire += group.NeverExpire
		if tally.ByGroup != nil {
			owner.Deleted += tally.ByGroup[i]
		}
		d.Orphans += group.Records
		d.NeverExpire += group.NeverExpire
	}
	slices.SortFunc(d.Owners, func(a, b PrunedOwner) int {
		return cmp.Or(b.Orphans-a.Orphans, cmp.Compare(a.IP, b.IP), cmp.Compare(a.ID, b.ID))
	})
	return d
}
