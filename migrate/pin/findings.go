package pin

import (
	"fmt"
	"slices"

	"example.com/routegate/internal/finding"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/shards"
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

func rejected(script lua.Script, all []lua.Script, code finding.Code, why string) finding.Finding {
	hint := "Fix the script and its pin, or check that the plan names the right contract."
	if screen(script).byExecutionAlone {
		hint = "This script deletes by execution ID alone, which is the unsafe delete. Pin the script of a release that has the fix."
	}
	return finding.Finding{
		Level: finding.Fail, Code: code, Subject: subject(script, all),
		Message: describe(script) + " " + why,
		Hint:    hint,
	}
}

// Unproven warns of each script that only a server can prove. A proof writes,
// so a read-only run cannot tell whether such a script is right.
func Unproven(scripts []lua.Script) []finding.Finding {
	return UnprovenAt(scripts, func(lua.Script) finding.Level { return finding.Warn })
}

// UnprovenAt is Unproven with a level for each script.
func UnprovenAt(scripts []lua.Script, level func(lua.Script) finding.Level) []finding.Finding {
	var findings []finding.Finding
	for _, script := range scripts {
		unsupported := screen(script).unsupported
		if unsupported == "" {
			continue
		}
		findings = append(findings, finding.Finding{
			Level: level(script), Code: finding.ScriptUnproven, Subject: subject(script, scripts),
			Message: fmt.Sprintf("a read-only run cannot prove %s: it uses %s, which needs a real Redis", describe(script), unsupported),
			Group:   "scripts cannot be proven by a read-only run",
			Hint:    "Run `routegate pin`, which proves it on Redis and then loads it.",
		})
	}
	return findings
}

func missingOn(node shards.Node, script lua.Script, level finding.Level) finding.Finding {
	return finding.Finding{
		Level: level, Code: finding.ScriptMissing, Subject: node.Addr, Note: string(node.Role),
		Message: fmt.Sprintf("%s (%s) lacks %s", node.Addr, node.Role, describe(script)),
		Group:   "nodes lack " + describe(script),
		Hint:    "Run `routegate pin`.",
	}
}

func evictions(node shards.Node) []finding.Finding {
	count := node.Info("evicted_scripts")
	if count == "" || count == "0" {
		return nil
	}
	return []finding.Finding{{
		Level: finding.Warn, Code: finding.ScriptEvictions, Subject: node.Addr,
		Message: node.Addr + " has evicted scripts, and a pin can go too if EVAL cached it first",
		Group:   "nodes have evicted scripts, and a pin can go too if EVAL cached it first",
		Hint:    "Find the client that floods EVAL, and keep `routegate watch --repin` running.",
	}}
}
