package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"
)

// The scripts are static. urfave/cli's own for bash and zsh run the half-typed
// command line, which is no thing to do with apply or rollback on it.
const (
	bashCompletion = `_routegate() {
  local words
  case "$COMP_CWORD,${COMP_WORDS[1]}" in
    1,*) words="%s" ;;
%s  esac
  case "${COMP_WORDS[COMP_CWORD-1]}" in
    -f|--plan) words= ;;
    --format) words="text json junit markdown prometheus" ;;
  esac
  COMPREPLY=($(compgen -W "$words" -- "${COMP_WORDS[COMP_CWORD]}"))
}
complete -o default -F _routegate routegate
`
	zshPreamble = "autoload -U +X bashcompinit && bashcompinit\n"
)

func (in *invocation) completion() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "print a completion script for bash, zsh or fish",
		ArgsUsage: "SHELL",
		Description: `Examples:
  source <(routegate completion bash)
  source <(routegate completion zsh)    # after compinit
  routegate completion fish | source`,
		Action: func(c *cli.Context) error {
			var script string
			var err error
			switch strings.Join(c.Args().Slice(), " ") {
			case "bash":
				script = bashScript(c.App)
			case "zsh":
				script = zshPreamble + bashScript(c.App)
			case "fish":
				script, err = c.App.ToFishCompletion()
			default:
				err = errors.New("completion takes one shell: bash, zsh or fish")
			}
			fmt.Fprint(in.Stdout, script)
			return err
		},
	}
}

func bashScript(app *cli.App) string {
	var names []string
	var cases strings.Builder
	for _, command := range app.VisibleCommands() {
		names = append(names, command.Name)
		var flags []string
		for _, flag := range command.Flags {
			flags = append(flags, "--"+flag.Names()[0])
		}
		fmt.Fprintf(&cases, "    *,%s) words=%q ;;\n", command.Name, strings.Join(flags, " "))
	}
	return fmt.Sprintf(bashCompletion, strings.Join(names, " "), cases.String())
}
