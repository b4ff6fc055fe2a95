package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"example.com/routegate/migrate"
)

func (in *invocation) explain() *cli.Command {
	act := in.verdict(redisOnly, func(ctx context.Context, c *cli.Context, ro *migrate.Rollout) migrate.Result {
		return ro.Explain(ctx, c.Args().First())
	})
	return &cli.Command{
		Name:      "explain",
		Usage:     "show one record, and what each delete would do to it",
		ArgsUsage: "ID",
		Description: `ID is a sandbox ID or a whole key. It needs no plan.

Example:
  routegate explain i7k2m9x4q1w8e5r3t6y0u --redis 127.0.0.1:6379`,
		Flags: withCommon(prefixFlag()),
		Action: func(c *cli.Context) error {
			args := c.Args().Slice()
			// urfave/cli reads no flag after an argument, so the ID is moved behind them.
			if len(args) > 1 && strings.HasPrefix(args[1], "-") && !slices.Contains(in.args, "--") {
				in.args = slices.Concat(in.args[:len(in.args)-len(args)], args[1:], []string{"--", args[0]})
				return in.run(c.Context)
			}
			if len(args) != 1 || args[0] == "" {
				return errors.New("explain takes one sandbox ID, as in `routegate explain i7k2m9x4q1w8e5r3t6y0u`")
			}
			return act(c)
		},
	}
}
