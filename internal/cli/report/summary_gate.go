package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/routegate/internal/prose"
	"example.com/routegate/migrate"
)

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
	for _, change := range g.Pending {
		lines = append(lines, "apply would "+prose.Clip(change, longestLine))
	}
	line := acknowledgementLine(g)
	if line != "" {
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

const noFence = "none, so an old build that comes back can delete live routes"

func fenceLines(f *migrate.Fence) []string {
	// A node is fenced only if every user on it is.
	fenced := map[string]bool{}
	for _, p := range f.Nodes {
		soFar, seen := fenced[p.Addr]
		fenced[p.Addr] = p.Up && (soFar || !seen)
	}
	up := count(slices.Collect(maps.Values(fenced)), func(up bool) bool { return up })
	line := fmt.Sprintf("up on %d of %s", up, prose.Count(len(fenced), "node"))
	if len(fenced) == 0 {
		line = "recorded; no node was asked"
	}
	if len(f.Users) > 0 {
		line += ", for " + prose.Clip(strings.Join(f.Users, ", "), longestLine)
	}
	lines := []string{line}
	refused := 0
	for _, refusal := range f.Refusals {
		refused += refusal.Count
	}
	if refused > 0 {
		lines = append(lines, fmt.Sprintf("ACL LOG shows %s from %s", prose.Count(refused, "refused delete"), prose.Count(len(f.Refusals), "host")))
	}
	return lines
}

// fenceCommands lists, once each, the ACL commands that apply would run.
func fenceCommands(r Report) []table {
	if r.Fence == nil || !r.DryRun {
		return nil
	}
	return []table{tabulate(r.Fence.Commands, func(command string) []string { return []string{command} }, "To raise the fence").uncut()}
}
