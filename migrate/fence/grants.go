package fence

import (
	"slices"
	"strings"
)

// The commands that the fence governs. EVAL_RO and EVALSHA_RO cannot delete.
const (
	eval    = "eval"
	evalSHA = "evalsha"
)

// scriptCategories are the ACL categories that hold both commands.
var scriptCategories = []string{"@all", "@scripting", "@slow"}

// grants is the sorted set of script calls that some command rules allow. A member is a
// whole command, such as "evalsha", or a command with one first argument, such as "evalsha|<SHA>".
type grants []string

// grantsOf reads command rules such as "+@all -eval" from left to right, as Redis does.
func grantsOf(rules []string) grants { return grants(nil).after(rules) }

// after returns what is allowed once further command rules have been applied.
func (g grants) after(rules []string) grants {
	for _, rule := range rules {
		adds := strings.HasPrefix(rule, "+")
		for _, call := range scriptCalls(rule) {
			if adds {
				g = g.with(call)
			} else {
				g = g.withoutCommand(call)
			}
		}
	}
	return g
}

// scriptCalls lists the script calls that one command rule adds or removes.
func scriptCalls(rule string) []string {
	name := strings.ToLower(strings.TrimLeft(rule, "+-"))
	switch {
	case slices.Contains(scriptCategories, name):
		return []string{eval, evalSHA}
	case namesScriptCommand(rule):
		return []string{name}
	}
	return nil
}

func namesScriptCommand(rule string) bool {
	command := commandOf(strings.ToLower(strings.TrimLeft(rule, "+-")))
	return command == eval || command == evalSHA
}

func commandOf(call string) string {
	command, _, _ := strings.Cut(call, "|")
	return command
}

func (g grants) allows(call string) bool {
	return slices.Contains(g, call) || slices.Contains(g, commandOf(call))
}

func (g grants) allowsAll(calls []string) bool {
	return !slices.ContainsFunc(calls, func(call string) bool { return !g.allows(call) })
}

// onlyBySHA reports whether some scripts may run by their SHA, and no other way.
func (g grants) onlyBySHA() bool {
	return len(g) > 0 && !g.allows(eval) && !g.allows(evalSHA)
}

func (g grants) with(calls ...string) grants {
	all := union(g, calls)
	impliedByCommand := func(call string) bool { return call != commandOf(call) && slices.Contains(all, commandOf(call)) }
	return slices.DeleteFunc(slices.Clone(all), impliedByCommand)
}

func (g grants) withoutCommand(command string) grants {
	return slices.DeleteFunc(slices.Clone(g), func(call string) bool { return commandOf(call) == command })
}

// rules returns a command rule for each member.
func (g grants) rules() []string {
	var rules []string
	for _, call := range g {
		rules = append(rules, "+"+call)
	}
	return rules
}

// otherRules returns the command rules that name neither script command.
func otherRules(rules []string) []string {
	return slices.DeleteFunc(slices.Clone(rules), namesScriptCommand)
}

// regrant rewrites command rules so that they allow exactly the wanted script calls, and all else as before.
func regrant(rules []string, wanted grants) []string {
	rules = otherRules(rules)
	for _, command := range []string{eval, evalSHA} {
		if grantsOf(rules).allows(command) && !wanted.allows(command) {
			rules = append(rules, "-"+command)
		}
	}
	lacking := slices.DeleteFunc(slices.Clone(wanted), grantsOf(rules).allows)
	return append(rules, lacking.rules()...)
}

// pins returns the calls that a rule allows on route keys.
func (r Rule) pins() grants {
	var calls []string
	for _, sha := range r.SHAs {
		calls = append(calls, evalSHA+"|"+sha)
	}
	return union(calls)
}
