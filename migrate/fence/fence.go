// Package fence makes Redis itself refuse every script but the pinned ones on route keys.
//
// A fence moves a user's right to EVAL and EVALSHA out of its root rules and into a
// selector that covers every key but the routes. The root keeps the pinned SHAs:
//
//	before: ~* +@all
//	after:  ~* +@all -eval -evalsha +evalsha|<SHA> (-@all +eval +evalsha <every other key>)
//
// Each change to a user is one ACL SETUSER, which Redis applies whole or not at all.
package fence

import (
	"slices"

	"example.com/routegate/lua"
	"example.com/routegate/migrate/shards"
)

// Rule says which scripts the users may run on keys that start with Prefix.
type Rule struct {
	Prefix string   `json:"prefix"`
	Users  []string `json:"users"`
	SHAs   []string `json:"shas"`

	// scripts holds the sources that Raise loads. A rule read from Redis has none.
	scripts []lua.Script
}

// NewRule allows the given scripts and the library's own.
func NewRule(prefix string, users []string, scripts []lua.Script) Rule {
	rule := Rule{Prefix: prefix, Users: union(users), scripts: slices.Concat(scripts, lua.Shipped())}
	for _, script := range rule.scripts {
		rule.SHAs = append(rule.SHAs, script.SHA1())
	}
	rule.SHAs = union(rule.SHAs)
	return rule
}

// WithPins returns the rule with other pins beside the library's own. Raise loads those whose source it has.
func (r Rule) WithPins(shas []string) Rule {
	pinned := slices.DeleteFunc(slices.Clone(r.scripts), func(s lua.Script) bool { return !slices.Contains(shas, s.SHA1()) })
	rule := NewRule(r.Prefix, r.Users, pinned)
	rule.SHAs = union(rule.SHAs, shas)
	return rule
}

// Status is where a rule stands.
type Status struct {
	Rule
	// Nodes has an entry for each user on each node.
	Nodes []Placement `json:"nodes"`
}

// Placement is where the fence stands for one user on one node.
type Placement struct {
	Addr string      `json:"addr"`
	Role shards.Role `json:"role"`
	User string      `json:"user"`
	// Up is true only if the node itself confirmed the fence.
	Up bool `json:"up"`
	// Marked is true if the user has a fence of routegate's, whatever its pins.
	Marked bool `json:"-"`
	// Changed is true if this run changed the user.
	Changed bool `json:"changed,omitempty"`
	// Command is the ACL SETUSER that is still to be run, if there is one. It holds no password.
	Command string `json:"command,omitempty"`
}

// Up reports whether the fence is confirmed for every user on every node.
func (s Status) Up() bool {
	return len(s.Nodes) > 0 && !slices.ContainsFunc(s.Nodes, func(p Placement) bool { return !p.Up })
}

// Changed reports whether this run changed any user.
func (s Status) Changed() bool {
	return slices.ContainsFunc(s.Nodes, func(p Placement) bool { return p.Changed })
}

func newStatus(nodes []shards.Node, rule Rule) Status {
	status := Status{Rule: rule, Nodes: []Placement{}}
	for _, node := range nodes {
		for _, name := range rule.Users {
			status.Nodes = append(status.Nodes, Placement{Addr: node.Addr, Role: node.Role, User: name})
		}
	}
	return status
}

// onNode returns the placements of the i-th node, for the caller to fill in.
func (s Status) onNode(i int) []Placement {
	return s.Nodes[i*len(s.Users) : (i+1)*len(s.Users)]
}

// union returns the members of all the lists, sorted and each once.
func union(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// without returns a copy of list that lacks the unwanted members.
func without(list []string, unwanted ...string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(member string) bool { return slices.Contains(unwanted, member) })
}
