package shards

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/routegate/internal/finding"
)

// Scope says which nodes a piece of work needs.
type Scope int

// The scopes.
const (
	Primaries Scope = iota
	AllNodes
)

// Topology is the deployment at one moment.
type Topology struct {
	// Nodes holds the primaries, then the replicas, each by address. Nodes that cannot be used are included.
	Nodes []Node
	// Findings explains each such node, and whatever else makes the list doubtful.
	Findings []finding.Finding
}

// seed reads the node that the operator's address stands for: in a cluster any
// member, elsewhere the primary.
func (p *Pool) seed(ctx context.Context) Node {
	if p.conn.SentinelMaster != "" {
		return p.askSentinel(ctx)
	}
	n := p.node(endpoint{addr: p.conn.Addr}, Primary)
	if n.read(ctx); n.Err != nil || n.Clustered() {
		return n
	}
	return p.climb(ctx, n)
}

// Discover reads every node in scope, in parallel.
func (p *Pool) Discover(ctx context.Context, scope Scope) Topology {
	t := p.discover(ctx, scope)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.latest = nil
	for _, n := range t.Nodes {
		p.latest = append(p.latest, Listed{n.Addr, n.Role})
	}
	return t
}

// Listed names a node for a report.
type Listed struct {
	Addr string `json:"addr"`
	Role Role   `json:"role"`
}

// Nodes returns the nodes of the latest Discover, and those that Locate has found since.
func (p *Pool) Nodes() []Listed {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.latest)
}

func (p *Pool) discover(ctx context.Context, scope Scope) Topology {
	seed := p.seed(ctx)
	t := Topology{Nodes: []Node{seed}}
	switch {
	case seed.Err != nil:
		return Topology{Findings: []finding.Finding{seed.Problem(seed.Err)}}
	case seed.Clustered():
		t.Nodes = p.discoverCluster(ctx, seed, scope)
		if err := checkCoverage(t.Nodes); err != nil {
			t.Findings = append(t.Findings, seed.Problem(err))
		}
	case scope == AllNodes:
		t.Nodes = p.descend(ctx, seed)
	}
	if scope == Primaries {
		// A primary that died and was replaced stays listed, with no slots.
		t.Nodes = slices.DeleteFunc(t.Nodes, func(n Node) bool { return !n.Serves() && n.Err != nil && n.table == nil })
	}
	slices.SortFunc(t.Nodes, func(a, b Node) int { return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.Addr, b.Addr)) })
	for _, n := range t.Nodes {
		if n.Err != nil {
			t.Findings = append(t.Findings, n.Problem(n.Err))
		}
	}
	return t
}

// Locate returns the primary that owns a key, and asks no other shard.
// reached is false when not even the operator's own address was of use.
func (p *Pool) Locate(ctx context.Context, key string) (n Node, reached bool) {
	n, reached = p.locate(ctx, key)
	p.mu.Lock()
	defer p.mu.Unlock()
	if found := (Listed{n.Addr, n.Role}); n.Err == nil && !slices.Contains(p.latest, found) {
		p.latest = append(p.latest, found)
	}
	return n, reached
}

func (p *Pool) locate(ctx context.Context, key string) (n Node, reached bool) {
	seed := p.seed(ctx)
	if seed.Err != nil || !seed.Clustered() {
		return seed, seed.Err == nil
	}
	for _, m := range seed.table {
		if m.role == Primary && m.owns(Slot(key)) {
			n = p.peer(m)
			n.readPeer(ctx)
			return n, true
		}
	}
	seed.Err = unsettled(fmt.Sprint("knows of no primary for slot ", Slot(key)))
	return seed, true
}

// Fingerprint differs between two topologies if a node joined, left, restarted
// or failed over, or if keys moved, even when all was put back afterwards.
func (t Topology) Fingerprint() string {
	var text strings.Builder
	for _, n := range t.Nodes {
		text.WriteString(n.fingerprint())
	}
	return text.String()
}

func (n Node) fingerprint() string {
	calls := func(command string) string { return subfield(n.info["cmdstat_"+command], "calls") }
	text := fmt.Sprintln(n.Addr, n.Role, n.Err == nil, n.info["run_id"])
	if n.Role == Primary {
		text += fmt.Sprintln(n.info["master_replid"], calls("swapdb"))
		if n.Clustered() {
			text += fmt.Sprintln(n.member.slots, n.member.epoch, calls("migrate"), calls("restore-asking"))
		}
	}
	return text
}

const (
	tries      = 3
	retryPause = 500 * time.Millisecond
)

// Steady runs work between two readings of the topology, and runs it again, up
// to three times, if they differ or if work met a passing fault. It returns the
// findings of the last try. Unless one of them is fail or unknown, the last call
// of work saw the whole deployment, and nothing moved while it ran.
func (p *Pool) Steady(ctx context.Context, scope Scope, work func(Topology) []finding.Finding) []finding.Finding {
	for try := 1; ; try++ {
		before := p.Discover(ctx, scope)
		sound := finding.Judge(before.Findings) == finding.Passed
		own := work(before)
		findings := slices.Concat(before.Findings, own)
		// What is down from the start is reported at once; what breaks meanwhile may be a restart.
		again := slices.ContainsFunc(own, Transient) || slices.ContainsFunc(before.Findings, func(f finding.Finding) bool {
			return Transient(f) && (try > 1 || f.Code == finding.RedisUnsettled)
		})
		if sound && finding.Judge(own) == finding.Passed {
			after := p.Discover(ctx, scope)
			if moved := after.changeSince(before); finding.Judge(moved) != finding.Passed {
				findings, again = append(findings, moved...), true
			}
		}
		if !again || try == tries || !Pause(ctx, time.Duration(try)*retryPause) {
			return findings
		}
	}
}

// Transient reports whether a finding may well be gone in a moment.
func Transient(f finding.Finding) bool {
	return f.Level == finding.Unknown &&
		(f.Code == finding.RedisUnreachable || f.Code == finding.RedisUnavailable || f.Code == finding.RedisUnsettled)
}

// Passing is the former name of Transient.
func Passing(f finding.Finding) bool { return Transient(f) }

func (t Topology) changeSince(before Topology) []finding.Finding {
	if finding.Judge(t.Findings) != finding.Passed {
		return t.Findings
	}
	for _, pair := range [][2]Topology{{t, before}, {before, t}} {
		other := map[string]bool{}
		for _, n := range pair[1].Nodes {
			other[n.fingerprint()] = true
		}
		for _, n := range pair[0].Nodes {
			if !other[n.fingerprint()] {
				f := n.Problem(unsettled("restarted, failed over, moved slots, joined or left while it was being checked"))
				f.Level = finding.Unknown
				return []finding.Finding{f}
			}
		}
	}
	return nil
}

// Pause waits for d, and reports false if ctx ended first.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return ctx.Err() == nil
	}
}
