package cli

import (
	"context"

	"github.com/urfave/cli/v2"

	"example.com/routegate/migrate"
)

func (in *invocation) pin() *cli.Command {
	return &cli.Command{
		Name:  "pin",
		Usage: "load the scripts on every node, and prove them",
		Description: `Loads the plan's scripts, or else the built-in ones, on every primary and
replica, and runs each contract's truth table on scratch keys.

Examples:
  routegate pin --redis 127.0.0.1:6379
  routegate pin --check`,
		Flags: withCommon(switchFlag("check", "only ask whether every node has the scripts")),
		Action: in.verdict(redisOnly, func(ctx context.Context, c *cli.Context, ro *migrate.Rollout) migrate.Result {
			return ro.Pin(ctx, c.Bool("check"))
		}),
	}
}
