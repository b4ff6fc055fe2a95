package cli

import (
	"context"

	"github.com/urfave/cli/v2"

	"example.com/routegate/migrate"
)

func (in *invocation) scan() *cli.Command {
	return &cli.Command{
		Name:  "scan",
		Usage: "count route records by class and owner",
		Description: `Reads every route record once, and says when the legacy ones will be gone.
It needs no plan, and changes nothing.

Examples:
  routegate scan --redis 127.0.0.1:6379
  routegate scan --max-legacy 0 --wait 25h`,
		Flags: withCommon(prefixFlag(), textFlag("max-legacy", "fail with more than `N` legacy records"), rateFlag(), waitFlag()),
		Action: in.verdict(redisOnly, func(ctx context.Context, _ *cli.Context, ro *migrate.Rollout) migrate.Result {
			return ro.Scan(ctx)
		}),
	}
}
