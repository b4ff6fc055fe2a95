// Package pin proves that scripts keep their contracts, first offline and then
// on every primary, and loads them on every node.
package pin

import (
	"context"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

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

// Result is where the scripts stand.
type Result struct {
	Scripts []Script
	// Rejected are the scripts that must not be used, and Missing those that a node lacks.
	Rejected []Rejection
	Missing  []Missing
	Faults   shards.Faults
	// Evicting names the nodes that have evicted scripts.
	Evicting []string

	all []lua.Script
}

// Rejection is a script that breaks its contract, or is not safe to try.
type Rejection struct {
	Script lua.Script
	Unsafe bool
	// Why completes "the script ...".
	Why string
}

// Missing is a script that a node lacks.
type Missing struct {
	Node   string
	Role   shards.Role
	Script lua.Script
}

// Sound reports whether every script is right, and on every node that was asked.
func (r Result) Sound() bool { return len(r.Rejected)+len(r.Missing) == 0 && !r.Faults.Block() }

func (r *Result) add(other Result) {
	r.Rejected, r.Missing = append(r.Rejected, other.Rejected...), append(r.Missing, other.Missing...)
	r.Faults, r.Evicting = append(r.Faults, other.Faults...), append(r.Evicting, other.Evicting...)
}

// Run takes the scripts to the given depth on every usable node. If one is rejected offline, it sends nothing.
func Run(ctx context.Context, nodes []shards.Node, scripts []lua.Script, depth Depth) Result {
	result := Result{all: scripts}
	for _, script := range scripts {
		status := Script{Contract: script.Contract, SHA1: script.SHA1(), Nodes: []Placement{}}
		for _, n := range nodes {
			status.Nodes = append(status.Nodes, Placement{Addr: n.Addr, Role: n.Role})
		}
		result.Scripts = append(result.Scripts, status)
		if offline := screen(script); offline.rejected() {
			result.Rejected = append(result.Rejected, Rejection{script, offline.unsafe, offline.why})
		}
	}
	if !result.Sound() {
		return result
	}

	r := run{scripts: scripts, depth: depth, status: result.Scripts}
	first := slices.IndexFunc(nodes, func(n shards.Node) bool { return n.Err == nil && n.Serves() })
	needsServer := slices.ContainsFunc(scripts, func(s lua.Script) bool { return !ProvenOffline(s) })
	if depth == Prove && first < 0 && needsServer {
		r.depth = Check // no primary can prove it, so no replica may get it
	}
	// One primary goes first, so that a broken script reaches no other.
	firstGoesAlone := depth == Prove && first >= 0
	if firstGoesAlone {
		if result.add(r.proveCopies(ctx, nodes[first])); !result.Sound() {
			return result
		}
		if result.add(r.visit(ctx, first, nodes[first])); len(result.Rejected) > 0 {
			return result
		}
	}
	perNode := make([]Result, len(nodes))
	shards.Each(nodes, func(i int) {
		visited := firstGoesAlone && i == first
		if !visited && nodes[i].Err == nil {
			perNode[i] = r.visit(ctx, i, nodes[i])
		}
	})
	for _, part := range perNode {
		result.add(part)
	}
	return result
}

type run struct {
	scripts []lua.Script
	depth   Depth
	status  []Script
}

// proveCopies proves a copy of each script that could not be proven offline.
// Redis cannot unload one script. The copy has another SHA, so a script that
// fails here is never loaded, and a later check finds it missing.
func (r run) proveCopies(ctx context.Context, node shards.Node) Result {
	var result Result
	for _, script := range r.scripts {
		if ProvenOffline(script) {
			continue
		}
		copied := lua.Script{Contract: script.Contract, Source: script.Source + "\n-- routegate's trial copy\n"}
		if err := node.Client.ScriptLoad(ctx, copied.Source).Err(); err != nil {
			result.add(notLoaded(node, script, err))
			break
		}
		breach, err := prove(ctx, node, copied)
		result.add(proofResult(node, script, breach, err))
	}
	return result
}

// visit does one node's work, and writes only that node's placements.
func (r run) visit(ctx context.Context, index int, node shards.Node) Result {
	result := r.place(ctx, index, node)
	if len(result.Rejected)+len(result.Faults) > 0 {
		return result
	}
	if count := node.Info("evicted_scripts"); count != "" && count != "0" {
		result.Evicting = []string{node.Addr}
	}
	for i, script := range r.scripts {
		placement := &r.status[i].Nodes[index]
		switch {
		case !placement.Loaded:
			result.Missing = append(result.Missing, Missing{node.Addr, node.Role, script})
		case r.depth == Prove && node.Serves():
			breach, err := prove(ctx, node, script)
			placement.Proven = err == nil && breach == ""
			result.add(proofResult(node, script, breach, err))
		}
	}
	return result
}

// place asks a node which scripts it has. Unless the run only checks, it then
// loads them and asks again, all in one round trip.
func (r run) place(ctx context.Context, index int, node shards.Node) Result {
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
			return notLoaded(node, r.scripts[i], err)
		}
	}
	for _, exists := range []*redis.BoolSliceCmd{before, after} {
		answers, err := exists.Result()
		if err == nil && len(answers) != len(shas) {
			err = fmt.Errorf("SCRIPT EXISTS answered for %d of %d scripts", len(answers), len(shas))
		}
		if err != nil {
			return Result{Faults: shards.Faults{node.Fault(err)}}
		}
	}
	for i := range r.status {
		placement := &r.status[i].Nodes[index]
		placement.WasLoaded, placement.Loaded = before.Val()[i], after.Val()[i]
	}
	return Result{}
}

func notLoaded(node shards.Node, script lua.Script, err error) Result {
	if redis.HasErrorPrefix(err, "Error compiling script") {
		return Result{Rejected: []Rejection{{Script: script, Why: "does not compile: " + err.Error()}}}
	}
	return Result{Faults: shards.Faults{node.Fault(err)}}
}

func proofResult(node shards.Node, script lua.Script, breach string, err error) Result {
	switch {
	case err != nil:
		return Result{Faults: shards.Faults{node.Fault(err)}}
	case breach != "":
		return Result{Rejected: []Rejection{{Script: script, Why: "breaks its contract on " + node.Addr + ": " + breach}}}
	}
	return Result{}
}

// Reloaded names the nodes that lacked a script, and were given it.
func (r Result) Reloaded() []string {
	var addrs []string
	for _, script := range r.Scripts {
		for _, node := range script.Nodes {
			if node.Loaded && !node.WasLoaded && !slices.Contains(addrs, node.Addr) {
				addrs = append(addrs, node.Addr)
			}
		}
	}
	return addrs
}

// FoundAny reports whether some node held a script before this run loaded any.
func (r Result) FoundAny() bool {
	return slices.ContainsFunc(r.Scripts, func(s Script) bool {
		return slices.ContainsFunc(s.Nodes, func(p Placement) bool { return p.WasLoaded })
	})
}
