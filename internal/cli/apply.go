package cli

import (
	"context"

	"github.com/urfave/cli/v2"

	"example.com/routegate/migrate"
)

func (in *invocation) apply() *cli.Command {
	return &cli.Command{
		Name:  "apply",
		Usage: "scan, pin and verify, then open the gate",
		Description: `Opens the gate only if every check passes. It is safe to run again.

Examples:
  routegate apply --dry-run
  routegate apply --wait 1h --reason 'change 1234'`,
		Flags: withCommon(
			switchFlag("dry-run", "make the checks, and write nothing"),
			switchFlag("after-rollback", "open a gate that was rolled back"),
			textFlag("reason", "record `TEXT` in the history"),
			textFlag("wait", "wait `DURATION` for a pass, and for acknowledgements"),
			rateFlag(),
		),
		Action: in.verdict(planAndFleet, func(ctx context.Context, c *cli.Context, ro *migrate.Rollout) migrate.Result {
			return ro.Apply(ctx, migrate.ApplyOptions{DryRun: c.Bool("dry-run"), AfterRollback: c.Bool("after-rollback")})
		}),
	}
}
