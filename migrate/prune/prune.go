// Package prune deletes orphaned route records, and puts them back from a backup.
// It is the only code in the command that changes a route.
package prune

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/migrate/spool"
)

// Job is the records to delete, and the checks to make on the way.
type Job struct {
	// Records are those of a complete scan, and Orphans says of each of its groups whether to delete it.
	Records *spool.Spool
	Orphans []bool
	// QuietSince is a time after which none of their owners is known to have written.
	QuietSince time.Time
	Backup     *Writer
	// Rate limits the records handled each second; 0 is no limit.
	Rate int
	// Before and After are called around each batch. A finding that blocks ends the run.
	Before func() []finding.Finding
	After  func(Tally) []finding.Finding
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
	// ByGroup splits Deleted by the groups of Job.Records.
	ByGroup []int `json:"-"`
}

// Handled counts the records that the run has dealt with.
func (t Tally) Handled() int { return t.Deleted + t.Changed + t.Gone + t.Unconfirmed }

// orphan is a record as the scan saw it.
type orphan struct {
	group  int
	digest uint64
}

// batch holds orphans of one primary, by key.
type batch map[string]orphan

type run struct {
	Job
	Tally
	pacer *pacer
	// owners holds the identity of each owner whose records are deleted.
	owners map[spool.Owner]bool
}

// Run deletes the job's records in batches. Each batch is read again, judged again and saved
// to the backup, and then each record is deleted if it still has the bytes that were saved.
// The run ends at the first fault, and when ctx does.
func Run(ctx context.Context, job Job) (Tally, []finding.Finding) {
	r := &run{Job: job, pacer: newPacer(job.Rate), owners: map[spool.Owner]bool{}}
	r.ByGroup = make([]int, len(job.Orphans))
	for i, group := range job.Records.Groups {
		if job.Orphans[i] {
			r.owners[Identity(group.Owner)] = true
		}
	}
	findings := explain(ctx, r.all(ctx), finding.CutShort, "prune")
	if err := r.Backup.finish(); err != nil {
		findings = append(findings, r.backupFailed(err))
	}
	return r.Tally, findings
}

// Identity is the same for owners that may be one process: an instance ID, whatever address goes with it.
func Identity(owner spool.Owner) spool.Owner {
	if owner.ID == "" {
		return owner
	}
	return spool.Owner{ID: strings.ToLower(owner.ID)}
}

func (r *run) all(ctx context.Context) error {
	pending := map[*shards.Node]batch{}
	err := r.Records.Each(func(entries []spool.Entry) error {
		for _, e := range entries {
			if !r.Orphans[e.Group] {
				continue
			}
			node := r.Records.Groups[e.Group].Node
			if pending[node] == nil {
				pending[node] = make(batch, r.pacer.size)
			}
			pending[node][strings.Clone(e.Key)] = orphan{e.Group, e.Digest}
			if len(pending[node]) < r.pacer.size {
				continue
			}
			if err := r.handle(ctx, node, pending[node]); err != nil {
				return err
			}
			delete(pending, node)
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
	if err := haltOn(r.Before()); err != nil {
		return err
	}
	keys := make([]string, 0, len(orphans))
	for key := range orphans {
		keys = append(keys, key)
	}

	var doomed []doomedRecord
	size := 0
	err := scan.ReadKeys(ctx, *node, keys, func(records []scan.Record) error {
		for i := range records {
			record := &records[i]
			seen := orphans[record.Key]
			switch {
			case record.Gone():
				r.Gone++
			case spool.Digest(record.Value) == seen.digest && !record.Written.After(r.QuietSince):
				saved := Saved{Key: strings.Clone(record.Key), Value: strings.Clone(record.Value)}
				doomed = append(doomed, doomedRecord{saved, record.Expires, seen.group})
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
	if err != nil {
		return nodeFault(node, err)
	}
	return haltOn(r.After(r.Tally))
}

// checkWriter ends the run if a record that was written since the scan names an owner that counts as gone.
func (r *run) checkWriter(record *scan.Record) error {
	owner := spool.Owner{ID: record.OrchestratorID, IP: record.OrchestratorIP}
	if !r.owners[Identity(owner)] {
		return nil
	}
	return halt{ShowsLife(owner, finding.Unknown, "has written "+record.Key+" since the scan")}
}

// ShowsLife reports an owner that counted as gone when the run began. what follows its name.
func ShowsLife(owner spool.Owner, level finding.Level, what string) finding.Finding {
	name := strings.Clone(cmp.Or(owner.ID, owner.IP))
	return finding.Finding{
		Level: level, Code: finding.PruneOwnerAlive, Subject: name,
		Message: fmt.Sprintf("the owner %s counted as gone, and %s", name, what),
		Hint:    "Find out whether it runs. If it does, put its records back with `routegate prune --restore FILE --owner ID`.",
	}
}
