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

// ErrTerminated, as the cause of a context's end, stands for SIGTERM.
var ErrTerminated = errors.New("terminated")

// Env is what a command sees of its process.
type Env struct {
	Stdout, Stderr io.Writer
	Getenv         func(string) string
}

// invocation is one run of the command line. An action that returns an error
// has contacted nothing; every other outcome sets exit.
type invocation struct {
	Env
	args []string
	exit int
}

// Run runs one command and returns its exit code.
func Run(ctx context.Context, args []string, env Env) int {
	in := &invocation{Env: env, args: args}
	if err := in.run(ctx); err != nil {
		in.complain(err)
		return exitUsage
	}
	return in.exit
}

func (in *invocation) run(ctx context.Context) error {
	return in.app().RunContext(ctx, append([]string{"routegate"}, in.args...))
}

func (in *invocation) app() *cli.App {
	app := &cli.App{
		Name:      "routegate",
		Usage:     "roll out lifecycle-bearing route records across a mixed-version fleet",
		UsageText: "routegate COMMAND [flags]",
		Description: "Start with `routegate demo`. Exit codes: 0 pass, 1 fail, 2 bad flags or plan,\n" +
			"3 unknown (something could not be checked), 130 interrupted.",
		Version: version(),
		Commands: []*cli.Command{
			in.demo(), in.init(), in.validate(), in.scan(), in.pin(), in.verify(), in.preflight(), in.apply(),
			in.rollback(), in.status(), in.watch(), in.explain(), in.completion(),
		},
		Writer: in.Stdout, ErrWriter: in.Stderr,
		DisableSliceFlagSeparator: true,
		ExitErrHandler:            func(*cli.Context, error) {},
		Action:                    noCommand,
		OnUsageError: func(_ *cli.Context, err error, _ bool) error {
			return fmt.Errorf("%w\nFlags go after the command, as in `routegate scan --redis ADDR`", err)
		},
	}
	for _, command := range app.Commands {
		command.HideHelpCommand = true // or `routegate apply help` would exit 0
		command.OnUsageError = badFlag
		command.Before = checkUsage
	}
	return app
}

func (in *invocation) complain(err error) {
	// A plan's problems start with their place, where an editor looks for it.
	if _, located := errors.AsType[plans.Problems](err); !located {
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
