package cli

import (
	"context"

	"example.com/routegate/internal/cli/report"
	"example.com/routegate/migrate"
)

func statusCommand() command {
	s := &session{view: report.Status}
	return command{
		name:    "status",
		summary: "show the gate, its history and who has applied it",
		help: `Also looks for the fence on every node. It needs no plan.

Example:
  routegate status --redis 127.0.0.1:6379`,
		flags:  s.flags(),
		output: &s.output,
		run: func(ctx context.Context, in *invocation) error {
			return s.judge(ctx, in, func(ctx context.Context, ro *migrate.Rollout) migrate.Result {
				return ro.Status(ctx)
			})
		},
	}
}
