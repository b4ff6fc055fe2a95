package fence

import (
	"cmp"
	"maps"
	"slices"

	"example.com/routegate/lua"
)

// Section is the fence's part of a result.
type Section struct {
	Rule
	Nodes []Placement `json:"nodes"`
	// Scripts says what each of the rule's SHAs is.
	Scripts map[string]string `json:"scripts,omitempty"`
	// Commands are the ACL commands that would make the fence that of the plan, once each.
	Commands []string `json:"commands,omitempty"`
	// Results are the users as this run has left them, or as Commands would.
	Results []UserRules `json:"resulting_users,omitempty"`
	// Refusals are the hosts whose deletes Redis has refused recently. It is nil if they were not looked for.
	Refusals []Refusal `json:"refusals,omitzero"`
	// Stands is set if the gate is open behind this fence.
	Stands bool `json:"stands"`
}

// UserRules is a user's whole rule set, without its passwords.
type UserRules struct {
	User  string `json:"user"`
	Rules string `json:"rules"`
}

// Section describes a status of the standing fence, or else of the planned one. It is nil if there is no fence to speak of.
func (p Plan) Section(s Status) *Section {
	rule := cmp.Or(p.Standing, p.Planned)
	if p.plan == nil || (rule == nil && len(s.Nodes) == 0) {
		return nil
	}
	if rule == nil {
		rule = &Rule{Prefix: p.prefix(), SHAs: []string{}}
	}
	section := &Section{Rule: *rule, Nodes: append([]Placement{}, s.Nodes...), Scripts: map[string]string{}, Stands: p.Standing != nil}
	if !section.Stands {
		for _, at := range s.Nodes {
			section.Users = union(section.Users, []string{at.User})
		}
	}
	for _, sha := range union(p.Standing.shas(), p.Planned.shas()) {
		section.Scripts[sha] = "pinned by the gate, and not by this plan"
	}
	for _, script := range lua.Shipped() {
		section.Scripts[script.SHA1()] = string(script.Contract) + ", built in; only routegate and its library run it"
	}
	for _, script := range p.plan.Scripts {
		section.Scripts[script.SHA1()] = string(script.Contract) + ", pinned by the plan"
	}
	section.Describe(slices.Concat(s.Made, s.Needed), s.Needed)
	return section
}

// Fenced says of each node whether it has shown the fence for all the rule's users. A user that the rule does not name has no say.
func (s *Section) Fenced() map[string]bool {
	fenced := map[string]bool{}
	for _, at := range s.Nodes {
		if soFar, seen := fenced[at.Addr]; slices.Contains(s.Users, at.User) {
			fenced[at.Addr] = at.Up && (soFar || !seen)
		}
	}
	return fenced
}

// Describe sets the resulting users from some changes, and the commands from those that are still to be made.
func (s *Section) Describe(all, needed []Change) {
	s.Commands = nil
	for _, c := range needed {
		if c.Kind != Load && c.Err == nil && !slices.Contains(s.Commands, c.Command()) {
			s.Commands = append(s.Commands, c.Command())
		}
	}
	// Of several changes to one user on one node, the last says how it ends.
	last := map[[2]string]UserRules{}
	for _, at := range s.Nodes {
		if at.Up {
			last[[2]string{at.User, at.Addr}] = UserRules{at.User, at.rules}
		}
	}
	for _, c := range all {
		if c.Kind != Load && c.Err == nil {
			last[[2]string{c.User, c.Node}] = UserRules{c.User, c.to.accessString()}
		}
	}
	s.Results = slices.Collect(maps.Values(last))
	slices.SortFunc(s.Results, func(a, b UserRules) int { return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Rules, b.Rules)) })
	s.Results = slices.Compact(s.Results)
}
