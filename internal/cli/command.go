package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// group is the commands that serve one purpose.
type group struct {
	title    string
	commands []command
}

// groups returns every command, in the order of the help. Each call makes
// new values, since a command keeps its flags' values in variables of its own.
func groups() []group {
	return []group{
		{"Set up", []command{demoCommand(), initCommand(), validateCommand(), completionCommand()}},
		{"Check and roll out", []command{scanCommand(), pinCommand(), verifyCommand(), preflightCommand(), applyCommand()}},
		{"Follow or undo a rollout", []command{statusCommand(), watchCommand(), rollbackCommand()}},
		{"Inspect and repair routes", []command{auditCommand(), explainCommand(), listCommand(), pruneCommand()}},
	}
}

func commands() []command {
	var all []command
	for _, g := range groups() {
		all = append(all, g.commands...)
	}
	return all
}

// command is one word of the command line, with all that belongs to it.
type command struct {
	name string
	// summary is a line in the list of commands, and help is the text of --help.
	summary, help string
	// args names the arguments in the help. A command that leaves it empty is given none.
	args  string
	flags []flag
	// output is nil for a command that writes no report.
	output *output
	// run is called once the flags are set. It returns an error only for bad
	// input, before it has contacted anything; otherwise it sets in.exit.
	run func(ctx context.Context, in *invocation) error
}

// register returns the command in urfave/cli's form.
func (c command) register(in *invocation) *cli.Command {
	var flags []cli.Flag
	for _, f := range c.flags {
		flags = append(flags, f.register())
	}
	return &cli.Command{
		Name: c.name, Usage: c.summary, Description: c.help, ArgsUsage: c.args, Flags: flags,
		HideHelpCommand: true, // or `routegate apply help` would exit 0
		OnUsageError:    in.badFlag,
		Action: func(parsed *cli.Context) error {
			in.command, in.args = c.name, parsed.Args().Slice()
			err := c.accept(parsed)
			if err == nil {
				err = c.run(parsed.Context, in)
			}
			if err != nil && c.output != nil {
				err = errors.Join(err, c.output.supersede(in, err))
			}
			return err
		},
	}
}

// accept checks the arguments and sets the flags. It reports all that is wrong at once.
func (c command) accept(parsed *cli.Context) error {
	var errs []error
	args := parsed.Args().Slice()
	switch {
	case len(args) > 0 && c.args == "":
		errs = append(errs, fmt.Errorf("%s takes no arguments, and was given %d\nName a plan with --plan FILE, and Redis with --redis ADDR",
			c.name, len(args)))
	case slices.ContainsFunc(args, hasLogin):
		errs = append(errs, errors.New("a URL with a login belongs after --redis"))
	}
	for _, f := range c.flags {
		errs = append(errs, f.accept(parsed))
	}
	return errors.Join(errs...)
}

// flagsFirst moves the arguments behind the flags, because urfave/cli reads
// no flag that follows an argument.
func (c command) flagsFirst(words []string) []string {
	var flags, args []string
	for i := 0; i < len(words); i++ {
		word := words[i]
		if word == "--" {
			args = append(args, words[i+1:]...)
			break
		}
		isFlag := strings.HasPrefix(word, "-") && word != "-"
		if !isFlag {
			args = append(args, word)
			continue
		}
		flags = append(flags, word)
		if c.takesValue(strings.TrimLeft(word, "-")) && i+1 < len(words) {
			i++
			flags = append(flags, words[i])
		}
	}
	if len(args) == 0 {
		return flags
	}
	return slices.Concat(flags, []string{"--"}, args)
}

func (c command) takesValue(name string) bool {
	return slices.ContainsFunc(c.flags, func(f flag) bool { return f.on == nil && slices.Contains(f.names(), name) })
}
