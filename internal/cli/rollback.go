package cli

import (
	"context"
	"errors"
	"time"

	"example.com/routegate/internal/cli/report"
	"example.com/routegate/migrate"
)

func rollbackCommand() command {
	var (
		reason string
		wait   time.Duration
	)
	s := &session{view: report.Rollback}
	return command{
		name:    "rollback",
		summary: "close the gate, and lift the fence",
		help: `Needs no plan, no scan and no probes. The gate then stays closed until
apply is given --after-rollback.

Example:
  routegate rollback --reason 'routes are missing' --wait 30s`,
		flags: s.flags(
			reasonFlag(&reason, "record `TEXT` in the history (required)"),
			durationFlag(&wait, "wait", "wait up to `DURATION` for publishers to apply it"),
		),
		output: &s.output,
		run: func(ctx context.Context, in *invocation) error {
			if reason == "" {
				return errors.New("rollback needs a reason for the history: add --reason 'why'")
			}
			return s.judge(ctx, in, func(ctx context.Context, ro *migrate.Rollout) migrate.Result {
				ro.Reason, ro.Wait = reason, wait
				return ro.Rollback(ctx)
			})
		},
	}
}
