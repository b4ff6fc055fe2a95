package fence

import (
	"errors"
	"fmt"
	"slices"
)

// marker tells the fence's selector from a user's own. It allows nothing, because a
// script's keys must be writable and the selector allows only scripts.
const marker = "%R~routegate:fence"

// emptyKey matches the key with no name. A fence set by hand may leave it out.
const emptyKey = "~"

var errNoPins = errors.New("it may not run the pinned scripts on route keys as it is, and a fence grants nothing new")

// fenced returns u behind the rule, which is u itself if its fence is right already.
// replaced holds the command rules that the user had before an earlier fence, if they are known.
func fenced(u user, rule Rule, replaced []string) (user, error) {
	bare := unfenced(u, rule.Prefix, replaced)
	for _, own := range bare.selectors {
		if own.leaks(rule) {
			return u, fmt.Errorf("its own selector %s lets other scripts run on route keys", own)
		}
	}
	target := bare
	if bare.root.leaks(rule) {
		others, err := othersSelector(bare.root, rule.Prefix)
		if err != nil {
			return u, err
		}
		if !bare.root.grants().allowsAll(rule.pins()) {
			return u, errNoPins
		}
		target.root.commands = slices.Concat(bare.root.commands, []string{"-" + eval, "-" + evalSHA}, rule.pins().rules())
		target.selectors = append(slices.Clone(bare.selectors), others)
	}
	switch {
	case !target.holds(rule):
		return u, errNoPins
	case u.runsScriptsLike(target):
		return u, nil
	}
	return target, nil
}

// othersSelector allows the scripts that root allows, on those of its keys that are not routes.
func othersSelector(root selector, prefix string) (selector, error) {
	others := selector{commands: append([]string{"-@all"}, root.grants().rules()...), databases: root.databases}
	for _, pattern := range root.scriptKeys() {
		parts, err := otherKeys(pattern, prefix)
		if err != nil {
			return selector{}, err
		}
		for _, part := range parts {
			if !slices.Contains(others.keys, "~"+part) {
				others.keys = append(others.keys, "~"+part)
			}
		}
	}
	others.keys = append(others.keys, marker)
	return others, nil
}

// unfenced returns u without its fence, and with whatever else has been changed since it went up.
func unfenced(u user, prefix string, replaced []string) user {
	bare := user{root: u.root}
	var moved grants
	for _, s := range u.selectors {
		if s.isFenceOf(u.root, prefix) {
			moved = moved.with(s.grants()...)
		} else {
			bare.selectors = append(bare.selectors, s)
		}
	}
	current := u.root.grants()
	if len(moved) == 0 && current.onlyBySHA() {
		// Someone cleared the selectors, and left the root's half of the fence.
		moved = grantsOf(replaced)
	}
	if len(moved) == 0 {
		return bare
	}

	wanted := moved.with(current...)
	pinsInForce := current.withoutCommand(eval).onlyBySHA()
	if !pinsInForce {
		// Script rights were changed after the fence's -eval, and those changes stand.
		since := u.root.commands[slices.Index(u.root.commands, "-"+eval)+1:]
		wanted = moved.after(since)
	}
	bare.root.commands = regrant(u.root.commands, wanted)
	if len(replaced) > 0 && slices.Equal(bare.root.commands, regrant(replaced, grantsOf(replaced))) {
		bare.root.commands = replaced // the same permissions, in their original order
	}
	return bare
}

// isFenceOf reports whether s is the selector of a fence: routegate's, or one like it that was set by hand.
func (s selector) isFenceOf(root selector, prefix string) bool {
	if slices.Contains(s.keys, marker) {
		return true
	}
	others, err := othersSelector(root, prefix)
	onlyScripts := len(s.grants()) > 0 && slices.Equal(otherRules(s.commands), []string{"-@all"})
	return err == nil && onlyScripts && root.grants().onlyBySHA() && s.coversKeysOf(others)
}

func (s selector) coversKeysOf(other selector) bool {
	sameKeys := slices.Equal(union(without(s.keys, marker, emptyKey)), union(without(other.keys, marker, emptyKey)))
	return sameKeys && slices.Equal(s.databases, other.databases)
}

// runsScriptsLike reports whether the two users' selectors allow the same scripts on the same keys.
func (u user) runsScriptsLike(other user) bool {
	lacks := func(a, b user) bool {
		return slices.ContainsFunc(b.all(), func(wanted selector) bool {
			return !slices.ContainsFunc(a.all(), func(s selector) bool {
				return slices.Equal(s.grants(), wanted.grants()) && s.coversKeysOf(wanted)
			})
		})
	}
	return len(u.selectors) == len(other.selectors) && !lacks(u, other) && !lacks(other, u)
}

// leaks reports whether the selector lets a script that is not pinned run on some route key.
func (s selector) leaks(rule Rule) bool {
	reaches := func(pattern string) bool { return reachesRoutes(pattern, rule.Prefix) }
	return !rule.pins().allowsAll(s.grants()) && slices.ContainsFunc(s.scriptKeys(), reaches)
}

// holds reports whether the user can run the pinned scripts on route keys, and no others.
func (u user) holds(rule Rule) bool {
	_, runsPins := u.pinnedRoute(rule)
	return runsPins && !slices.ContainsFunc(u.all(), func(s selector) bool { return s.leaks(rule) })
}

// pinnedRoute returns a route key on which the user may run every pinned script.
func (u user) pinnedRoute(rule Rule) (key string, ok bool) {
	for _, s := range u.all() {
		for _, pattern := range s.scriptKeys() {
			key, ok = sampleRoute(pattern, rule.Prefix)
			if ok && s.grants().allowsAll(rule.pins()) {
				return key, true
			}
		}
	}
	return "", false
}
