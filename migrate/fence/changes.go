package fence

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/routegate/migrate/shards"
)

// Kind is what a change does.
type Kind int

// The kinds of change.
const (
	// Load gives the node a pinned script. Behind a fence, a stock publisher cannot resend one.
	Load Kind = iota
	// Raise fences a user that has no fence with the right pins.
	Raise
	// Mend gives a fenced user its selector back, without which it can run no other script at all.
	Mend
	// Refit makes the selector follow later changes to a fenced user.
	Refit
	// Lift takes a fence off.
	Lift
)

// Change is one step that a node needs.
type Change struct {
	Kind Kind
	Node string
	Role shards.Role
	// SHA is set for Load, and User for the others.
	SHA, User string
	// Err says why the step cannot be taken.
	Err error

	from, to user
}

// Command is the line for an operator to run, or "" if there is none. It holds no password.
func (c Change) Command() string { return setUserCommand(c.User, c.from.rulesToBecome(c.to)) }

func (c Change) changesUser() bool { return c.Kind != Load && c.Err == nil }

var errNoSource = errors.New("its text is neither in the plan nor stored with the fence")

// Changes is pure. It lists what a node needs to be in the wanted state, the scripts first.
func Changes(want Want, node NodeState) []Change {
	var changes, loads []Change
	needed := want.Rule.shas()
	for _, name := range slices.Sorted(maps.Keys(node.accounts)) {
		account := node.accounts[name]
		change, needsOne := userChange(want, name, account, want.record.replacedOn(node.Addr, name))
		if needsOne {
			change.Node, change.Role, change.User = node.Addr, node.Role, name
			changes = append(changes, change)
		}
		// While any fence is up, the scripts that it allows have to be there.
		if account.marked() {
			needed = union(needed, slices.DeleteFunc(account.pinned(), func(sha string) bool { return want.sources[sha] == "" }))
		}
	}
	for _, sha := range needed {
		if loaded, asked := node.loaded[sha]; asked && !loaded {
			load := Change{Kind: Load, Node: node.Addr, Role: node.Role, SHA: sha}
			if want.sources[sha] == "" {
				load.Err = errNoSource
			}
			loads = append(loads, load)
		}
	}
	return append(loads, changes...)
}

func userChange(want Want, name string, a account, replaced []string) (Change, bool) {
	wanted := slices.Contains(want.Rule.users(), name)
	onTrial := slices.Contains(want.trial.users(), name) && a.holds(*want.trial)
	switch {
	case onTrial, !wanted && (!want.Lifts || a.err != nil || a.otherDatabase):
		return Change{}, false
	case a.err != nil:
		return Change{Kind: Raise, Err: a.err}, true
	case a.otherDatabase:
		return Change{Kind: Raise, Err: fmt.Errorf("%w (the fence is that of database %d)", errOtherDatabase, a.database)}, true
	}

	c := Change{Kind: Lift, from: a.user}
	if !wanted {
		c.to, c.Err = unfenced(a.user, want.prefix(), replaced)
		return c, c.Err != nil || c.Command() != ""
	}
	c.to, c.Err = fenced(a.user, *want.Rule, replaced)
	switch {
	case !a.holds(*want.Rule):
		c.Kind = Raise
	case len(c.to.selectors) > len(c.from.selectors):
		c.Kind = Mend
	default:
		c.Kind = Refit
	}
	return c, c.Err != nil || c.Command() != ""
}

// pinned lists the scripts that the user's root allows by their SHA.
func (u user) pinned() []string {
	var shas []string
	for _, call := range u.root.grants() {
		if sha, bySHA := strings.CutPrefix(call, evalSHA+"|"); bySHA {
			shas = append(shas, sha)
		}
	}
	return shas
}
