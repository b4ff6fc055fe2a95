package fence

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/routegate/internal/finding"
	"example.com/routegate/migrate/shards"
)

// Check reads where the fence stands, and changes nothing. It leaves out the
// nodes that cannot be used, which the topology's own findings explain.
func Check(ctx context.Context, nodes []shards.Node, rule Rule) (Status, []finding.Finding) {
	status := newStatus(nodes, rule)
	return status, eachUser(nodes, status, func(node shards.Node, at *Placement) []finding.Finding {
		_, _, err := inspect(ctx, node, at, rule, nil)
		switch {
		case err != nil:
			return explain(node, *at, err)
		case !at.Up:
			return []finding.Finding{missing(*at)}
		case at.Command != "":
			return []finding.Finding{stale(*at)}
		}
		return nil
	})
}

// eachUser calls work for each placement of status that is on a usable node. Nodes are worked on in parallel.
func eachUser(nodes []shards.Node, status Status, work func(shards.Node, *Placement) []finding.Finding) []finding.Finding {
	return eachNode(nodes, func(i int) []finding.Finding {
		var findings []finding.Finding
		placements := status.onNode(i)
		for j := range placements {
			findings = append(findings, work(nodes[i], &placements[j])...)
		}
		// A fault of the node is met once for each user.
		return slices.Compact(findings)
	})
}

// eachNode calls work, in parallel, with the index of each usable node.
func eachNode(nodes []shards.Node, work func(i int) []finding.Finding) []finding.Finding {
	perNode := make([][]finding.Finding, len(nodes))
	shards.Each(nodes, func(i int) {
		if nodes[i].Err == nil {
			perNode[i] = work(i)
		}
	})
	return slices.Concat(perNode...)
}

// inspect fills in a placement, and returns the user as it is and as it should be.
func inspect(ctx context.Context, node shards.Node, at *Placement, rule Rule, replaced []string) (current, target user, err error) {
	current, err = readUser(ctx, node, at.User)
	if err != nil {
		return current, current, err
	}
	at.Marked = slices.ContainsFunc(current.selectors, func(s selector) bool { return slices.Contains(s.keys, marker) })
	if current.holds(rule) {
		err = confirm(ctx, node, at.User, current, rule)
		if err != nil {
			return current, current, err
		}
		at.Up = true
	}
	target, err = fenced(current, rule, replaced)
	if err != nil {
		return current, current, impossibleError{err}
	}
	at.Command = setUserCommand(at.User, current.rulesToBecome(target))
	return current, target, nil
}

// impossibleError says why a user cannot be fenced exactly.
type impossibleError struct{ error }

func (e impossibleError) Unwrap() error { return e.error }

// explain turns an error that was met while fencing a user into findings.
func explain(node shards.Node, at Placement, err error) []finding.Finding {
	_, impossible := errors.AsType[impossibleError](err)
	var hint string
	switch {
	case err == nil:
		return nil
	case impossible && at.Up:
		// The fence holds, and only its selector cannot follow a later change to the user.
		f := stale(at)
		f.Hint = "Simplify the user's rules: " + err.Error() + "."
		return []finding.Finding{f}
	case errors.Is(err, errNoSelectors):
		hint = "Upgrade to Redis 7 or Valkey, or take fence out of the plan."
	case errors.Is(err, errNoUser), errors.Is(err, errNoPins):
		hint = "Check that fence.users names the users that publishers log in as, and that each may run EVALSHA on route keys on every node. " +
			"A user that has left the plan stays fenced until `routegate apply --downgrade`."
	case impossible:
		hint = "Give publishers a user of their own, or simplify this one's rules; docs/fence.md says which rules can be fenced."
	default:
		return []finding.Finding{problem(node, err)}
	}
	why := fmt.Sprintf("cannot fence the user %s: %v", at.User, err)
	return []finding.Finding{{
		Level: finding.Fail, Code: finding.FenceImpossible, Subject: node.Addr, Note: string(node.Role),
		Message: node.Addr + " " + why, Group: "nodes " + why, Hint: hint,
	}}
}

func missing(at Placement) finding.Finding {
	what := "no fence with the right pins for the user " + at.User
	return finding.Finding{
		Level: finding.Fail, Code: finding.FenceMissing, Subject: at.Addr, Note: string(at.Role),
		Message: fmt.Sprintf("%s (%s) has %s", at.Addr, at.Role, what), Group: "nodes have " + what,
		Hint: "Run `routegate apply`. A restart loses the fence unless the node's ACL is saved.",
	}
}

func stale(at Placement) finding.Finding {
	what := "a fence that no longer fits the other rules of the user " + at.User + ", so scripts on other keys may be refused"
	return finding.Finding{
		Level: finding.Warn, Code: finding.FenceStale, Subject: at.Addr, Note: string(at.Role),
		Message: fmt.Sprintf("%s (%s) has %s", at.Addr, at.Role, what), Group: "nodes have " + what,
		Hint: "Run `routegate apply`.",
	}
}
