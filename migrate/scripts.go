package migrate

import (
	"context"
	"slices"

	"example.com/routegate/internal/finding"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/pin"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/verify"
)

// scriptMemory is what a command has learnt about the scripts.
type scriptMemory struct {
	// provenOn is the topology on which they were proven, as proofs shows.
	provenOn shards.Topology
	proofs   []pin.Script
	// looked is set once every node has said what it held, and foundAny if one held a
	// pinned script before this command loaded any.
	looked, foundAny bool
}

// checkScripts takes the scripts as far as the command may, and proves them once for each topology.
func (ro *Rollout) checkScripts(ctx context.Context, m mode, r *round, t shards.Topology) []finding.Finding {
	// An apply that the gate refuses has no reason to write.
	refused := m.effect == applies && r.gateRefuses()
	depth := pin.Prove
	switch {
	case m.effect == readOnly || refused:
		depth = pin.Check
	case r.memory.scripts.proofs != nil && len(t.ChangeSince(r.memory.scripts.provenOn)) == 0:
		depth = pin.Load
	}

	scripts, findings := pin.Run(ctx, t.Nodes, ro.Plan.Scripts, depth, finding.Fail)
	if depth == pin.Check && m.makes(CheckGate) {
		findings = excuseMissing(findings, scripts, r.gate)
	}
	if depth == pin.Check {
		findings = append(findings, unproven(m, ro.Plan.Scripts, scripts, r.gate)...)
	}
	r.Scripts = scripts
	if finding.Judge(findings) != finding.Passed {
		return findings
	}

	remembered := &r.memory.scripts
	lacking, foundAny := beforeLoading(scripts)
	if !remembered.looked && finding.Judge(t.Findings) == finding.Passed {
		remembered.looked, remembered.foundAny = true, foundAny
	}
	if depth == pin.Check {
		return findings
	}
	if depth == pin.Prove {
		remembered.provenOn, remembered.proofs = t, scripts
	}
	r.Scripts = remembered.proofs
	for _, addr := range lacking {
		r.repairs = append(r.repairs, addr+" lacked a script, and was given it again")
	}
	return findings
}

// beforeLoading lists the nodes that lacked a script, and reports whether any node held one.
func beforeLoading(scripts []pin.Script) (lacking []string, foundAny bool) {
	for _, script := range scripts {
		for _, node := range script.Nodes {
			foundAny = foundAny || node.WasLoaded
			if node.Loaded && !node.WasLoaded && !slices.Contains(lacking, node.Addr) {
				lacking = append(lacking, node.Addr)
			}
		}
	}
	return lacking, foundAny
}

// promises reports whether the gate is open with a pin of this SHA.
func (g *gateReading) promises(sha string) bool {
	return g != nil && g.state.Enabled && slices.Contains(g.state.Requirement.SHAs(), sha)
}

// excuseMissing makes missing scripts a warning on each node that has all those
// which an open gate promises. apply loads the others when their time comes.
func excuseMissing(findings []finding.Finding, scripts []pin.Script, g *gateReading) []finding.Finding {
	lacksPromised := map[string]bool{}
	for _, script := range scripts {
		for _, node := range script.Nodes {
			if !node.Loaded && g.promises(script.SHA1) {
				lacksPromised[node.Addr] = true
			}
		}
	}
	for i, f := range findings {
		if f.Code == finding.ScriptMissing && !lacksPromised[f.Subject] {
			findings[i].Level = finding.Warn
		}
	}
	return findings
}

// unproven reports the scripts that the offline run could not judge. Only a proof on a
// server can, and that writes. An open gate's scripts have had one. A command that judges
// the gate cannot pass on any other, unless every node holds it: a failed proof loads nothing.
func unproven(m mode, scripts []lua.Script, placed []pin.Script, g *gateReading) []finding.Finding {
	heldEverywhere := map[string]bool{}
	for _, script := range placed {
		heldEverywhere[script.SHA1] = !slices.ContainsFunc(script.Nodes, func(p pin.Placement) bool { return !p.Loaded })
	}
	unpromised := slices.DeleteFunc(slices.Clone(scripts), func(s lua.Script) bool { return g.promises(s.SHA1()) })
	return pin.UnprovenAt(unpromised, func(s lua.Script) finding.Level {
		if m.makes(CheckGate) && !heldEverywhere[s.SHA1()] {
			return finding.Unknown
		}
		return finding.Warn
	})
}

// unusedPins warns if publishers that should have cached a pinned script by now have not.
func unusedPins(scripts scriptMemory, publishers []verify.Publisher) []finding.Finding {
	stockOwnsRecords := slices.ContainsFunc(publishers, func(p verify.Publisher) bool {
		return p.State == verify.Current && !p.Heartbeat && p.Records > 0
	})
	if !scripts.looked || scripts.foundAny || !stockOwnsRecords {
		return nil
	}
	return []finding.Finding{{
		Level: finding.Warn, Code: finding.ScriptUnused, Subject: "scripts",
		Message: "no node had any pinned script, although current publishers own records: the plan may pin scripts that nobody runs",
		Hint:    "A publisher caches its script with its first delete. Pin the release's own with `routegate init --from-go FILE`.",
	}}
}
