package cli

import (
	"context"

	"example.com/routegate/internal/cli/report"
	"example.com/routegate/migrate"
)

func pinCommand() command {
	var checkOnly bool
	s := &session{view: report.Pin}
	return command{
		name:    "pin",
		summary: "load the delete scripts on every node, and test them",
		help: `Loads the plan's scripts, or else the built-in ones, on every primary and
replica. It then tests each script on scratch keys.

Examples:
  routegate pin --redis 127.0.0.1:6379
  routegate pin --check`,
		flags:  s.flags(switchFlag(&checkOnly, "check", "only ask whether every node has the scripts")),
		output: &s.output,
		run: func(ctx context.Context, in *invocation) error {
			return s.judge(ctx, in, func(ctx context.Context, ro *migrate.Rollout) migrate.Result {
				return ro.Pin(ctx, checkOnly)
			})
		},
	}
}
