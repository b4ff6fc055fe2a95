package fence

import (
	"errors"
	"fmt"
	"maps"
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
	// unknown names the fields that are set, and that routegate does not know.
	unknown []string
}

// user is an ACL user's permissions. Its passwords and flags are never read or written.
type user struct {
	root      selector
	selectors []selector
	// on is set if it may log in.
	on bool
	// ordered is set if the server keeps command rules in the order in which they were given, as it does from 7.2 on.
	ordered bool
}

var (
	errNoACL       = errors.New("the service has no ACL command, so the fence is not available there")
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
	flags, _ := fields["flags"].([]any)
	u := user{root: parseSelector(fields), on: slices.Contains(flags, any("on"))}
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
	s := selector{commands: words("commands"), keys: words("keys"), channels: words("channels"), databases: words("databases")}
	// Valkey reports no databases as an empty field, and gives a selector all of them unless it is told otherwise.
	if _, limited := fields["databases"]; limited && len(s.databases) == 0 {
		s.databases = []string{"resetdbs"}
	}
	known := []string{"flags", "passwords", "commands", "keys", "channels", "selectors", "databases"}
	for _, name := range without(slices.Sorted(maps.Keys(fields)), known...) {
		if value := fmt.Sprint(fields[name]); value != "" && value != "[]" {
			s.unknown = append(s.unknown, name)
		}
	}
	return s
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

// marked reports whether the user has a fence of routegate's, whatever its pins.
func (u user) marked() bool {
	return slices.ContainsFunc(u.selectors, func(s selector) bool { return slices.Contains(s.keys, marker) })
}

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

// accessString is the user's whole rule set without its passwords, as a vendor's API takes it.
func (u user) accessString() string {
	state := "off"
	if u.on {
		state = "on"
	}
	return strings.Join(append([]string{state}, u.rules()...), " ")
}

// setUserCommand is the line for an operator to run, or "" if there are no rules.
func setUserCommand(name string, rules []string) string {
	if len(rules) == 0 {
		return ""
	}
	return "ACL SETUSER " + quote(name) + " " + strings.Join(rules, " ")
}
