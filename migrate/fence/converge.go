package fence

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"example.com/routegate/migrate/shards"
	"example.com/routegate/plans"
)

// Status is where the nodes stand against a wanted state.
type Status struct {
	// Nodes has an entry for each user that has or should have a fence, on each node.
	Nodes []Placement
	// Needed are the changes that are still to be made, and Made those that this run has made.
	Needed, Made []Change
	// PinsOnly are the users that should have no fence, and that rules of someone else's still hold to some scripts.
	PinsOnly []Placement
	// Faults leave out the nodes that cannot be used at all, which the topology explains.
	Faults shards.Faults
	// RecordErr says why the record could not be read or written.
	RecordErr error
}

// Placement is where the fence stands for one user on one node.
type Placement struct {
	Addr string      `json:"addr"`
	Role shards.Role `json:"role"`
	User string      `json:"user"`
	// Up is true only if the node itself has shown the fence.
	Up bool `json:"up"`
	// Changed is true if this run changed the user. SaveWith is then the command that
	// replaces the node's saved ACL, if it can have one, which a restart would bring back.
	Changed  bool   `json:"changed,omitempty"`
	SaveWith string `json:"save_with,omitempty"`
	// Command is the ACL SETUSER that is still to be run, if there is one.
	Command string `json:"command,omitempty"`

	// rules is the user's whole rule set, if it is Up.
	rules string
}

// Reached reports whether every node that was asked is in the wanted state. A fence that holds may still be due a refit.
func (s Status) Reached() bool {
	return s.RecordErr == nil && !s.Faults.Block() && !slices.ContainsFunc(s.Needed, func(c Change) bool { return c.Kind != Refit })
}

func (s *Status) add(other Status) {
	s.Nodes, s.Needed, s.Made = append(s.Nodes, other.Nodes...), append(s.Needed, other.Needed...), append(s.Made, other.Made...)
	s.PinsOnly = append(s.PinsOnly, other.PinsOnly...)
	s.Faults, s.RecordErr = append(s.Faults, other.Faults...), cmp.Or(s.RecordErr, other.RecordErr)
}

// eachNode does work on the usable nodes, in parallel. The others get placements that are not up.
func eachNode(nodes []shards.Node, want Want, work func(shards.Node) Status) Status {
	parts := make([]Status, len(nodes))
	shards.Each(nodes, func(i int) {
		if nodes[i].Err == nil {
			parts[i] = work(nodes[i])
		} else {
			parts[i] = unasked(nodes[i], want)
		}
	})
	all := Status{Nodes: []Placement{}}
	for _, part := range parts {
		all.add(part)
	}
	return all
}

func unasked(node shards.Node, want Want) Status {
	var s Status
	for _, name := range want.Rule.users() {
		s.Nodes = append(s.Nodes, Placement{Addr: node.Addr, Role: node.Role, User: name})
	}
	return s
}

// Check changes nothing.
func Check(ctx context.Context, nodes []shards.Node, want Want) Status {
	return eachNode(nodes, want, func(node shards.Node) Status { return checkNode(ctx, node, want) })
}

func checkNode(ctx context.Context, node shards.Node, want Want) Status {
	state, err := inspect(ctx, node, want)
	// Where no fence is wanted or recorded, looking for one is optional.
	required := want.Rule != nil || want.record != nil
	if err = cmp.Or(err, state.denied); err != nil && (required || state.denied == nil) {
		s := unasked(node, want)
		s.Faults = shards.Faults{fault(node, err)}
		return s
	}

	s := Status{Needed: Changes(want, state)}
	for _, name := range slices.Sorted(maps.Keys(state.accounts)) {
		a, at := state.accounts[name], Placement{Addr: node.Addr, Role: node.Role, User: name}
		wanted := slices.Contains(want.Rule.users(), name)
		switch {
		case !wanted && !a.marked() && a.root.grants().onlyBySHA():
			s.PinsOnly = append(s.PinsOnly, at)
			continue
		case !wanted && (!a.marked() || a.otherDatabase):
			continue
		case !wanted, want.trial != nil && a.holds(*want.trial):
			at.Up = true
		case a.holds(*want.Rule):
			err := confirm(ctx, node, name, a.user, *want.Rule)
			at.Up = err == nil
			s.note(node, Change{Kind: Raise, Node: node.Addr, Role: node.Role, User: name}, err)
		}
		if at.Up {
			at.rules = a.accessString()
		}
		for _, c := range s.Needed {
			if c.User == name && c.Err == nil {
				at.Command = c.Command()
			}
		}
		s.Nodes = append(s.Nodes, at)
	}
	return s
}

// note takes in the error of a step, if there is one: the step's own if it is impossible, and else the node's.
func (s *Status) note(node shards.Node, c Change, err error) {
	if _, impossible := errors.AsType[impossibleError](err); impossible {
		c.Err = err
		s.Needed = append(slices.DeleteFunc(s.Needed, func(other Change) bool { return other.User == c.User }), c)
	} else if err != nil {
		s.Faults = append(s.Faults, fault(node, err))
	}
}

// maxPasses bounds how often a node is changed while someone else changes it too.
const maxPasses = 3

// Converge makes the changes that each node needs. A node that does not answer holds up no other.
// Before it fences a user, it notes in the record what that replaces, if there is a record.
func Converge(ctx context.Context, gateNode shards.Node, nodes []shards.Node, want Want) Status {
	return eachNode(nodes, want, func(node shards.Node) Status { return convergeNode(ctx, gateNode, node, want) })
}

