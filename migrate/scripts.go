package migrate

import (
	"context"
	"fmt"
	"slices"

	"example.com/routegate/internal/finding"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/pin"
	"example.com/routegate/migrate/shards"
)

// checkScripts takes the scripts as far as the pass may, and proves them once for each topology.
func (ro *Rollout) checkScripts(ctx context.Context, p *pass, r *round, t shards.Topology) []finding.Finding {
	// An apply that the gate refuses has no reason to write.
	write := p.write && (!p.opens || !r.gateRefuses())
	depth, missing := pin.Check, finding.Fail
	switch {
	case write && t.Fingerprint() == p.provenOn:
		depth = pin.Load
	case write:
		depth = pin.Prove
	case p.gate && (r.Gate == nil || !r.Gate.Enabled):
		missing = finding.Warn
	}
	if write && p.watching {
		_, lacking := pin.Run(ctx, t.Nodes, ro.Plan.Scripts, pin.Check, missing)
		for _, f := range lacking {
			if f.Code == finding.ScriptMissing {
				r.repinned = append(r.repinned, f.Subject)
			}
		}
	}

	scripts, findings := pin.Run(ctx, t.Nodes, ro.Plan.Scripts, depth, missing)
	r.Scripts = scripts
	if write && finding.Judge(findings) == finding.Passed {
		if depth == pin.Prove {
			p.provenOn, p.proofs = t.Fingerprint(), scripts
		}
		r.Scripts = p.proofs
	}
	if p.gate && !p.write {
		findings = append(findings, unproven(ro.Plan.Scripts, r.Gate)...)
	}
	return findings
}

// unproven warns of the scripts that apply may yet reject: a proof writes, so a
// read-only run makes none. The built-in scripts need none, and an open gate's have had one.
func unproven(scripts []lua.Script, gate *Gate) []finding.Finding {
	var findings []finding.Finding
	for _, script := range scripts {
		if slices.Contains(lua.Builtins(), script) || gate != nil && gate.Enabled && gate.Requirement.Scripts[script.Contract] == script.SHA1() {
			continue
		}
		findings = append(findings, finding.Finding{
			Level: finding.Warn, Code: finding.ScriptUnproven, Subject: string(script.Contract),
			Message: fmt.Sprintf("a read-only run cannot prove the %s script", script.Contract),
			Group:   "scripts cannot be proven by a read-only run",
			Hint:    "`routegate pin` and `routegate apply` prove it; a throwaway Redis will do.",
		})
	}
	return findings
}
