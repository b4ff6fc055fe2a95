package cli

import (
	"context"

	"github.com/urfave/cli/v2"

	"example.com/routegate/migrate"
)

func (in *invocation) verify() *cli.Command {
	return &cli.Command{
		Name:  "verify",
		Usage: "find every publisher and judge its version",
		Description: `Asks each publisher that the inventory, a heartbeat or a route record names.

Examples:
  routegate verify
  routegate verify --only 127.0.1.0/24 --wait 30m`,
		Flags: withCommon(
			&cli.StringSliceFlag{Name: "only", Usage: "judge only the wave at `ADDR|CIDR`; repeatable"}, waitFlag(), rateFlag()),
		Action: in.verdict(planAndFleet, func(ctx context.Context, _ *cli.Context, ro *migrate.Rollout) migrate.Result {
			return ro.Verify(ctx)
		}),
	}
}
