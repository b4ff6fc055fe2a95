package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// The scripts are static. urfave/cli's own for bash and zsh run the half-typed
// command line, which is not safe when it holds apply or rollback.
const (
	bashCompletion = `_routegate() {
  local words
  case "$COMP_CWORD,${COMP_WORDS[1]}" in
    1,*) words="%s" ;;
%s  esac
  case "${COMP_WORDS[1]},${COMP_WORDS[COMP_CWORD-1]}" in
%s  esac
  COMPREPLY=($(compgen -W "$words" -- "${COMP_WORDS[COMP_CWORD]}"))
}
complete -o default -F _routegate routegate
`
	zshPreamble = "autoload -U +X bashcompinit && bashcompinit\n"
)

func completionCommand() command {
	return command{
		name:    "completion",
		summary: "print a completion script for bash, zsh or fish",
		args:    "SHELL",
		help: `Examples:
  source <(routegate completion bash)
  source <(routegate completion zsh)    # after compinit
  routegate completion fish | source`,
		run: func(_ context.Context, in *invocation) error {
			var script string
			var err error
			switch strings.Join(in.args, " ") {
			case "bash":
				script = bashScript()
			case "zsh":
				script = zshPreamble + bashScript()
			case "fish":
				script, err = in.app.ToFishCompletion()
			default:
				err = errors.New("completion takes one shell: bash, zsh or fish")
			}
			fmt.Fprint(in.Stdout, script)
			return err
		},
	}
}

// bashScript completes commands, their flags and a flag's choices. Where it offers no word, bash offers files.
func bashScript() string {
	var names []string
	var flagCases, valueCases strings.Builder
	for _, c := range commands() {
		names = append(names, c.name)
		var flags []string
		for _, f := range c.flags {
			flags = append(flags, "--"+f.name)
			if f.on != nil {
				continue
			}
			pattern := c.name + ",--" + f.name
			if f.alias != "" {
				pattern += "|" + c.name + ",-" + f.alias
			}
			fmt.Fprintf(&valueCases, "    %s) words=%q ;;\n", pattern, strings.Join(f.choices, " "))
		}
		fmt.Fprintf(&flagCases, "    *,%s) words=%q ;;\n", c.name, strings.Join(append(flags, "--help"), " "))
	}
	return fmt.Sprintf(bashCompletion, strings.Join(append(names, "help"), " "), flagCases.String(), valueCases.String())
}
