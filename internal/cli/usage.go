package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// shown quotes an argument for an error, unless it may be a URL with a password.
func shown(arg string) string {
	if strings.Contains(arg, "@") || strings.Contains(arg, "://") {
		return "(a URL)"
	}
	return fmt.Sprintf("%.80q", arg)
}

// hasLogin reports whether text would carry a password into a report or the history.
func hasLogin(text string) bool { return loginURL.MatchString(text) }

var loginURL = regexp.MustCompile(`://[^\s/:]*:\S*@`)

func noCommand(c *cli.Context) error {
	if !c.Args().Present() {
		_ = cli.ShowAppHelp(c)
		return errors.New("name a command")
	}
	name := c.Args().First()
	return fmt.Errorf("%s is not a command. %s\n`routegate --help` lists them", shown(name), cli.SuggestCommand(c.App.Commands, name))
}

func badFlag(c *cli.Context, err error, _ bool) error {
	command := c.Command
	if name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -"); unknown {
		err = fmt.Errorf("%s has no flag %s", command.Name, shown("--"+name))
		if near := cli.SuggestFlag(command.Flags, name, true); near != "" {
			err = fmt.Errorf("%w; the nearest is %s", err, near)
		}
	}
	return fmt.Errorf("%w\n`routegate %s --help` lists its flags", err, command.Name)
}

// checkUsage refuses what urfave/cli would let through silently. It stops
// reading flags at the first argument, so `apply plan.yaml --dry-run` would
// really apply, and so would `apply --reason $EMPTY --dry-run`.
func checkUsage(c *cli.Context) error {
	command := c.Command
	if c.Args().Present() && command.ArgsUsage == "" {
		return fmt.Errorf("%s takes no arguments, and was given %s\nName a plan with --plan FILE, and Redis with --redis ADDR",
			command.Name, shown(c.Args().First()))
	}
	if slices.ContainsFunc(c.Args().Slice(), hasLogin) {
		return errors.New("a URL with a login belongs after --redis")
	}
	for _, flag := range command.Flags {
		name := flag.Names()[0]
		var values []string
		switch flag.(type) {
		case *cli.StringFlag:
			values = []string{c.String(name)}
		case *cli.StringSliceFlag:
			values = c.StringSlice(name)
		}
		for _, value := range values {
			if name != "redis" && hasLogin(value) {
				return fmt.Errorf("--%s was given a URL with a login, which belongs after --redis", name)
			}
			if c.IsSet(name) && (strings.TrimSpace(value) == "" || strings.HasPrefix(value, "-")) {
				return fmt.Errorf("--%s needs a value that is not empty and does not start with a dash\nIf it comes from a variable, check that the variable is set", name)
			}
		}
	}
	return nil
}
