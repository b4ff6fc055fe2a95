// Package fence makes Redis itself refuse every script but the pinned ones on route keys.
//
// A fence moves a user's right to EVAL and EVALSHA out of its root rules and into a
// selector that covers every key but the routes. The root keeps the pinned SHAs:
//
//	before: ~* +@all
//	after:  ~* +@all -eval -evalsha +evalsha|<SHA> (-@all +eval +evalsha <every other key>)
//
// Each change to a user is one ACL SETUSER, which Redis applies whole or not at all.
//
// NewPlan says which fence is wanted, and Changes what a node needs to get there. Both are pure. Check
// reports those changes, and Converge makes them; every command goes through one of the two.
package fence

import (
	"slices"

	"example.com/routegate/lua"
)

// Rule says which scripts the users may run on keys that start with Prefix.
type Rule struct {
	Prefix string   `json:"prefix"`
	Users  []string `json:"users"`
	SHAs   []string `json:"shas"`
}

// NewRule allows the given pins and the library's own scripts. It is nil if there are no users.
func NewRule(prefix string, users, pins []string) *Rule {
	if len(users) == 0 {
		return nil
	}
	return &Rule{Prefix: prefix, Users: union(users), SHAs: union(pins, shasOf(lua.Shipped()))}
}

func shasOf(scripts []lua.Script) []string {
	var shas []string
	for _, script := range scripts {
		shas = append(shas, script.SHA1())
	}
	return shas
}

// The methods below take a nil rule for no fence.

func (r *Rule) users() []string {
	if r == nil {
		return nil
	}
	return r.Users
}

func (r *Rule) shas() []string {
	if r == nil {
		return nil
	}
	return r.SHAs
}

// covers reports whether r has the prefix and all the users of another rule.
func (r *Rule) covers(other *Rule) bool {
	return other == nil || (r != nil && r.Prefix == other.Prefix && len(without(other.Users, r.Users...)) == 0)
}

func (r *Rule) equal(other *Rule) bool {
	return r.covers(other) && other.covers(r) && slices.Equal(r.shas(), other.shas())
}

// union returns the members of all the lists, sorted and each once.
func union(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// without returns a copy of list that lacks the unwanted members.
func without(list []string, unwanted ...string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(member string) bool { return slices.Contains(unwanted, member) })
}
