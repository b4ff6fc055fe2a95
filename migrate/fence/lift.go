package fence

import (
	"context"
	"errors"
	"slices"
	"strings"

	"example.com/routegate/internal/finding"
	"example.com/routegate/migrate/shards"
)

// Lift takes the recorded fence off every node, and that of extra too, if it is given. With
// neither, it asks no node but the gate's. The record is removed only when nothing is left.
// In the status, Up marks a fence that is known to be left.
func Lift(ctx context.Context, gateNode shards.Node, nodes []shards.Node, extra *Rule) (Status, []finding.Finding) {
	record, findings := Recorded(ctx, gateNode)
	var rule Rule
	switch {
	case record != nil && extra != nil:
		rule = record.Rule
		rule.Users = union(rule.Users, extra.Users)
	case record != nil:
		rule = record.Rule
	case extra != nil:
		rule = *extra
	default:
		return newStatus(nil, rule), findings
	}

	status, left := liftUsers(ctx, nodes, rule, record)
	findings = slices.Concat(findings, left, unreached(nodes, rule, record))
	if record != nil && finding.Judge(findings) == finding.Passed {
		findings = append(findings, removeRecord(ctx, gateNode, record)...)
	}
	return status, findings
}

func liftUsers(ctx context.Context, nodes []shards.Node, rule Rule, record *Record) (Status, []finding.Finding) {
	status := newStatus(nodes, rule)
	return status, eachUser(nodes, status, func(node shards.Node, at *Placement) []finding.Finding {
		replaced := record.replacedOn(node.Addr, at.User)
		current, err := rewrite(ctx, node, at, func(u user) (user, error) { return unfenced(u, rule.Prefix, replaced), nil })
		at.Up = current.holds(rule)
		switch {
		case errors.Is(err, errNoUser), errors.Is(err, errNoSelectors):
			return nil
		case err != nil:
			cause := problem(node, err)
			f := left(node.Addr, []string{at.User}, cause.Message, cause.Hint+" Then run `routegate rollback` again.")
			if at.Command != "" {
				f.Hint += " Or lift it by hand: " + at.Command
			}
			return []finding.Finding{f}
		case at.Up:
			return []finding.Finding{{
				Level: finding.Warn, Code: finding.FenceLeft, Subject: node.Addr,
				Message: "on " + node.Addr + ", rules that routegate did not write still hold the user " + at.User + " to the pinned scripts",
				Group:   "nodes have rules that routegate did not write, which still hold the user " + at.User + " to the pinned scripts",
				Hint:    "Change them where they were set, before an old build returns.",
			}}
		}
		return nil
	})
}

// unreached names the nodes that may have the fence and could not be asked.
func unreached(nodes []shards.Node, rule Rule, record *Record) []finding.Finding {
	const again = "Run `routegate rollback` again once it answers."
	if len(nodes) == 0 {
		return []finding.Finding{left("every node", rule.Users, "none was found", "Run `routegate rollback` again once Redis answers.")}
	}
	var findings []finding.Finding
	for _, node := range nodes {
		if node.Err != nil {
			findings = append(findings, left(node.Addr, rule.Users, node.Problem(node.Err).Message, again))
		}
	}
	// Outside a cluster, a replica is no longer listed once it disconnects. Addresses
	// can change, so it takes a shorter list to show that a node is missing.
	if record != nil && len(nodes) < len(record.Nodes) && !slices.ContainsFunc(nodes, shards.Node.Clustered) {
		for _, addr := range without(record.Nodes, addresses(nodes)...) {
			findings = append(findings, left(addr, rule.Users, "it was fenced, and is no longer listed",
				again+" If it is gone for good, delete the key "+RecordKey+"."))
		}
	}
	return findings
}

func left(addr string, users []string, why, hint string) finding.Finding {
	return finding.Finding{
		Level: finding.Unknown, Code: finding.FenceLeft, Subject: addr, Hint: hint,
		Message: "the fence for " + strings.Join(users, ", ") + " may be left on " + addr + ": " + why,
	}
}

func addresses(nodes []shards.Node) []string {
	var addrs []string
	for _, node := range nodes {
		addrs = append(addrs, node.Addr)
	}
	return union(addrs)
}
