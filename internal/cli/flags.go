package cli

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"example.com/routegate/plans"
)

const defaultPlan = "routegate.yaml"

// urfave/cli spells a repeatable flag twice, which pushes every flag's help past 80 columns.
func init() {
	plain, repeat := cli.FlagStringer, regexp.MustCompile(` \[ --.* \]`)
	cli.FlagStringer = func(flag cli.Flag) string { return repeat.ReplaceAllString(plain(flag), "") }
}

func textFlag(name, usage string) cli.Flag { return &cli.StringFlag{Name: name, Usage: usage} }

func switchFlag(name, usage string) cli.Flag {
	return &cli.BoolFlag{Name: name, Usage: usage, DisableDefaultText: true}
}

func planFlag(usage string) cli.Flag {
	return &cli.StringFlag{Name: "plan", Aliases: []string{"f"}, Usage: usage, TakesFile: true}
}

// withCommon adds the flags of every command that gives a verdict.
func withCommon(own ...cli.Flag) []cli.Flag {
	return append(own,
		planFlag("read the plan in `FILE` (default: "+defaultPlan+")"),
		textFlag("redis", "any one node, as an `ADDR` or URL"),
		textFlag("format", "`FORMAT` is text, json, junit, markdown or prometheus"),
		&cli.StringSliceFlag{Name: "report", Usage: "also write `FORMAT=FILE`; repeatable"},
		textFlag("timeout", "give up after `DURATION`, with no pass"),
	)
}

func waitFlag() cli.Flag { return textFlag("wait", "keep trying for a pass for up to `DURATION`") }
func rateFlag() cli.Flag { return textFlag("rate", "read at most `N` records a second") }
func prefixFlag() cli.Flag {
	return textFlag("prefix", "route keys start with `TEXT`, in place of the plan's")
}

// duration reads a flag, which is 0 when it is not set.
func duration(c *cli.Context, name string) (time.Duration, error) {
	if !c.IsSet(name) {
		return 0, nil
	}
	d, err := plans.ParseDuration(c.String(name))
	if err != nil {
		return 0, fmt.Errorf("--%s: %w", name, err)
	}
	return d, nil
}

// number reads a flag as decimal, where the flag package would take 010 for 8. It is nil when not set.
func number(c *cli.Context, name string) (*int, error) {
	if !c.IsSet(name) {
		return nil, nil
	}
	n, err := strconv.Atoi(strings.TrimSpace(c.String(name)))
	if err != nil || n < 0 {
		return nil, fmt.Errorf("--%s: %s is not a count: write plain digits, such as 1000", name, shown(c.String(name)))
	}
	return &n, nil
}
