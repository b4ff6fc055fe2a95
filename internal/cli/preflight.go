package cli

import (
	"context"

	"github.com/urfave/cli/v2"

	"example.com/routegate/migrate"
)

func (in *invocation) preflight() *cli.Command {
	return &cli.Command{
		Name:  "preflight",
		Usage: "make every check, and write nothing",
		Description: `Would apply pass now? Once the gate is open: does it still hold?

Example:
  routegate preflight --plan routegate.yaml --report junit=routegate.xml`,
		Flags: withCommon(waitFlag(), rateFlag()),
		Action: in.verdict(planAndFleet, func(ctx context.Context, _ *cli.Context, ro *migrate.Rollout) migrate.Result {
			return ro.Preflight(ctx)
		}),
	}
}
