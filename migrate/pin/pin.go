// Package pin proves that scripts keep their contracts, first offline and then
// on every primary, and loads them on every node.
package pin

import (
	"cmp"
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
// lacks a script gives a finding of level missing. If Screen rejects any script,
// Run sends nothing.
func Run(ctx context.Context, nodes []shards.Node, scripts []lua.Script, depth Depth, missing finding.Level) ([]Script, []finding.Finding) {
	r := run{scripts: scripts, depth: depth, missing: missing}
	for _, script := range scripts {
		status := Script{Contract: script.Contract, SHA1: script.SHA1(), Nodes: []Placement{}}
		for _, n := range nodes {
			status.Nodes = append(status.Nodes, Placement{Addr: n.Addr, Role: n.Role})
		}
		r.status = append(r.status, status)
	}
	rejections := Screen(scripts)
	if len(rejections) > 0 {
		return r.status, rejections
	}

	perNode := make([][]finding.Finding, len(nodes))
	nodes = slices.Clone(nodes)
	for i, n := range nodes {
		err := cmp.Or(r.checkProofRoom(n), checkAskingRoom(n))
		if n.Err == nil && err != nil {
			nodes[i].Err, perNode[i] = err, []finding.Finding{n.Problem(err)}
		}
	}
	first := slices.IndexFunc(nodes, func(n shards.Node) bool { return n.Err == nil && n.Serves() })
	needsServer := slices.ContainsFunc(scripts, func(s lua.Script) bool { return !ProvenOffline(s) })
	if depth == Prove && first < 0 && needsServer {
		r.depth = Check // no primary can prove it, so no replica may get it
	}
	// One primary goes first, so that a broken script reaches no other.
	firstGoesAlone := depth == Prove && first >= 0
	if firstGoesAlone {
		problems := r.proveCopies(ctx, nodes[first])
		if len(problems) > 0 {
			return r.status, problems
		}
		perNode[first] = r.visit(ctx, first, nodes[first])
		if finding.Judge(perNode[first]) == finding.Failed {
			return r.status, perNode[first]
		}
	}
	shards.Each(nodes, func(i int) {
		visited := firstGoesAlone && i == first
		if !visited && nodes[i].Err == nil {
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

// proveCopies proves a copy of each script that could not be proven offline.
// Redis cannot unload one script. The copy has another SHA, so a script that
// fails here is never loaded, and a later check finds it missing.
func (r run) proveCopies(ctx context.Context, node shards.Node) []finding.Finding {
	var findings []finding.Finding
	for _, script := range r.scripts {
		if ProvenOffline(script) {
			continue
		}
		copied := lua.Script{Contract: script.Contract, Source: script.Source + "\n-- routegate's trial copy\n"}
		err := node.Client.ScriptLoad(ctx, copied.Source).Err()
		if err != nil {
			return append(findings, r.loadProblem(node, script, err))
		}
		breach, err := prove(ctx, node, copied, r.rowBudget(node))
		findings = append(findings, r.proofProblems(node, script, breach, err)...)
	}
	return findings
}

// visit does one node's work, and writes only that node's placements.
func (r run) visit(ctx context.Context, index int, node shards.Node) []finding.Finding {
	noRoom := r.checkLoadRoom(node)
	if noRoom != nil {
		r.depth = Check // a node that has the scripts needs no room
	}
	problems := r.place(ctx, index, node)
	if len(problems) > 0 {
		return problems
	}
	findings := evictions(node)
	for i, script := range r.scripts {
		placement := &r.status[i].Nodes[index]
		switch {
		case !placement.Loaded && noRoom != nil:
			return append(findings, node.Problem(noRoom))
		case !placement.Loaded:
			findings = append(findings, missingOn(node, script, r.missing))
		case r.depth == Prove && node.Serves():
			breach, err := prove(ctx, node, script, r.rowBudget(node))
			placement.Proven = err == nil && breach == ""
			findings = append(findings, r.proofProblems(node, script, breach, err)...)
		}
	}
	return findings
}

// place asks a node which scripts it has. Unless the run only checks, it then
// loads them and asks again, all in one round trip.
func (r run) place(ctx context.Context, index int, node shards.Node) []finding.Finding {
	var shas []string
	for _, status := range r.status {
		shas = append(shas, status.SHA1)
	}
	pipe := node.Client.Pipeline()
	before := pipe.ScriptExists(ctx, shas...)
	after := before
	var loads []*redis.StringCmd
	if r.depth >= Load {
		for _, script := range r.scripts {
			loads = append(loads, pipe.ScriptLoad(ctx, script.Source))
		}
		after = pipe.ScriptExists(ctx, shas...)
	}
	_, _ = pipe.Exec(ctx) // each command's own error is read

	for i, load := range loads {
		sha, err := load.Result()
		if err == nil && sha != shas[i] {
			err = fmt.Errorf("it loaded the script %s as %.40q", shas[i], sha)
		}
		if err != nil {
			return []finding.Finding{r.loadProblem(node, r.scripts[i], err)}
		}
	}
	for _, exists := range []*redis.BoolSliceCmd{before, after} {
		answers, err := exists.Result()
		if err == nil && len(answers) != len(shas) {
			err = fmt.Errorf("SCRIPT EXISTS answered for %d of %d scripts", len(answers), len(shas))
		}
		if err != nil {
			return []finding.Finding{node.Problem(err)}
		}
	}
	for i := range r.status {
		placement := &r.status[i].Nodes[index]
		placement.WasLoaded, placement.Loaded = before.Val()[i], after.Val()[i]
	}
	return nil
}

func (r run) loadProblem(node shards.Node, script lua.Script, err error) finding.Finding {
	if redis.HasErrorPrefix(err, "Error compiling script") {
		return rejected(script, r.scripts, finding.ScriptBroken, "does not compile: "+err.Error())
	}
	return node.Problem(err)
}

// proofProblems turns the result of prove into findings.
func (r run) proofProblems(node shards.Node, script lua.Script, breach string, err error) []finding.Finding {
	switch {
	case err != nil:
		return []finding.Finding{node.Problem(err)}
	case breach != "":
		return []finding.Finding{rejected(script, r.scripts, finding.ScriptBroken, "breaks its contract on "+node.Addr+": "+breach)}
	}
	return nil
}
