package cli

import (
	"errors"
	"fmt"
	"regexp"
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

// shownFlag quotes an unknown flag, unless it may have a password joined to it, as in -aS3cret.
func shownFlag(name string) string {
	if !flagName.MatchString(name) {
		return "of that name"
	}
	return shown("--" + name)
}

var flagName = regexp.MustCompile(`^([a-z_-]+|.)$`)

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
	if strings.HasPrefix(err.Error(), "Cannot use two forms of the same flag") {
		return fmt.Errorf("%w\nThey are one flag, which takes one value: give it once", err)
	}
	name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -")
	if unknown {
		err = fmt.Errorf("%s has no flag %s", command.Name, shownFlag(name))
		near := cli.SuggestFlag(command.Flags, name, true)
		if near != "" {
			err = fmt.Errorf("%w; the nearest is %s", err, near)
		}
	}
	return fmt.Errorf("%w\n`routegate %s --help` lists its flags", err, command.Name)
}