// convergeNode reads the node again after each pass, which undoes the second selector that two runs at once can add.
func convergeNode(ctx context.Context, gateNode, node shards.Node, want Want) Status {
	var made []Change
	s := checkNode(ctx, node, want)
	for range maxPasses {
		if want.yields && slices.ContainsFunc(s.Needed, Change.changesUser) {
			// An apply stores its trial before it changes a user, so whatever the node has shown is in the record by now.
			if s.RecordErr = want.stillStored(ctx, gateNode); s.RecordErr != nil {
				break
			}
		}
		done, failed := s.makeChanges(ctx, gateNode, node, want)
		made = append(made, done...)
		if failed || len(done) == 0 {
			break
		}
		s = checkNode(ctx, node, want)
	}
	s.Made = made
	for _, c := range made {
		if c.Kind == Load {
			continue
		}
		i := slices.IndexFunc(s.Nodes, func(at Placement) bool { return at.User == c.User })
		if i < 0 {
			i, s.Nodes = len(s.Nodes), append(s.Nodes, Placement{Addr: node.Addr, Role: node.Role, User: c.User})
		}
		s.Nodes[i].Changed, s.Nodes[i].SaveWith = true, saveCommand(ctx, node)
	}
	return s
}

// makeChanges takes each step that can be taken. It raises no fence on a node that lacks a pinned script.
func (s *Status) makeChanges(ctx context.Context, gateNode, node shards.Node, want Want) (made []Change, failed bool) {
	lacksScript := false
	for _, c := range slices.Clone(s.Needed) {
		if c.Err != nil || (c.Kind == Raise && lacksScript) {
			lacksScript = lacksScript || c.Kind == Load
			continue
		}
		var err error
		switch c.Kind {
		case Load:
			err = node.Client.ScriptLoad(ctx, want.sources[c.SHA]).Err()
			lacksScript = lacksScript || err != nil
		case Lift:
			err = setUser(ctx, node, c)
		default:
			if s.RecordErr = recordReplaced(ctx, gateNode, node, want, c); s.RecordErr != nil {
				return made, true
			}
			if err = rehearse(ctx, node, c.from, c.to, *want.Rule); err == nil {
				err = setUser(ctx, node, c)
			}
		}
		if err == nil {
			made = append(made, c)
			s.Needed = slices.DeleteFunc(s.Needed, func(other Change) bool { return other.User == c.User && other.SHA == c.SHA })
		}
		s.note(node, c, err)
		failed = failed || err != nil
	}
	return made, failed
}

func setUser(ctx context.Context, node shards.Node, c Change) error {
	return failure(acl(ctx, node.Client, "setuser", append([]string{c.User}, c.from.rulesToBecome(c.to)...)...))
}

// replacedBy is the user's command rules without the fence that a change raises.
func replacedBy(c Change, want Want) Replaced {
	bare, _ := unfenced(c.from, want.Rule.Prefix, want.record.replacedOn(c.Node, c.User)) // the change was worked out from it
	return Replaced{Node: c.Node, User: c.User, Commands: strings.Join(bare.root.commands, " ")}
}

// recordReplaced never creates the record. If that has gone, so has the fence, and nothing may be raised.
func recordReplaced(ctx context.Context, gateNode, node shards.Node, want Want, c Change) error {
	gone := false
	err := updateRecord(ctx, gateNode, func(r *Record) *Record {
		gone = r == nil
		if replaced := replacedBy(c, want); !gone && !slices.Contains(r.Replaced, replaced) {
			r.Replaced = append(slices.DeleteFunc(r.Replaced, func(old Replaced) bool { return old.Node == c.Node && old.User == c.User }), replaced)
			r.Nodes = union(r.Nodes, []string{node.Addr})
		}
		return r
	})
	if err == nil && gone {
		return errContended
	}
	return err
}

// Settle brings the nodes to the state that goes with the gate, as it is read just before. If the
// gate or the record changes meanwhile, it follows: otherwise the slower run would undo the faster one's work.
func Settle(ctx context.Context, pool *shards.Pool, nodes []shards.Node, plan *plans.Plan) (Plan, Status) {
	var made []Change
	var changed []Placement
	for pass := 1; ; pass++ {
		p, gateNode, err := ReadPlan(ctx, pool, plan)
		if err != nil {
			return p, Status{Nodes: []Placement{}, Made: made, RecordErr: err}
		}
		want := p.Kept()
		want.yields = true
		s := Converge(ctx, gateNode, nodes, want)
		again := len(s.Made) > 0 || errors.Is(s.RecordErr, errContended)
		made, changed = append(made, s.Made...), append(changed, s.Nodes...)
		if !again || pass == maxPasses {
			s.Made = made
			s.carry(changed)
			return p, s
		}
	}
}

// carry keeps the marks of the users that earlier passes have changed.
func (s *Status) carry(earlier []Placement) {
	for _, was := range earlier {
		i := slices.IndexFunc(s.Nodes, func(at Placement) bool { return at.Addr == was.Addr && at.User == was.User })
		switch {
		case !was.Changed:
		case i < 0:
			s.Nodes = append(s.Nodes, was)
		default:
			s.Nodes[i].Changed, s.Nodes[i].SaveWith = true, was.SaveWith
		}
	}
}

// Reload gives the nodes the scripts that the standing fence, or one on them, allows, and changes no user.
func Reload(ctx context.Context, nodes []shards.Node, p Plan) Status {
	want := p.Kept()
	return eachNode(nodes, want, func(node shards.Node) Status {
		s := checkNode(ctx, node, want)
		s.Needed = slices.DeleteFunc(s.Needed, func(c Change) bool { return c.Kind != Load })
		s.Made, _ = s.makeChanges(ctx, shards.Node{}, node, want)
		return s
	})
}
