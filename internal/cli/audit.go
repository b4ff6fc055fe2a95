package cli

import (
	"context"

	"example.com/routegate/internal/cli/report"
	"example.com/routegate/migrate"
)

func auditCommand() command {
	var rate int
	s := &session{view: report.Audit, loader: loader{needsFleet: true}}
	return command{
		name:    "audit",
		summary: "compare the routes with what the hosts are running",
		help: `Names the running sandboxes whose route is missing or leads elsewhere, and
the routes whose sandbox is gone. It changes nothing, and works at any
point of a rollout.

Example:
  routegate audit --format json`,
		flags:  s.flags(rateFlag(&rate)),
		output: &s.output,
		run: func(ctx context.Context, in *invocation) error {
			in.collectGarbage(forLists)
			return s.judge(ctx, in, func(ctx context.Context, ro *migrate.Rollout) migrate.Result {
				ro.Rate = rate
				return ro.Audit(ctx)
			})
		},
	}
}
