package cli

import (
	"context"
	"time"

	"example.com/routegate/internal/cli/report"
	"example.com/routegate/migrate"
)

func preflightCommand() command {
	var (
		wait         time.Duration
		rate         int
		beforeDeploy bool
	)
	s := &session{view: report.Preflight, loader: loader{needsFleet: true}}
	return command{
		name:    "preflight",
		summary: "make every check, and write nothing",
		help: `Says whether apply would pass now. Once the gate is open, it says whether
every check still holds. With --before-deploy, it says whether apply can
pass once the deploy is done.

Examples:
  routegate preflight --before-deploy
  routegate preflight --plan routegate.yaml --report junit=routegate.xml`,
		flags:  s.flags(switchFlag(&beforeDeploy, "before-deploy", "expect outdated publishers, and check all the rest"), waitFlag(&wait), rateFlag(&rate)),
		output: &s.output,
		run: func(ctx context.Context, in *invocation) error {
			return s.judge(ctx, in, func(ctx context.Context, ro *migrate.Rollout) migrate.Result {
				ro.Wait, ro.Rate = wait, rate
				return ro.Preflight(ctx, beforeDeploy)
			})
		},
	}
}
