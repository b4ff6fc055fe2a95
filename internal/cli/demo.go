package cli

import (
	"context"

	"example.com/routegate/internal/cli/demo"
)

func demoCommand() command {
	var keep bool
	return command{
		name:    "demo",
		summary: "run the whole rollout on an embedded Redis",
		help: `Needs nothing installed, and touches nothing but loopback.

Example:
  routegate demo --keep`,
		flags: []flag{switchFlag(&keep, "keep", "leave it running, and print commands to try")},
		run: func(ctx context.Context, in *invocation) error {
			// The operator's own REDIS_* variables are meant for another Redis.
			env := in.Env
			env.Getenv = func(name string) string {
				if name == "NO_COLOR" || name == "TERM" || name == "USER" {
					return in.Getenv(name)
				}
				return ""
			}
			runCommand := func(ctx context.Context, args ...string) int { return Run(ctx, args, env) }
			err := demo.Run(ctx, in.Stdout, runCommand, keep)
			if ctx.Err() != nil {
				in.exit = ExitInterrupted
			} else if err != nil {
				in.complain(err)
				in.exit = exitUnknown
			}
			return nil
		},
	}
}
