package fence

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// selector is one set of permissions, as ACL rules. Redis runs a command if any one of a user's selectors allows it.
type selector struct {
	commands []string // always led by +@all or -@all
	keys     []string
	channels []string
	// databases is empty on servers that do not limit users by database.
	databases []string
}

// user is an ACL user's permissions. Its passwords and flags are never read or written.
type user struct {
	root      selector
	selectors []selector
}

var (
	errNoUser      = errors.New("there is no such user")
	errNoSelectors = errors.New("the server has no ACL selectors, which came with Redis 7")
)

// parseUser reads the reply of ACL GETUSER.
func parseUser(reply []any) (user, error) {
	fields := pairs(reply)
	listed, hasSelectors := fields["selectors"].([]any)
	if !hasSelectors {
		return user{}, errNoSelectors
	}
	u := user{root: parseSelector(fields)}
	for _, item := range listed {
		list, _ := item.([]any)
		u.selectors = append(u.selectors, parseSelector(pairs(list)))
	}
	return u, nil
}

func parseSelector(fields map[string]any) selector {
	words := func(name string) []string {
		text, _ := fields[name].(string)
		return without(strings.Split(text, " "), "")
	}
	return selector{commands: words("commands"), keys: words("keys"), channels: words("channels"), databases: words("databases")}
}

// pairs reads a reply that lists names and values in turn.
func pairs(reply []any) map[string]any {
	fields := map[string]any{}
	for i := 0; i+1 < len(reply); i += 2 {
		fields[fmt.Sprint(reply[i])] = reply[i+1]
	}
	return fields
}

func (u user) all() []selector { return append([]selector{u.root}, u.selectors...) }

func (s selector) grants() grants { return grantsOf(s.commands) }

// scriptKeys returns the patterns under which a script may be given a key. It takes
// one pattern that allows both reading and writing, so %R~ and %W~ do not count.
func (s selector) scriptKeys() []string {
	var patterns []string
	for _, rule := range s.keys {
		pattern, readWrite := strings.CutPrefix(rule, "~")
		if readWrite {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

// rules recreates the selector from nothing, whatever the server's acl-pubsub-default.
func (s selector) rules() []string {
	return slices.Concat(s.commands, s.keys, []string{"resetchannels"}, s.channels, s.databases)
}

// String is the selector as one argument of ACL SETUSER.
func (s selector) String() string {
	rules := s.rules()
	for i, rule := range rules {
		rules[i] = quote(rule)
	}
	return "(" + strings.Join(rules, " ") + ")"
}

// quote protects a word from the splitting that Redis applies to a selector, and redis-cli to a line.
func quote(word string) string {
	if !strings.ContainsAny(word, `"'`) {
		return word
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(word) + `"`
}

func selectorRules(selectors []selector) []string {
	var rules []string
	for _, s := range selectors {
		rules = append(rules, s.String())
	}
	return rules
}

// rules recreates the user's permissions on a new user.
func (u user) rules() []string { return append(u.root.rules(), selectorRules(u.selectors)...) }

// rulesToBecome returns the arguments of the ACL SETUSER that turns u into target, or none if they are alike.
func (u user) rulesToBecome(target user) []string {
	var rules []string
	added, onlyAdds := cutPrefix(target.root.commands, u.root.commands)
	if onlyAdds {
		rules = added
	} else {
		rules = target.root.commands
	}
	added, onlyAdds = cutPrefix(selectorRules(target.selectors), selectorRules(u.selectors))
	if onlyAdds {
		return slices.Concat(rules, added)
	}
	// Redis cannot remove one selector, so the ones that stay are written again.
	return slices.Concat(rules, []string{"clearselectors"}, selectorRules(target.selectors))
}

func cutPrefix(list, prefix []string) (rest []string, found bool) {
	if len(list) < len(prefix) || !slices.Equal(list[:len(prefix)], prefix) {
		return nil, false
	}
	return list[len(prefix):], true
}

// setUserCommand is the line for an operator to run, or "" if there are no rules.
func setUserCommand(name string, rules []string) string {
	if len(rules) == 0 {
		return ""
	}
	return "ACL SETUSER " + quote(name) + " " + strings.Join(rules, " ")
}
