package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"example.com/routegate/internal/cli/report"
	"example.com/routegate/migrate"
	"example.com/routegate/migrate/prune"
)

// pruning is the prune command's flags.
type pruning struct {
	session
	filter                  migrate.Filter
	yes, dryRun, otherRedis bool
	backup, restore, reason string
	rate                    int
}

func pruneCommand() command {
	p := new(pruning)
	return command{
		name:    "prune",
		summary: "delete the records whose owner is gone, after a backup",
		help: `On its own it changes nothing, and shows what would go. With --yes it saves
each orphan to a new backup file, and deletes it if it has not changed.
It is safe to stop, and to run again.

Examples:
  routegate prune
  routegate prune --yes --reason 'change 1234'
  routegate prune --restore routegate-prune-20270102T104711Z.jsonl`,
		flags: p.flags(append(filterFlags(&p.filter),
			switchFlag(&p.yes, "yes", "delete the orphans"),
			switchFlag(&p.dryRun, "dry-run", "only show what would go, which is the default"),
			fileFlag(&p.backup, "backup", "save them in the new `FILE`, not in a dated one"),
			fileFlag(&p.restore, "restore", "put back the records of the backup `FILE`"),
			switchFlag(&p.otherRedis, "other-redis", "restore a backup that came from another Redis"),
			reasonFlag(&p.reason, "record `TEXT` in the history"),
			valueFlag(&p.rate, "rate", "read, and change, at most `N` records a second", parseCount),
		)...),
		output: &p.output,
		run: func(ctx context.Context, in *invocation) error {
			if p.backup == "-" || p.restore == "-" {
				return errors.New("a backup is a file on disk, and cannot be a stream: name a file")
			}
			in.inputs.add(p.backup, p.restore)
			if p.dryRun && (p.yes || p.restore != "") {
				return errors.New("--dry-run cannot go with --yes or --restore, which change records: give only one")
			}
			if p.restore != "" {
				return p.runRestore(ctx, in)
			}
			return p.runPrune(ctx, in)
		},
	}
}

func (p *pruning) runPrune(ctx context.Context, in *invocation) error {
	if p.otherRedis {
		return errors.New("--other-redis goes with --restore FILE")
	}
	_, err := os.Lstat(p.backup)
	if err == nil {
		return fmt.Errorf("--backup: %s exists, and a backup never replaces a file\nName a new file, or leave --backup out for a dated one", p.backup)
	}
	p.view, p.needsFleet = report.Prune, true
	return p.judge(ctx, in, func(ctx context.Context, ro *migrate.Rollout) migrate.Result {
		ro.Reason, ro.Rate = p.reason, p.rate
		return ro.Prune(ctx, migrate.PruneOptions{
			Filter: p.filter, Yes: p.yes, Backup: p.backup, Progress: in.progress.step("Pruning", "records"),
			OnWait: func(wait time.Duration) {
				in.progress.clear()
				fmt.Fprintf(in.Stderr, "Waiting %s to see whether an owner still writes: some records do not show their age.\n", wait.Round(time.Second))
			},
		})
	})
}

func (p *pruning) runRestore(ctx context.Context, in *invocation) error {
	if p.backup != "" {
		return errors.New("--restore writes no backup: leave --backup out")
	}
	backup, err := prune.Open(p.restore)
	if err != nil {
		return fmt.Errorf("--restore: %w", err)
	}
	defer backup.Close()
	p.view = report.Restore
	return p.judge(ctx, in, func(ctx context.Context, ro *migrate.Rollout) migrate.Result {
		ro.Reason, ro.Rate = p.reason, p.rate
		return ro.Restore(ctx, backup, migrate.RestoreOptions{Filter: p.filter, OtherRedis: p.otherRedis, Progress: in.progress.step("Restoring", "records")})
	})
}
