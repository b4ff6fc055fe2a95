package pin

import (
	"fmt"
	"slices"

	"example.com/routegate/internal/finding"
	"example.com/routegate/lua"
)

// describe names a script in a sentence: "the owner-delete script 25cf586".
func describe(script lua.Script) string {
	return fmt.Sprintf("the %s script %.7s", script.Contract, script.SHA1())
}

// subject is a script's contract. If another of the plan's scripts has that
// contract too, the start of the SHA follows: "owner-delete@25cf586".
func subject(script lua.Script, all []lua.Script) string {
	shared := slices.ContainsFunc(all, func(other lua.Script) bool {
		return other.Contract == script.Contract && other != script
	})
	if shared {
		return fmt.Sprintf("%s@%.7s", script.Contract, script.SHA1())
	}
	return string(script.Contract)
}

// Expectation says what a command takes for granted of the scripts.
type Expectation struct {
	// Promised are the SHAs of an open gate's pins. They have had their proof.
	Promised []string
	// LoadsLater is set if apply is still to load and prove the others.
	LoadsLater bool
	// ReadOnly is set if this run could not prove a script on a server.
	ReadOnly bool
	// Fenced is set if a fence keeps publishers from resending a script.
	Fenced bool
}

// Lacks reports whether some node lacks one of the scripts with these SHAs.
func (r Result) Lacks(shas ...string) bool {
	return slices.ContainsFunc(r.Missing, func(m Missing) bool { return slices.Contains(shas, m.Script.SHA1()) })
}

// Findings leave out the faults, which the caller has from shards.Steady.
func (r Result) Findings(e Expectation) []finding.Finding {
	var findings []finding.Finding
	for _, rejection := range r.Rejected {
		findings = append(findings, r.rejected(rejection))
	}
	for _, m := range r.Missing {
		level, hint := finding.Fail, "Run `routegate pin`."
		switch promised := slices.Contains(e.Promised, m.Script.SHA1()); {
		case e.LoadsLater && !promised:
			level = finding.Warn
		case e.Fenced:
			hint = "Behind the fence, every delete that uses it fails there. Run `routegate pin`, and keep `routegate watch --repin` running."
		}
		findings = append(findings, finding.Finding{
			Level: level, Code: finding.ScriptMissing, Subject: m.Node, Note: string(m.Role),
			Message: fmt.Sprintf("%s (%s) lacks %s", m.Node, m.Role, describe(m.Script)),
			Group:   "nodes lack " + describe(m.Script), Hint: hint,
		})
	}
	for _, addr := range r.Evicting {
		findings = append(findings, finding.Finding{
			Level: finding.Warn, Code: finding.ScriptEvictions, Subject: addr,
			Message: addr + " has evicted scripts, and a pin can go too if EVAL cached it first",
			Group:   "nodes have evicted scripts, and a pin can go too if EVAL cached it first",
			Hint:    "Find the client that floods EVAL, and keep `routegate watch --repin` running.",
		})
	}
	if e.ReadOnly && len(r.Rejected) == 0 {
		findings = append(findings, r.unproven(e)...)
	}
	return findings
}

func (r Result) rejected(rejection Rejection) finding.Finding {
	f := finding.Finding{
		Level: finding.Fail, Code: finding.ScriptBroken, Subject: subject(rejection.Script, r.all),
		Message: describe(rejection.Script) + " " + rejection.Why,
		Hint:    "Fix the script and its pin, or check that the plan names the right contract.",
	}
	if rejection.Unsafe {
		f.Code = finding.ScriptUnsafe
	}
	if screen(rejection.Script).byExecutionAlone {
		f.Hint = "This script deletes by execution ID alone, which is the unsafe delete. Pin the script of a release that has the fix."
	}
	return f
}

// unproven reports the scripts that the offline run could not judge. Only a proof on a server can, and that writes.
// A command that speaks for apply cannot pass on one, unless every node holds it: a failed proof loads nothing.
func (r Result) unproven(e Expectation) []finding.Finding {
	var findings []finding.Finding
	for i, script := range r.all {
		unsupported := screen(script).unsupported
		if unsupported == "" || slices.Contains(e.Promised, script.SHA1()) {
			continue
		}
		level := finding.Warn
		if e.LoadsLater && slices.ContainsFunc(r.Scripts[i].Nodes, func(p Placement) bool { return !p.Loaded }) {
			level = finding.Unknown
		}
		findings = append(findings, finding.Finding{
			Level: level, Code: finding.ScriptUnproven, Subject: subject(script, r.all),
			Message: fmt.Sprintf("a read-only run cannot prove %s: it uses %s, which needs a real Redis", describe(script), unsupported),
			Group:   "scripts cannot be proven by a read-only run",
			Hint:    "Run `routegate pin`, which proves it on Redis and then loads it.",
		})
	}
	return findings
}

// Unused is the warning that publishers which should have cached a pinned script by now have not.
func Unused() finding.Finding {
	return finding.Finding{
		Level: finding.Warn, Code: finding.ScriptUnused, Subject: "scripts",
		Message: "no node had any pinned script, although current publishers own records: the plan may pin scripts that nobody runs",
		Hint:    "A publisher caches its script with its first delete. Pin the release's own with `routegate init --from-go FILE`.",
	}
}
