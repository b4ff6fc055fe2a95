package cli

import (
	"context"

	"github.com/urfave/cli/v2"

	"example.com/routegate/internal/demo"
)

func (in *invocation) demo() *cli.Command {
	return &cli.Command{
		Name:  "demo",
		Usage: "run the whole rollout on an embedded Redis",
		Description: `Needs nothing installed, and touches nothing but loopback.

Example:
  routegate demo --keep`,
		Flags: []cli.Flag{switchFlag("keep", "leave it running, and print commands to try")},
		Action: func(c *cli.Context) error {
			// The operator's own REDIS_* variables are meant for another Redis.
			env := in.Env
			env.Getenv = func(name string) string {
				if name == "NO_COLOR" || name == "TERM" || name == "USER" {
					return in.Getenv(name)
				}
				return ""
			}
			command := func(ctx context.Context, args ...string) int { return Run(ctx, args, env) }
			err := demo.Run(c.Context, in.Stdout, command, c.Bool("keep"))
			if c.Err() != nil {
				in.exit = ExitInterrupted
			} else if err != nil {
				in.complain(err)
				in.exit = exitUnknown
			}
			return nil
		},
	}
}
