package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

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
	dead                    []string
}

func pruneCommand() command {
	p := new(pruning)
	return command{
		name:    "prune",
		summary: "delete the records whose sandbox is gone, after a backup",
		help: `On its own it changes nothing, and shows what would go. With --yes it saves
each orphan that its host confirms to a new backup file, and deletes it.
--dead is your word that an instance which cannot be asked is gone.
It is safe to stop, to run again, and to run from cron.

Examples:
  routegate prune
  routegate prune --yes --reason 'change 1234'
  routegate prune --yes --dead INSTANCE_ID --reason 'spot host lost'
  routegate prune --restore routegate-prune-20270102T104711Z.jsonl`,
		flags: p.flags(append(filterFlags(&p.filter),
			switchFlag(&p.yes, "yes", "delete the orphans"),
			flag{name: "dead", usage: "the instance `ID` is gone for good; repeatable", repeatable: true, set: func(id string) error {
				p.dead = append(p.dead, strings.TrimSpace(id))
				return nil
			}},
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
	if len(p.dead) > 0 && p.reason == "" {
		return errors.New("--dead needs a reason for the history: add --reason 'how you know'")
	}
	_, err := os.Lstat(p.backup)
	if err == nil {
		return fmt.Errorf("--backup: %s exists, and a backup never replaces a file\nName a new file, or leave --backup out for a dated one", p.backup)
	}
	p.view, p.needsFleet = report.Prune, true
	return p.judge(ctx, in, func(ctx context.Context, ro *migrate.Rollout) migrate.Result {
		ro.Reason, ro.Rate = p.reason, p.rate
		return ro.Prune(ctx, migrate.PruneOptions{
			Filter: p.filter, Dead: p.dead, Yes: p.yes, Backup: p.backup, Progress: in.progress.step("Pruning", "records"),
		})
	})
}

func (p *pruning) runRestore(ctx context.Context, in *invocation) error {
	if p.backup != "" || len(p.dead) > 0 {
		return errors.New("--restore deletes nothing and writes no backup: leave --backup and --dead out")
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
