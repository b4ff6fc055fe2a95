package cli

import (
	"cmp"
	"context"
	"errors"

	"example.com/routegate/internal/cli/report"
	"example.com/routegate/migrate"
	"example.com/routegate/plans"
)

func explainCommand() command {
	var prefix string
	s := &session{view: report.Explain}
	s.amend = func(plan *plans.Plan) { plan.Records.Prefix = cmp.Or(prefix, plan.Records.Prefix) }
	return command{
		name:    "explain",
		summary: "say why one sandbox gives 502",
		args:    "ID",
		help: `ID is a sandbox ID or a whole key. Without a plan it shows the record. With
one it also asks the hosts, and says whether the route is right.

Example:
  routegate explain i7k2m9x4q1w8e5r3t6y0u --redis 127.0.0.1:6379`,
		flags:  s.flags(prefixFlag(&prefix)),
		output: &s.output,
		run: func(ctx context.Context, in *invocation) error {
			if len(in.args) != 1 || in.args[0] == "" {
				return errors.New("explain takes one sandbox ID, as in `routegate explain i7k2m9x4q1w8e5r3t6y0u`")
			}
			return s.judge(ctx, in, func(ctx context.Context, ro *migrate.Rollout) migrate.Result {
				// A probe token that cannot be read must not keep the record from being shown.
				var cannotProbe error
				if s.hasPlan() {
					ro.Verifier, cannotProbe = s.verifier(in, ro.Plan, ro.Pool.Connection())
				}
				return ro.Explain(ctx, in.args[0], cannotProbe)
			})
		},
	}
}
