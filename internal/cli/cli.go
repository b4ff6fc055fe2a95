// Package cli is the command line: a file for each command, which makes one call and prints.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strings"

	"github.com/urfave/cli/v2"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
	"example.com/routegate/plans"
)

// The exit codes.
const (
	exitPass        = 0
	exitFail        = 1
	exitUsage       = 2
	exitUnknown     = 3
	ExitInterrupted = 130
)

// Env is what a command sees of its process.
type Env struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Getenv         func(string) string
	// SetGCPercent may be nil.
	SetGCPercent func(percent int) int
}

// invocation is one run of the command line.
type invocation struct {
	Env
	app *cli.App
	// words are the command line as it was typed.
	words []string
	// command is the name of the command, and args are its arguments, without the flags.
	command string
	args    []string
	// inputs are the files that the command reads, which no output may replace.
	inputs   paths
	progress *progress
	exit     int
}

// Run runs one command and returns its exit code.
func Run(ctx context.Context, args []string, env Env) int {
	in := &invocation{Env: env, words: args, inputs: standingInputs(env.Getenv), progress: newProgress(env)}
	in.collectGarbage(forScans)
	in.app = newApp(env)
	in.app.CommandNotFound = in.noHelpTopic
	words := append([]string{"routegate"}, args...)
	for _, c := range commands() {
		in.app.Commands = append(in.app.Commands, c.register(in))
		if len(args) > 0 && args[0] == c.name {
			words = append([]string{"routegate", c.name}, c.flagsFirst(args[1:])...)
		}
	}
	if err := in.app.RunContext(ctx, words); err != nil {
		in.complain(err)
		return exitUsage
	}
	return in.exit
}

func newApp(env Env) *cli.App {
	return &cli.App{
		Name:      "routegate",
		Usage:     "check that every host has the fix for lost routes, then turn it on",
		UsageText: "routegate COMMAND [flags]",
		Description: "Start with `routegate demo`. `routegate COMMAND --help` lists a command's flags,\n" +
			"and `routegate --version` prints the version.\n\n" +
			"Exit codes: 0 pass, 1 fail, 2 bad flags or plan,\n" +
			"3 unknown (something could not be checked), 130 interrupted.",
		Version: version(),
		Writer:  env.Stdout, ErrWriter: env.Stderr,
		DisableSliceFlagSeparator: true,
		ExitErrHandler:            func(*cli.Context, error) {},
		Action:                    noCommand,
		OnUsageError:              flagBeforeCommand,
		CustomAppHelpTemplate:     appHelp(),
	}
}

func (in *invocation) complain(err error) {
	// A plan's problems start with their place, where an editor looks for it.
	_, located := errors.AsType[plans.Problems](err)
	if !located {
		fmt.Fprint(in.Stderr, "routegate: ")
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		fmt.Fprintln(in.Stderr, prose.Safe(line))
	}
}

func exitCode(verdict finding.Verdict) int {
	switch verdict {
	case finding.Passed:
		return exitPass
	case finding.Failed:
		return exitFail
	default:
		return exitUnknown
	}
}

func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "unknown"
	}
	return info.Main.Version + " " + info.GoVersion
}
