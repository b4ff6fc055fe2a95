package cli

import (
	"context"
	"strings"
	"time"

	"example.com/routegate/internal/cli/report"
	"example.com/routegate/migrate"
)

func verifyCommand() command {
	var (
		wait time.Duration
		rate int
	)
	s := &session{view: report.Verify, loader: loader{needsFleet: true}}
	only := flag{name: "only", usage: "check only the publishers at `ADDR|CIDR`; repeatable", repeatable: true, set: func(list string) error {
		s.wave = append(s.wave, strings.Split(list, ",")...)
		return nil
	}}
	return command{
		name:    "verify",
		summary: "find every publisher and check its version",
		help: `Asks each publisher that the inventory, a heartbeat, a route record or a
connection to Redis points to.

Examples:
  routegate verify
  routegate verify --only 127.0.1.0/24 --wait 30m`,
		flags:  s.flags(only, waitFlag(&wait), rateFlag(&rate)),
		output: &s.output,
		run: func(ctx context.Context, in *invocation) error {
			return s.judge(ctx, in, func(ctx context.Context, ro *migrate.Rollout) migrate.Result {
				ro.Wait, ro.Rate = wait, rate
				return ro.Verify(ctx)
			})
		},
	}
}
