package fence

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"

	"example.com/routegate/internal/finding"
	"example.com/routegate/migrate/shards"
)

// Raise fences the rule's users on every usable node, and lifts the fence from users that
// an earlier rule had and this one has not. It changes nothing on any node if one of them
// refuses. A node that does not answer holds up no other.
func Raise(ctx context.Context, gateNode shards.Node, nodes []shards.Node, rule Rule) (Status, []finding.Finding) {
	status := newStatus(nodes, rule)
	earlier, findings := Recorded(ctx, gateNode)
	if len(findings) > 0 || len(nodes) == 0 {
		return status, findings
	}

	r := &raising{rule: rule, earlier: earlier}
	findings = eachUser(nodes, status, func(node shards.Node, at *Placement) []finding.Finding {
		err := r.prepare(ctx, node, at)
		return explain(node, *at, err)
	})
	if slices.ContainsFunc(findings, stopsRaise) {
		return status, findings
	}
	findings = append(findings, eachNode(nodes, func(i int) []finding.Finding { return loadScripts(ctx, nodes[i], rule) })...)
	if slices.ContainsFunc(findings, stopsRaise) {
		return status, findings
	}

	record := func(stored *Record) { stored.add(rule, nodes, r.replaced) }
	unrecorded := updateRecord(ctx, gateNode, record)
	if len(unrecorded) > 0 {
		return status, append(findings, unrecorded...)
	}

	troubled := map[string]bool{}
	for _, f := range findings {
		if f.Code != finding.FenceStale {
			troubled[f.Subject] = true
		}
	}
	findings = append(findings, eachUser(nodes, status, func(node shards.Node, at *Placement) []finding.Finding {
		if troubled[node.Addr] || at.Command == "" {
			return nil
		}
		err := r.raise(ctx, node, at)
		return explain(node, *at, err)
	})...)

	lifted, left := liftDropped(ctx, nodes, earlier, rule)
	findings = append(findings, left...)
	if !status.Changed() && len(lifted) == 0 {
		return status, findings
	}
	// A rollback that ran meanwhile may have removed the record, or be about to. The new ID stops the latter.
	return status, append(findings, updateRecord(ctx, gateNode, func(stored *Record) {
		record(stored)
		stored.drop(lifted)
		stored.ChangeID = rand.Text()
	})...)
}

func stopsRaise(f finding.Finding) bool { return f.Level != finding.Warn && !shards.Transient(f) }

type raising struct {
	rule    Rule
	earlier *Record

	mu       sync.Mutex
	replaced []Replaced
}

// prepare works out one user's change, tries it on a copy, and notes what it will replace.
func (r *raising) prepare(ctx context.Context, node shards.Node, at *Placement) error {
	replaced := r.earlier.replacedOn(node.Addr, at.User)
	current, target, err := inspect(ctx, node, at, r.rule, replaced)
	if err == nil && at.Command != "" {
		err = rehearse(ctx, node, current, target, r.rule)
	}
	if err != nil {
		if at.Up {
			at.Command = "" // a fence that holds is left as it is
		}
		return err
	}
	bare := unfenced(current, r.rule.Prefix, replaced)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.replaced = append(r.replaced, Replaced{Node: node.Addr, User: at.User, Commands: strings.Join(bare.root.commands, " ")})
	return nil
}

func (r *raising) raise(ctx context.Context, node shards.Node, at *Placement) error {
	replaced := r.earlier.replacedOn(node.Addr, at.User)
	current, err := rewrite(ctx, node, at, func(u user) (user, error) { return fenced(u, r.rule, replaced) })
	if err == nil {
		err = confirm(ctx, node, at.User, current, r.rule)
	}
	at.Up = err == nil
	return err
}

// loadScripts makes sure that a node has every pinned script. Behind the fence, a stock publisher cannot resend one.
func loadScripts(ctx context.Context, node shards.Node, rule Rule) []finding.Finding {
	pipe := node.Client.Pipeline()
	for _, script := range rule.scripts {
		pipe.ScriptLoad(ctx, script.Source)
	}
	exists := pipe.ScriptExists(ctx, rule.SHAs...)
	_, err := pipe.Exec(ctx)
	if err != nil {
		return []finding.Finding{node.Problem(err)}
	}
	if len(exists.Val()) == len(rule.SHAs) && !slices.Contains(exists.Val(), false) {
		return nil
	}
	const what = "a pinned script, so the fence would stop every delete that uses it"
	return []finding.Finding{{
		Level: finding.Fail, Code: finding.ScriptMissing, Subject: node.Addr, Note: string(node.Role),
		Message: fmt.Sprintf("%s (%s) lacks %s", node.Addr, node.Role, what), Group: "nodes lack " + what,
		Hint: "Run `routegate pin`.",
	}}
}

// liftDropped lifts the fence from the recorded users that the rule no longer has. It returns them once none is fenced anywhere.
func liftDropped(ctx context.Context, nodes []shards.Node, earlier *Record, rule Rule) (lifted []string, findings []finding.Finding) {
	if earlier == nil {
		return nil, nil
	}
	dropped := earlier.Rule
	dropped.Users = without(dropped.Users, rule.Users...)
	_, findings = liftUsers(ctx, nodes, dropped, earlier)
	someUnusable := slices.ContainsFunc(nodes, func(node shards.Node) bool { return node.Err != nil })
	if someUnusable || finding.Judge(findings) != finding.Passed {
		return nil, findings
	}
	return dropped.Users, findings
}
