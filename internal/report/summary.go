package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
	"example.com/routegate/internal/route"
	"example.com/routegate/migrate"
	"example.com/routegate/migrate/pin"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/verify"
)

// section sums up one part of a result in escaped text.
type section struct {
	label string
	lines []string
}

func title(r migrate.Result) string {
	text := r.Command
	if r.DryRun {
		text += " --dry-run"
	}
	if len(r.Only) > 0 {
		text += " --only " + prose.Clip(strings.Join(r.Only, ","), longestName)
	}
	if r.Plan != "" {
		text += " (" + prose.Clip(r.Plan, longestName) + ")"
	}
	return text
}

func summarise(r migrate.Result) []section {
	var sections []section
	if r.Records != nil {
		sections = append(sections, section{"Records", recordLines(r.Records)})
	}
	if r.Scripts != nil {
		sections = append(sections, section{"Scripts", []string{scriptLine(r)}})
	}
	if r.Publishers != nil {
		sections = append(sections, section{"Publishers", []string{publisherLine(r)}})
	}
	if r.Gate != nil {
		sections = append(sections, section{"Gate", gateLines(r.Gate)})
	}
	if r.Record != nil {
		sections = append(sections, explanation(r.Record)...)
	}
	return sections
}

func seconds(n int64) string { return prose.Span(time.Duration(n) * time.Second) }

func recordLines(c *scan.Census) []string {
	if !c.Complete {
		return []string{"not counted: the scan did not complete"}
	}
	counts := fmt.Sprintf("%s on %s: %s lifecycle, %s legacy (%s)",
		prose.Number(c.Total), prose.Count(len(c.Shards), "shard"), prose.Number(c.Lifecycle), prose.Number(c.Legacy), share(c.LegacyShare))
	if c.Unverifiable > 0 {
		counts += ", " + prose.Number(c.Unverifiable) + " unverifiable"
	}
	switch {
	case c.Legacy == 0:
		return []string{counts}
	case c.LegacyGoneIn == nil:
		return []string{counts, prose.Count(c.LegacyWithoutExpiry, "legacy record") + " will never expire"}
	default:
		return []string{counts, "the last legacy record expires in " + seconds(*c.LegacyGoneIn)}
	}
}

// share never rounds some down to none, or most up to all.
func share(fraction float64) string {
	if fraction > 0 && fraction < 0.001 {
		return "under 0.1%"
	}
	if fraction < 1 {
		fraction = min(fraction, 0.999)
	}
	return fmt.Sprintf("%.1f%%", 100*fraction)
}

func count[T any](list []T, match func(T) bool) int {
	n := 0
	for _, item := range list {
		if match(item) {
			n++
		}
	}
	return n
}

func loadedOn(script pin.Script) int {
	return count(script.Nodes, func(p pin.Placement) bool { return p.Loaded })
}

func scriptLine(r migrate.Result) string {
	nodes := len(r.Scripts[0].Nodes)
	if r.Command == "validate" {
		return prose.Count(len(r.Scripts), "script") + ", each matching its pin"
	}
	if nodes == 0 {
		return "no node could be asked"
	}
	loaded, proven := 0, 0
	for i := range nodes {
		if !slices.ContainsFunc(r.Scripts, func(s pin.Script) bool { return !s.Nodes[i].Loaded }) {
			loaded++
		}
		if !slices.ContainsFunc(r.Scripts, func(s pin.Script) bool { return !s.Nodes[i].Proven }) {
			proven++
		}
	}
	line := fmt.Sprintf("%d loaded on %d of %s", len(r.Scripts), loaded, prose.Count(nodes, "node"))
	if proven > 0 {
		line += ", proven on " + prose.Count(proven, "shard")
	}
	return line
}

var publisherStates = []verify.State{verify.Current, verify.Outdated, verify.Unknown, verify.Replaced, verify.Waived}

func inState(r migrate.Result, state verify.State) int {
	return count(r.Publishers, func(p verify.Publisher) bool { return p.State == state })
}

func publisherLine(r migrate.Result) string {
	var parts []string
	for _, state := range publisherStates {
		if n := inState(r, state); n > 0 || state == verify.Current {
			parts = append(parts, prose.Number(n)+" "+string(state))
		}
	}
	return strings.Join(parts, ", ")
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05Z") }

func gateLines(g *migrate.Gate) []string {
	lines := []string{"closed"}
	if g.Enabled {
		lines[0] = "open"
	} else if g.RolledBack {
		lines[0] = "closed by a rollback"
	}
	if g.Epoch > 0 {
		lines[0] += fmt.Sprintf(", epoch %d, since %s", g.Epoch, stamp(g.ChangedAt))
	}
	if line := acknowledgementLine(g); line != "" {
		lines = append(lines, line)
	}
	return lines
}

func acknowledgementLine(g *migrate.Gate) string {
	if len(g.Acknowledgements) == 0 || g.Epoch == 0 {
		return ""
	}
	applied := count(g.Acknowledgements, func(a migrate.Acknowledgement) bool { return a.Applied })
	return fmt.Sprintf("applied by %s of %s", prose.Number(applied), prose.Count(len(g.Acknowledgements), "registered publisher"))
}

func explanation(e *migrate.Explanation) []section {
	why := map[route.Class]string{
		route.Lifecycle:    "it has all three IDs of its owner",
		route.Legacy:       "it has an execution_id and no lifecycle_id",
		route.Unverifiable: string(e.Reason),
	}
	class := []string{string(e.Class) + ": " + why[e.Class]}
	var owner []string
	for _, field := range [][2]string{
		{"execution", e.ExecutionID}, {"lifecycle", e.LifecycleID}, {"orchestrator", e.OrchestratorID}, {"address", e.OrchestratorIP},
	} {
		if field[1] != "" {
			owner = append(owner, field[0]+" "+prose.Clip(field[1], longestName))
		}
	}
	if owner == nil {
		owner = []string{"none named"}
	}
	expiry := "never"
	if e.ExpiresIn != nil {
		expiry = "in " + seconds(*e.ExpiresIn)
	}
	var deletes []string
	for _, d := range e.Deletes {
		deletes = append(deletes, string(d.Contract)+" "+d.Effect)
	}
	return []section{
		{"Record", []string{prose.Clip(e.Key, longestLine) + " on " + prose.Safe(e.Node)}},
		{"Class", class}, {"Owner", owner}, {"Expires", []string{expiry}}, {"Deletes", deletes},
	}
}

// Progress says in one line what a waiting command is waiting for.
func Progress(r migrate.Result) string {
	switch {
	case r.Gate != nil && r.Verdict == finding.Passed && r.Gate.Changed:
		return "gate " + acknowledgementLine(r.Gate)
	case len(r.Publishers) > 0:
		line := fmt.Sprintf("%s of %s current", prose.Number(inState(r, verify.Current)), prose.Number(len(r.Publishers)-inState(r, verify.Replaced)))
		if r.Verdict == finding.Passed {
			return line + "; all checks hold so far"
		}
		return line + "; " + prose.Clip(r.Findings[0].Message, longestLine)
	case len(r.Findings) > 0:
		return prose.Clip(r.Findings[0].Message, longestLine)
	}
	return string(r.Verdict)
}
