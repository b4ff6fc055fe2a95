package fence

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// marker tells the fence's selector from a user's own. It allows nothing, because a
// script's keys must be writable and the selector allows only scripts.
const marker = "%R~routegate:fence"

// emptyKey matches the key with no name. A fence set by hand may leave it out.
const emptyKey = "~"

var errRightsChanged = errors.New("its right to run scripts was changed behind the fence, and it cannot be told what it should be")

var errNoPins = errors.New("it may not run the pinned scripts on route keys as it is, and a fence grants nothing new")

// fenced returns u behind the rule, which is u itself if its fence is right already.
// replaced holds the command rules that the user had before an earlier fence, if they are known.
func fenced(u user, rule Rule, replaced []string) (user, error) {
	if err := knowsEveryField(u.all()); err != nil {
		return u, err
	}
	bare, err := unfenced(u, rule.Prefix, replaced)
	if err != nil {
		return u, err
	}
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

func knowsEveryField(selectors []selector) error {
	for _, s := range selectors {
		if len(s.unknown) > 0 {
			return fmt.Errorf("it has the field %.40q, which this release of routegate does not know", s.unknown[0])
		}
	}
	return nil
}

// unfenced returns u without its fence, and with whatever else has been changed since it went up.
// It never gives back a right to run scripts that someone may have taken away.
func unfenced(u user, prefix string, replaced []string) (user, error) {
	bare := u
	bare.selectors = nil
	var moved grants
	for _, s := range u.selectors {
		if s.isFenceOf(u.root, prefix) {
			moved = moved.with(s.grants()...)
		} else {
			bare.selectors = append(bare.selectors, s)
		}
	}
	current, intact := u.root.grants(), u.endsAsFenced()
	if len(moved) == 0 && intact {
		// Someone cleared the selectors, and left the root's half of the fence.
		moved = grantsOf(replaced)
	}
	if len(moved) == 0 {
		return bare, nil
	}
	if err := knowsEveryField(bare.selectors); err != nil {
		return u, err
	}
	switch {
	case intact:
		bare.root.commands = regrant(u.root.commands, moved.with(current...))
	case len(current) > 0 && !current.allowsAll(moved):
		return u, errRightsChanged
	}
	if len(replaced) > 0 && slices.Equal(bare.root.commands, regrant(replaced, grantsOf(replaced))) {
		bare.root.commands = replaced // the same permissions, in their original order
	}
	return bare, nil
}

// endsAsFenced reports whether the last of the root's rules about scripts are those that a fence adds.
func (u user) endsAsFenced() bool {
	rules := slices.DeleteFunc(slices.Clone(u.root.commands), func(rule string) bool { return len(scriptCalls(rule)) == 0 })
	endsInPin := len(rules) > 0 && strings.HasPrefix(rules[len(rules)-1], "+"+evalSHA+"|")
	return u.root.grants().onlyBySHA() && (endsInPin || !u.ordered)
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
