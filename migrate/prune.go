package migrate

import (
	"cmp"
	"context"
	"slices"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/migrate/feed"
	"example.com/routegate/migrate/prune"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/migrate/spool"
	"example.com/routegate/verify"
)

// CheckPrune is the work of prune, and of a restore.
const CheckPrune Check = "prune"

const (
	// askEvery is how long prune relies on a round of probes. After a slow round it is
	// twice that round's time, so that probing leaves time to delete, up to askAtLeastEvery.
	askEvery        = 2 * time.Second
	askAtLeastEvery = 15 * time.Second
	// readingSlack allows for two readings of one TTL, which give write times a little apart.
	readingSlack = 10 * time.Second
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

	held := new(spool.Spool)
	defer held.Reset()
	scanned := ro.scanSelected(ctx, opts.Filter, held.Add, held.Reset)
	r.Records = &scanned.census
	r.add(CheckRecords, scanned.findings...)
	if !scanned.census.Complete {
		return ro.finish(ctx, r)
	}

	owners := ro.checkOwners(ctx, r.Command, memory{scan: scanned})
	r.Publishers, r.OtherClients, r.Ticket = owners.Publishers, owners.OtherClients, ro.ticket(owners.memory.roster)
	r.add(CheckPublishers, slices.Concat(owners.doubts, slices.DeleteFunc(owners.remarks, advisesPrune))...)
	if !r.passed() || ctx.Err() != nil {
		return ro.finish(ctx, r)
	}
	r.Records = owners.Records
	r.add(CheckPrune, judgeNamedOwners(opts.Owners, scanned.census.Owners, owners)...)
	if !r.passed() {
		return ro.finish(ctx, r)
	}

	quietSince := scanned.began.Add(-quietFor)
	chosen, kept := chooseOrphans(held.Groups, scanned.census.Owners, owners, quietSince)
	r.Prune = &Pruning{Filter: opts.Filter, Deletion: newDeletion(held.Groups, chosen, owners, prune.Tally{})}
	if opts.Yes && r.Prune.Orphans > 0 {
		ro.deleteOrphans(ctx, r, opts, owners, prune.Job{Records: held, Orphans: chosen, QuietSince: quietSince.Add(readingSlack)})
	}

	// An unknown owner does not hold up the others. It decides the verdict only if --owner asked for it.
	level := finding.Warn
	if len(opts.Owners) > 0 {
		level = finding.Unknown
	}
	r.add(CheckPrune, slices.Concat(kept, keptUnknown(held.Groups, owners, level))...)
	return ro.finish(ctx, r)
}

// advisesPrune is true of the warnings that only point at what prune's own report shows.
func advisesPrune(f finding.Finding) bool {
	return slices.Contains([]finding.Code{finding.PublisherReplaced, finding.PublisherWaived, finding.RecordsLegacyNoExpiry}, f.Code)
}

func (ro *Rollout) deleteOrphans(ctx context.Context, r *Result, opts PruneOptions, owners ownerCheck, job prune.Job) {
	var primaries []shards.Node
	for _, group := range job.Records.Groups {
		if !slices.ContainsFunc(primaries, func(n shards.Node) bool { return n.Addr == group.Node.Addr }) {
			primaries = append(primaries, *group.Node)
		}
	}
	job.Rate = ro.Rate
	job.Backup = prune.NewWriter(opts.Backup, prune.Header{
		By: ro.By, Reason: ro.Reason, Plan: ro.Plan.Name, Prefix: ro.Plan.Records.Prefix, Origin: ro.origin(primaries, owners.gate),
	})
	defer job.Backup.Close()

	// Only the feed sees an owner write a new key. A run without a rate mostly ends before it would ask again.
	writes := feed.New(ro.Pool, ro.Plan.Records.Prefix, false)
	defer writes.Close()
	if ro.Rate > 0 {
		writes.Follow(ctx)
	}
	latest := owners
	askAt := nextAsk(latest.At)
	job.Before = func() []finding.Finding {
		if time.Now().Before(askAt) {
			return nil
		}
		latest = ro.checkOwners(ctx, r.Command, latest.memory)
		askAt = nextAsk(latest.At)
		writes.CatchUp(ctx)
		writes.Follow(ctx)
		return slices.Concat(revived(r.Prune.Owners, latest), stillWriting(r.Prune.Owners, writes.WithWriters(nil, time.Now())))
	}
	notes := ro.newNoteKeeper(func(c *gate.Change, count int) { c.Pruned = count })
	job.After = func(t prune.Tally) []finding.Finding {
		if opts.Progress != nil {
			opts.Progress(t.Handled(), r.Prune.Orphans)
		}
		return notes.update(ctx, t.Deleted)
	}

	tally, findings := prune.Run(ctx, job)
	r.Prune.Deletion = newDeletion(job.Records.Groups, job.Orphans, owners, tally)
	r.Prune.Backup, r.Prune.BackupSHA256 = job.Backup.Path(), job.Backup.SHA256()
	r.add(CheckPrune, slices.Concat(findings, writes.Unfollowed(), notes.close(ctx, tally.Deleted+tally.Unconfirmed))...)
}

// nextAsk is when to probe again, after a round that has just ended.
func nextAsk(roundBegan time.Time) time.Time {
	return time.Now().Add(min(max(2*time.Since(roundBegan), askEvery), askAtLeastEvery))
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
