package cli

import (
	"cmp"
	"context"
	"time"

	"example.com/routegate/internal/cli/report"
	"example.com/routegate/migrate"
	"example.com/routegate/plans"
)

func scanCommand() command {
	var (
		prefix    string
		maxLegacy *int
		rate      int
		wait      time.Duration
	)
	s := &session{view: report.Scan}
	s.amend = func(plan *plans.Plan) {
		plan.Records.Prefix = cmp.Or(prefix, plan.Records.Prefix)
		plan.Records.MaxLegacy = cmp.Or(maxLegacy, plan.Records.MaxLegacy)
	}
	return command{
		name:    "scan",
		summary: "count route records by class and owner",
		help: `Reads every route record once, and says when the legacy ones will be gone.
It needs no plan, and changes nothing.

Examples:
  routegate scan --redis 127.0.0.1:6379
  routegate scan --max-legacy 0 --wait 25h`,
		flags: s.flags(
			prefixFlag(&prefix),
			limitFlag(&maxLegacy, "max-legacy", "fail with more than `N` legacy records"),
			rateFlag(&rate),
			waitFlag(&wait),
		),
		output: &s.output,
		run: func(ctx context.Context, in *invocation) error {
			return s.judge(ctx, in, func(ctx context.Context, ro *migrate.Rollout) migrate.Result {
				ro.Wait, ro.Rate = wait, rate
				return ro.Scan(ctx)
			})
		},
	}
}
