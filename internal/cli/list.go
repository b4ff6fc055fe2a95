package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"example.com/routegate/internal/cli/report"
	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/route"
	"example.com/routegate/migrate"
	"example.com/routegate/plans"
)

// listing is the list command's flags.
type listing struct {
	loader
	opts   migrate.ListOptions
	format report.RowFormat
	prefix string
	rate   int
}

func listCommand() command {
	l := &listing{format: report.RowFormats()[0]}
	l.amend = func(plan *plans.Plan) {
		if l.prefix != "" {
			plan.Records.Prefix = l.prefix
		}
	}
	format := valueFlag(&l.format, "format", "`FORMAT` is text, csv or jsonl", report.ParseRowFormat)
	for _, choice := range report.RowFormats() {
		format.choices = append(format.choices, choice.Name)
	}
	return command{
		name:    "list",
		summary: "print one row for each route record",
		help: `It changes nothing. With a plan it also probes the publishers, and shows
each owner's state. Only --orphaned needs a plan.

Examples:
  routegate list --class legacy --redis 127.0.0.1:6379
  routegate list --orphaned --format csv > orphans.csv`,
		flags: slices.Concat(filterFlags(&l.opts.Filter), []flag{
			switchFlag(&l.opts.Orphaned, "orphaned", "only records whose sandbox is gone"),
			format, prefixFlag(&l.prefix), rateFlag(&l.rate),
		}, l.flags()),
		run: l.run,
	}
}

func (l *listing) run(ctx context.Context, in *invocation) error {
	l.needsFleet = l.opts.Orphaned || l.hasPlan()
	loaded, err := l.load(in)
	if err != nil {
		return err
	}
	loaded.Rate = l.rate
	if terminalWidth(in.Stdout, in.Env) > 0 && !l.needsFleet {
		loaded.OnScan = nil // the bar would be drawn between the rows
	}
	// With this, a closed pipe is an error from Write. Otherwise it kills the process.
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	defer signal.Stop(brokenPipes)

	limited, cancel := l.withTimeout(ctx)
	defer cancel()
	defer loaded.connect(limited)()
	out := report.NewRowWriter(in.Stdout, l.format)
	result := loaded.List(limited, l.opts, func(rows []migrate.Row) error {
		if l.needsFleet {
			in.progress.clear()
		}
		return out.Write(rows)
	})
	in.progress.clear()
	if result.Verdict == finding.Passed {
		out.Finish()
	}

	switch {
	case errors.Is(out.Err(), syscall.EPIPE):
		return nil
	case out.Err() != nil:
		in.complain(fmt.Errorf("the list is incomplete: %w", out.Err()))
		in.exit = exitUnknown
	default:
		_, _ = in.Stderr.Write(report.ListRemarks(result, report.Style{Width: terminalWidth(in.Stderr, in.Env)}))
		in.exit = exitCode(result.Verdict)
	}
	if ctx.Err() != nil {
		in.exit = ExitInterrupted
	}
	return nil
}

// filterFlags are shared by list and prune.
func filterFlags(into *migrate.Filter) []flag {
	class := flag{
		name: "class", usage: "`CLASS`: lifecycle, legacy, unverifiable; repeatable", repeatable: true,
		choices: []string{string(route.Lifecycle), string(route.Legacy), string(route.Unverifiable)},
	}
	class.set = func(text string) error {
		name := strings.ToLower(strings.TrimSpace(text))
		if !slices.Contains(class.choices, name) {
			return fmt.Errorf("%s is not a class: use one of %s", shown(text), strings.Join(class.choices, ", "))
		}
		into.Classes = append(into.Classes, route.Class(name))
		return nil
	}
	owner := flag{name: "owner", usage: "only the records of this `ID|IP`; repeatable", repeatable: true, set: func(text string) error {
		into.Owners = append(into.Owners, strings.TrimSpace(text))
		return nil
	}}
	return []flag{class, owner}
}
