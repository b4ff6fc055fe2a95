package cli

import (
	"context"
	"time"

	"example.com/routegate/internal/cli/report"
	"example.com/routegate/migrate"
)

func applyCommand() command {
	var (
		opts   migrate.ApplyOptions
		reason string
		wait   time.Duration
		rate   int
	)
	s := &session{view: report.Apply, loader: loader{needsFleet: true}}
	return command{
		name:    "apply",
		summary: "make every check, then open the gate",
		help: `Scans the records, pins the scripts and verifies the publishers. If all
pass, it opens the gate, or gives an open gate the plan's requirement.
It is safe to run again.

Examples:
  routegate apply --dry-run
  routegate apply --wait 1h --reason 'change 1234'`,
		flags: s.flags(
			switchFlag(&opts.DryRun, "dry-run", "make the checks, and write nothing"),
			switchFlag(&opts.AfterRollback, "after-rollback", "open a gate that was rolled back"),
			switchFlag(&opts.Downgrade, "downgrade", "allow a lower min_version, or less of a fence"),
			reasonFlag(&reason, "record `TEXT` in the history"),
			durationFlag(&wait, "wait", "wait `DURATION` for a pass, and for acknowledgements"),
			rateFlag(&rate),
		),
		output: &s.output,
		run: func(ctx context.Context, in *invocation) error {
			return s.judge(ctx, in, func(ctx context.Context, ro *migrate.Rollout) migrate.Result {
				ro.Reason, ro.Wait, ro.Rate = reason, wait, rate
				return ro.Apply(ctx, opts)
			})
		},
	}
}
