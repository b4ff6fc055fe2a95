package cli

import (
	"context"
	"errors"

	"github.com/urfave/cli/v2"

	"example.com/routegate/migrate"
)

func (in *invocation) rollback() *cli.Command {
	act := in.verdict(redisOnly, func(ctx context.Context, _ *cli.Context, ro *migrate.Rollout) migrate.Result {
		return ro.Rollback(ctx)
	})
	return &cli.Command{
		Name:  "rollback",
		Usage: "close the gate",
		Description: `Needs only the gate's node: no plan, no scan, no probes. The gate then stays
closed until apply is given --after-rollback.

Example:
  routegate rollback --reason 'routes are missing' --wait 30s`,
		Flags: withCommon(
			textFlag("reason", "record `TEXT` in the history (required)"),
			textFlag("wait", "wait up to `DURATION` for publishers to apply it"),
		),
		Action: func(c *cli.Context) error {
			if !c.IsSet("reason") {
				return errors.New("rollback needs a reason for the history: add --reason 'why'")
			}
			return act(c)
		},
	}
}
