package cli

import (
	"context"

	"github.com/urfave/cli/v2"

	"example.com/routegate/migrate"
)

func (in *invocation) validate() *cli.Command {
	return &cli.Command{
		Name:  "validate",
		Usage: "check a plan and its script pins offline",
		Description: `Contacts nothing, runs no inventory command, and needs no secret.

Example:
  routegate validate --plan routegate.yaml`,
		Flags: withCommon(),
		Action: in.verdict(planOnly, func(_ context.Context, _ *cli.Context, ro *migrate.Rollout) migrate.Result {
			return ro.Validate()
		}),
	}
}
