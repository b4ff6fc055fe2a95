// Package pin loads scripts on every node, and proves that they keep their contracts.
package pin

import (
	"context"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/finding"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/shards"
)

// Depth is how far a run goes.
type Depth int

const (
	// Check only asks each node whether it has the scripts.
	Check Depth = iota
	// Load loads them. It never skips a node that has them already: a script
	// that EVAL cached can be evicted.
	Load
	// Prove also runs each contract's truth table on every primary.
	Prove
)

// Script is where one script stands.
type Script struct {
	Contract lua.Contract `json:"contract"`
	SHA1     string       `json:"sha1"`
	Nodes    []Placement  `json:"nodes"`
}

// Placement is where one script stands on one node.
type Placement struct {
	Addr string      `json:"addr"`
	Role shards.Role `json:"role"`
	// Loaded is true only if the node itself said so.
	Loaded bool `json:"loaded"`
	// WasLoaded is true if the node had the script before this run loaded it.
	WasLoaded bool `json:"-"`
	// Proven is true if the script kept its contract on this node in this run.
	Proven bool `json:"proven,omitempty"`
}

// Run takes the scripts to the given depth on every usable node. A node that
// lacks a script gives a finding of level missing.
func Run(ctx context.Context, nodes []shards.Node, scripts []lua.Script, depth Depth, missing finding.Level) ([]Script, []finding.Finding) {
	r := run{scripts: scripts, depth: depth, missing: missing}
	for _, script := range scripts {
		status := Script{Contract: script.Contract, SHA1: script.SHA1(), Nodes: []Placement{}}
		for _, n := range nodes {
			status.Nodes = append(status.Nodes, Placement{Addr: n.Addr, Role: n.Role})
		}
		r.status = append(r.status, status)
	}
	if findings := Screen(scripts); len(findings) > 0 {
		return r.status, findings
	}

	// One primary goes first, so that a broken script reaches no other.
	first := slices.IndexFunc(nodes, func(n shards.Node) bool { return depth == Prove && n.Err == nil && n.Serves() })
	perNode := make([][]finding.Finding, len(nodes))
	if first >= 0 {
		if perNode[first] = r.visit(ctx, first, nodes[first]); finding.Judge(perNode[first]) == finding.Failed {
			return r.status, perNode[first]
		}
	}
	shards.Each(nodes, func(i int) {
		if i != first && nodes[i].Err == nil {
			perNode[i] = r.visit(ctx, i, nodes[i])
		}
	})
	return r.status, slices.Concat(perNode...)
}

type run struct {
	scripts []lua.Script
	depth   Depth
	missing finding.Level
	status  []Script
}

// visit does one node's work, and writes only that node's placements.
func (r run) visit(ctx context.Context, index int, node shards.Node) []finding.Finding {
	pipe := node.Client.Pipeline()
	var loads []*redis.StringCmd
	var shas []string
	for i, script := range r.scripts {
		shas = append(shas, r.status[i].SHA1)
		if r.depth >= Load {
			loads = append(loads, pipe.ScriptLoad(ctx, script.Source))
		}
	}
	exists := pipe.ScriptExists(ctx, shas...)
	_, _ = pipe.Exec(ctx) // each command's own error is read

	for i, load := range loads {
		switch sha, err := load.Result(); {
		case redis.HasErrorPrefix(err, "Error compiling script"):
			return []finding.Finding{rejected(r.scripts[i], finding.ScriptBroken, "does not compile: "+err.Error())}
		case err != nil:
			return []finding.Finding{node.Problem(err)}
		case sha != shas[i]:
			return []finding.Finding{node.Problem(fmt.Errorf("it loaded the script %s as %.40q", shas[i], sha))}
		}
	}
	loaded, err := exists.Result()
	if err == nil && len(loaded) != len(shas) {
		err = fmt.Errorf("SCRIPT EXISTS answered for %d of %d scripts", len(loaded), len(shas))
	}
	if err != nil {
		return []finding.Finding{node.Problem(err)}
	}

	findings := evictions(node)
	for i, script := range r.scripts {
		placement := &r.status[i].Nodes[index]
		placement.Loaded = loaded[i]
		if !loaded[i] {
			findings = append(findings, finding.Finding{
				Level: r.missing, Code: finding.ScriptMissing, Subject: node.Addr, Note: string(node.Role),
				Message: fmt.Sprintf("%s (%s) lacks the %s script", node.Addr, node.Role, script.Contract),
				Group:   fmt.Sprintf("nodes lack the %s script", script.Contract),
				Hint:    "Run `routegate pin`.",
			})
		} else if r.depth == Prove && node.Serves() {
			breach, err := prove(ctx, node, script)
			if err != nil {
				findings = append(findings, node.Problem(err))
			} else if placement.Proven = breach == ""; !placement.Proven {
				findings = append(findings, rejected(script, finding.ScriptBroken, "breaks its contract on "+node.Addr+": "+breach))
			}
		}
	}
	return findings
}

func rejected(script lua.Script, code finding.Code, why string) finding.Finding {
	return finding.Finding{
		Level: finding.Fail, Code: code, Subject: string(script.Contract),
		Message: fmt.Sprintf("the %s script %.7s %s", script.Contract, script.SHA1(), why),
		Hint:    "Fix the script and its pin, or check that the plan names the right contract.",
	}
}

func evictions(node shards.Node) []finding.Finding {
	if count := node.Info("evicted_scripts"); count == "" || count == "0" {
		return nil
	}
	return []finding.Finding{{
		Level: finding.Warn, Code: finding.ScriptEvictions, Subject: node.Addr,
		Message: node.Addr + " has evicted scripts, and a pin can go too if EVAL cached it first",
		Group:   "nodes have evicted scripts, and a pin can go too if EVAL cached it first",
		Hint:    "Find the client that floods EVAL, and keep `routegate watch --repin` running.",
	}}
}
