package cli

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"example.com/routegate/internal/prose"
	"example.com/routegate/internal/strictyaml"
	"example.com/routegate/migrate/gatekeeper"
	"example.com/routegate/plans"
)

// flag is one flag of a command, bound to the variable that receives its value.
// A switch has on; any other flag has set.
type flag struct {
	name, alias string
	// usage names the value in backticks: "give up after `DURATION`".
	usage string
	on    *bool
	set   func(value string) error

	repeatable bool
	// isFile makes a shell complete file names, and lets a lone dash stand for standard input.
	isFile bool
	// mayHoldLogin allows a URL with a password. Other values can end up in reports.
	mayHoldLogin bool
	// choices are offered by shell completion.
	choices []string
}

// urfave/cli spells a repeatable flag twice, which pushes every flag's help past 80 columns.
func init() {
	plain, repeat := cli.FlagStringer, regexp.MustCompile(` \[ --.* \]`)
	cli.FlagStringer = func(flag cli.Flag) string { return repeat.ReplaceAllString(plain(flag), "") }
}

func (f flag) names() []string {
	if f.alias == "" {
		return []string{f.name}
	}
	return []string{f.name, f.alias}
}

// register returns the flag in urfave/cli's form. Every value is collected in
// a list, since a plain string flag would keep the last one and drop the rest.
func (f flag) register() cli.Flag {
	aliases := f.names()[1:]
	if f.on != nil {
		return &cli.BoolFlag{Name: f.name, Aliases: aliases, Usage: f.usage, DisableDefaultText: true}
	}
	return &cli.StringSliceFlag{Name: f.name, Aliases: aliases, Usage: f.usage, TakesFile: f.isFile, KeepSpace: true}
}

// accept checks what the command line gave the flag, and stores it.
func (f flag) accept(parsed *cli.Context) error {
	if f.on != nil {
		*f.on = parsed.Bool(f.name)
		return nil
	}
	values := parsed.StringSlice(f.name)
	if len(values) > 1 && !f.repeatable {
		return fmt.Errorf("--%s was given %d times, and takes one value: give it once", f.name, len(values))
	}
	var errs []error
	for _, value := range values {
		errs = append(errs, f.acceptValue(value))
	}
	return errors.Join(errs...)
}

func (f flag) acceptValue(value string) error {
	if hasLogin(value) && !f.mayHoldLogin {
		return fmt.Errorf("--%s was given a URL with a login, which belongs after --redis", f.name)
	}
	// With an empty variable, `apply --reason $WHY --dry-run` would take --dry-run for the reason, and really apply.
	isStdin := f.isFile && value == "-"
	looksLikeFlag := strings.HasPrefix(value, "-") && !isStdin
	if looksLikeFlag || strings.TrimSpace(value) == "" {
		return fmt.Errorf("--%s needs a value that is not empty and does not start with a dash\nIf it comes from a variable, check that the variable is set", f.name)
	}
	if err := f.set(value); err != nil {
		return fmt.Errorf("--%s: %w", f.name, err)
	}
	return nil
}

func switchFlag(into *bool, name, usage string) flag { return flag{name: name, usage: usage, on: into} }

// valueFlag stores what parse makes of the value. A flag that is not given leaves the variable as it is.
func valueFlag[T any](into *T, name, usage string, parse func(string) (T, error)) flag {
	return flag{name: name, usage: usage, set: func(text string) error {
		value, err := parse(text)
		if err == nil {
			*into = value
		}
		return err
	}}
}

func textFlag(into *string, name, usage string) flag {
	return valueFlag(into, name, usage, func(text string) (string, error) { return text, nil })
}

func fileFlag(into *string, name, usage string) flag {
	f := textFlag(into, name, usage)
	f.isFile = true
	return f
}

func durationFlag(into *time.Duration, name, usage string) flag {
	return valueFlag(into, name, usage, plans.ParseDuration)
}

// limitFlag leaves the variable nil for no limit.
func limitFlag(into **int, name, usage string) flag {
	return valueFlag(into, name, usage, func(text string) (*int, error) {
		n, err := parseCount(text)
		return &n, err
	})
}

// parseCount reads decimal, where the flag package would take 010 for 8.
func parseCount(text string) (int, error) {
	n, ok := strictyaml.ParseWhole(strings.TrimSpace(text))
	if !ok || n < 0 {
		return 0, fmt.Errorf("%s is not a count: write plain digits, such as 1000", shown(text))
	}
	return n, nil
}

// The flags below are shared by several commands.

func planFlag(into *string, usage string) flag {
	f := fileFlag(into, "plan", usage+" (default: "+defaultPlan+")")
	f.alias = "f"
	return f
}

func waitFlag(into *time.Duration) flag {
	return durationFlag(into, "wait", "repeat the checks until they pass, for `DURATION`")
}

func rateFlag(into *int) flag {
	return valueFlag(into, "rate", "read at most `N` records a second", parseCount)
}

func prefixFlag(into *string) flag {
	return valueFlag(into, "prefix", "route keys start with `TEXT`, in place of the plan's", func(text string) (string, error) {
		if strictyaml.HoldsPlaceholder(text) {
			return "", errors.New("it holds a template's placeholder: set the variable, and check the quotes around it")
		}
		return text, plans.CheckPrefix(text)
	})
}

func reasonFlag(into *string, usage string) flag {
	return valueFlag(into, "reason", usage, func(text string) (string, error) {
		if len(text) > gatekeeper.MaxReason {
			return "", fmt.Errorf("it has %s, and the limit is %s: shorten it, or give the ticket's number",
				prose.Count(len(text), "byte"), prose.Number(gatekeeper.MaxReason))
		}
		return text, nil
	})
}
