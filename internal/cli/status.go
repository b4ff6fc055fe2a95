package cli

import (
	"context"

	"github.com/urfave/cli/v2"

	"example.com/routegate/migrate"
)

func (in *invocation) status() *cli.Command {
	return &cli.Command{
		Name:  "status",
		Usage: "show the gate, its history and who has applied it",
		Description: `Reads only the gate's node. It needs no plan.

Example:
  routegate status --redis 127.0.0.1:6379`,
		Flags: withCommon(),
		Action: in.verdict(redisOnly, func(ctx context.Context, _ *cli.Context, ro *migrate.Rollout) migrate.Result {
			return ro.Status(ctx)
		}),
	}
}
