// Package prune deletes orphaned route records, and puts them back from a backup.
package prune

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/routegate/internal/route"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/migrate/spool"
	"example.com/routegate/verify"
)

// lookEvery is the least time between two looks at the owners of deleted records.
const lookEvery = 2 * time.Second

// Job is the records to delete.
type Job struct {
	// Records are those that the choice's audit compared.
	Records *spool.Spool
	Choice  Choice
	Prefix  string
	Backup  *Writer
	// Rate limits the records handled each second; 0 is no limit.
	Rate int
	// Relist asks instances what they run now.
	Relist func(listers []string) verify.Lists
	// After is called after each batch. The run ends if it reports false.
	After func(Tally) bool
}

// Tally says what became of the records.
type Tally struct {
	Deleted int `json:"deleted"`
	// Changed counts records that were written again since the scan, and so were left.
	Changed int `json:"changed"`
	// Gone counts records that expired, or that something else deleted.
	Gone int `json:"gone"`
	// Unconfirmed counts deletes that got no answer. Their records are in the backup.
	Unconfirmed int `json:"unconfirmed"`
	// PutBack counts records whose delete was undone, because their sandbox or their owner came back.
	PutBack int `json:"put_back"`
	// ByOwner splits Deleted.
	ByOwner map[route.Owner]int `json:"-"`
}

// Handled counts the records that the run has dealt with.
func (t Tally) Handled() int { return t.Deleted + t.Changed + t.Gone + t.Unconfirmed + t.PutBack }

// batch holds orphans of one primary as the scan saw them, by key.
type batch map[string]spool.Entry

type run struct {
	Job
	Tally
	pacer *pacer
	// unchecked were deleted since the last look at their owners, which is next due at lookAt.
	unchecked []doomedRecord
	lookAt    time.Time
}

// Run deletes the chosen records in batches. Each batch is read again and saved to the backup, and each
// record is deleted if it still has the bytes that were saved. Afterwards its owner is asked again, and
// the delete is undone if the sandbox has come back. The run ends at the first error, and when ctx does.
func Run(ctx context.Context, job Job) (Tally, error) {
	r := &run{Job: job, pacer: newPacer(job.Rate), Tally: Tally{ByOwner: map[route.Owner]int{}}}
	err := r.all(ctx)
	err = cmp.Or(r.lookAgain(ctx), err)
	if closing := r.Backup.finish(); closing != nil {
		err = cmp.Or[error](err, backupError{r.Backup.Path(), closing})
	}
	return r.Tally, err
}

func (r *run) all(ctx context.Context) error {
	pending := map[*shards.Node]batch{}
	err := r.Records.Each(func(entries []spool.Entry) error {
		for _, e := range entries {
			if !r.Choice.Dooms(&e) {
				continue
			}
			if pending[e.Node] == nil {
				pending[e.Node] = make(batch, r.pacer.size)
			}
			e.Key, e.ExecutionID, e.LifecycleID = strings.Clone(e.Key), strings.Clone(e.ExecutionID), ""
			pending[e.Node][e.Key] = e
			if len(pending[e.Node]) < r.pacer.size {
				continue
			}
			if err := r.handle(ctx, e.Node, pending[e.Node]); err != nil {
				return err
			}
			delete(pending, e.Node)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for node, rest := range pending {
		if err := r.handle(ctx, node, rest); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) handle(ctx context.Context, node *shards.Node, orphans batch) error {
	if err := r.pacer.wait(ctx, len(orphans)); err != nil {
		return err
	}
	var doomed []doomedRecord
	size := 0
	err := scan.ReadKeys(ctx, *node, slices.Collect(maps.Keys(orphans)), func(records []scan.Record) error {
		for i := range records {
			record := &records[i]
			seen := orphans[record.Key]
			switch {
			case record.Gone():
				r.Gone++
			case seen.Unchanged(record):
				doomed = append(doomed, doomedRecord{Saved{Key: seen.Key, Value: strings.Clone(record.Value)}, seen})
				size += len(record.Value)
			default:
				r.Changed++
				if err := r.checkWriter(record); err != nil {
					return err
				}
			}
		}
		if size < batchBytes {
			return nil
		}
		full := doomed
		doomed, size = nil, 0
		return r.saveAndDelete(ctx, node, full)
	})
	if err == nil {
		err = r.saveAndDelete(ctx, node, doomed)
	}
	if err == nil && time.Now().After(r.lookAt) {
		err = r.lookAgain(ctx)
	}
	if err == nil && !r.After(r.Tally) {
		return errStopped
	}
	return ofNode(node, err)
}

// checkWriter ends the run if an owner that was given as dead has written a record since the scan.
func (r *run) checkWriter(record *scan.Record) error {
	if !r.Choice.Dead(record.Owner()) {
		return nil
	}
	return aliveError{strings.Clone(record.Owner().Name()), "has written " + record.Key + " since the scan"}
}

// lookAgain undoes the deletes of sandboxes that their owner lists after all. If an owner
// that was given as dead answers, it undoes those that it may run, and ends the run.
func (r *run) lookAgain(ctx context.Context) error {
	deleted, began := r.unchecked, time.Now()
	r.unchecked = nil
	listers := map[string]bool{}
	for _, d := range deleted {
		listers[r.Choice.listerOf(d.seen.Owner)] = true
	}
	delete(listers, "")
	if len(listers) == 0 {
		return nil
	}
	lists := r.Relist(slices.Collect(maps.Keys(listers)))
	r.lookAt = time.Now().Add(max(lookEvery, 2*time.Since(began)))

	type running struct{ lister, sandbox string }
	runs := map[running]bool{}
	for lister, list := range lists {
		for _, s := range list.Sandboxes {
			runs[running{lister, s.ID}] = true
		}
	}
	var alive error
	undo := map[*shards.Node][]doomedRecord{}
	for _, d := range deleted {
		lister := r.Choice.listerOf(d.seen.Owner)
		list, answers := lists[lister]
		backFromTheDead := answers && r.Choice.Dead(d.seen.Owner)
		if backFromTheDead {
			alive = aliveError{d.seen.Owner.Name(), "now answers"}
		}
		if runs[running{lister, strings.TrimPrefix(d.Key, r.Prefix)}] || (backFromTheDead && !list.Usable()) {
			undo[d.seen.Node] = append(undo[d.seen.Node], d)
		}
	}
	for node, records := range undo {
		if err := r.putBack(ctx, node, records); err != nil {
			return ofNode(node, err)
		}
	}
	return alive
}

func (r *run) putBack(ctx context.Context, node *shards.Node, records []doomedRecord) error {
	var saved []Saved
	for _, d := range records {
		saved = append(saved, d.Saved)
	}
	// A key that exists again has its publisher's own new record, which is as good.
	if err := writeIfAbsent(ctx, node, saved, new(RestoreTally)); err != nil {
		return err
	}
	for _, d := range records {
		r.Deleted, r.PutBack = r.Deleted-1, r.PutBack+1
		r.ByOwner[d.seen.Owner]--
	}
	return nil
}
