package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// shown quotes a flag's value for an error, unless it may be a URL with a password.
func shown(arg string) string {
	if strings.Contains(arg, "@") || strings.Contains(arg, "://") {
		return "(a URL)"
	}
	return fmt.Sprintf("%.80q", arg)
}

// hasLogin reports whether text would carry a password into a report or the history.
func hasLogin(text string) bool { return loginURL.MatchString(text) }

var loginURL = regexp.MustCompile(`://[^\s/:]*:\S*@`)

// appHelp is the template of routegate --help. urfave/cli's own would sort the groups by name.
func appHelp() string {
	var help strings.Builder
	help.WriteString("{{.Name}}: {{.Usage}}\n\nUSAGE:\n   {{.UsageText}}\n\nCOMMANDS:\n")
	for _, g := range groups() {
		fmt.Fprintf(&help, " %s\n", g.title)
		for _, c := range g.commands {
			fmt.Fprintf(&help, "   %-10s  %s\n", c.name, c.summary)
		}
		help.WriteString("\n")
	}
	help.WriteString("{{.Description}}\n")
	return help.String()
}

// The errors below do not quote a word that is out of place, since it may be a
// password: redis-cli takes -a secret. Those of urfave/cli do, so none is passed on.

func noCommand(c *cli.Context) error {
	if !c.Args().Present() {
		_ = cli.ShowAppHelp(c)
		return errors.New("name a command")
	}
	return fmt.Errorf("that is not a command. %s\n`routegate --help` lists them", cli.SuggestCommand(c.App.Commands, c.Args().First()))
}

func (in *invocation) noHelpTopic(*cli.Context, string) {
	in.complain(errors.New("there is no help on that, and -h does not name a host: give Redis with --redis ADDR\n`routegate --help` lists the commands"))
	in.exit = exitUsage
}

func flagBeforeCommand(*cli.Context, error, bool) error {
	return errors.New("a flag comes before any command\nFlags go after the command, as in `routegate scan --redis ADDR`")
}

func (in *invocation) badFlag(c *cli.Context, err error, _ bool) error {
	command, text := c.Command, err.Error()
	name, unknown := strings.CutPrefix(text, "flag provided but not defined: -")
	switch {
	case strings.HasPrefix(text, "Cannot use two forms of the same flag"):
		return fmt.Errorf("%w\nThey are one flag, which takes one value: give it once", err)
	case strings.HasPrefix(text, "flag needs an argument"):
		// It names one of the command's own flags.
	case strings.HasPrefix(text, "invalid boolean"):
		text = "a flag that takes no value was given one"
	case unknown && in.isPlainFlag(name):
		text = fmt.Sprintf("%s has no flag %s", command.Name, shown("--"+name))
		near := cli.SuggestFlag(command.Flags, name, true)
		if near != "" {
			text += "; the nearest is " + near
		}
	default:
		text = command.Name + " has no flag of that name\nGive Redis with --redis ADDR, and its password in REDIS_PASSWORD"
	}
	return fmt.Errorf("%s\n`routegate %s --help` lists its flags", text, command.Name)
}

var flagName = regexp.MustCompile(`^[a-z_-]+$`)

// isPlainFlag reports whether a name was typed as a long flag. After one dash, it may be a letter and a password: -asecret.
func (in *invocation) isPlainFlag(name string) bool {
	typedLong := slices.ContainsFunc(in.words, func(word string) bool { return strings.HasPrefix(word+"=", "--"+name+"=") })
	return typedLong && flagName.MatchString(name)
}
