// Package rights finds out, without writing anything, whether this Redis user may do what apply does.
package rights

import (
	"context"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/rediscall"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/pin"
	"example.com/routegate/migrate/shards"
)

// Result is what the nodes would refuse.
type Result struct {
	// Denied has the commands that apply needs and a node refuses, by the node's address.
	Denied map[string][]string
	// ReadOnly is set if no node lets the user begin a transaction. It is then not the user that apply runs as.
	ReadOnly bool
	Faults   shards.Faults
}

// Check asks every usable node. changesACL says whether apply would have to change a user.
func Check(ctx context.Context, nodes []shards.Node, changesACL bool) Result {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n shards.Node) bool { return n.Err != nil })
	denied, errs := make([][]string, len(nodes)), make([]error, len(nodes))
	shards.Each(nodes, func(i int) { denied[i], errs[i] = refusedOf(ctx, nodes[i], commandsFor(nodes[i], changesACL)) })

	r := Result{Denied: map[string][]string{}, ReadOnly: len(nodes) > 0}
	for i, node := range nodes {
		if errs[i] != nil {
			r.Faults = append(r.Faults, node.Fault(errs[i]))
		}
		if len(denied[i]) > 0 {
			r.Denied[node.Addr] = denied[i]
		}
		r.ReadOnly = r.ReadOnly && slices.Contains(denied[i], "multi")
	}
	return r
}

// command is a name as an ACL spells it, and arguments that Redis accepts for it.
type command struct {
	name string
	args []string
}

func commandsFor(node shards.Node, changesACL bool) []command {
	commands := []command{{"script|load", []string{"return"}}}
	if node.Serves() {
		key, builtIn := pin.ScratchKey(node), lua.Shipped()[0]
		commands = append(commands,
			command{"evalsha", []string{builtIn.SHA1(), "1", key}}, command{"set", []string{key, ""}}, command{"del", []string{key}},
			command{"hset", []string{key, "", ""}}, command{"hget", []string{key, ""}}, command{"pexpire", []string{key, "1"}},
			command{"lpush", []string{key, ""}}, command{"ltrim", []string{key, "0", "0"}})
	}
	if changesACL {
		commands = append(commands, command{"acl|setuser", []string{"routegate-scratch"}}, command{"acl|deluser", []string{"routegate-scratch"}})
	}
	return commands
}

// refusedOf queues the commands in a transaction that is never run: Redis checks a command's permission when it is queued.
// The transaction has a connection of its own, and ends with that.
func refusedOf(ctx context.Context, node shards.Node, commands []command) (refused []string, err error) {
	client := redis.NewClient(new(*node.Client.Options()))
	defer client.Close()
	conn := client.Conn()
	defer conn.Close()

	// Unless MULTI has succeeded, nothing more may be sent: it would run.
	if err := conn.Do(ctx, "multi").Err(); redis.HasErrorPrefix(err, "NOPERM") {
		return []string{"multi"}, nil
	} else if err != nil {
		return nil, err
	}
	for _, c := range commands {
		var words []any
		for _, word := range append(strings.Split(c.name, "|"), c.args...) {
			words = append(words, word)
		}
		switch err := conn.Do(ctx, words...).Err(); {
		case redis.HasErrorPrefix(err, "NOPERM"), redis.HasErrorPrefix(err, "unknown"):
			refused = append(refused, c.name)
		case err != nil && !rediscall.Refused(err):
			return nil, err
		}
	}
	return refused, nil
}

// Findings block if the user is apply's, and lacks a permission.
func (r Result) Findings() []finding.Finding {
	findings := r.Faults.Findings()
	if r.ReadOnly {
		return append(findings, finding.Finding{
			Level: finding.Warn, Code: finding.RedisUnseen, Subject: "permissions",
			Message: "apply's permissions were not checked: this Redis user may not run MULTI, so apply needs another",
			Hint:    "To check them before the deploy, run this as the user that apply will use. Nothing is written either way.",
		})
	}
	for addr, names := range r.Denied {
		what := "not let this user run " + strings.Join(names, ", ") + ", which apply needs"
		findings = append(findings, finding.Finding{
			Level: finding.Unknown, Code: finding.RedisDenied, Subject: addr,
			Message: "Redis " + addr + " does " + what, Group: "Redis nodes do " + what,
			Hint: "Grant that on each node, for keys under routegate:; docs/redis.md lists the least ACL.",
		})
	}
	return findings
}
