package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/routegate/internal/prose"
	"example.com/routegate/migrate"
	"example.com/routegate/migrate/fence"
	"example.com/routegate/migrate/gatekeeper"
)

func gateLines(g *migrate.Gate) []string {
	lines := []string{"closed"}
	if g.Enabled {
		lines[0] = "open"
	} else if g.RolledBack {
		lines[0] = "closed by a rollback"
	}
	if g.Epoch > 0 {
		lines[0] += fmt.Sprintf(", epoch %d, since %s", g.Epoch, stamp(cmp.Or(g.OpenSince(), g.ChangedAt)))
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
	// The heartbeats that crashed publishers have left do not count.
	applied := count(g.Acknowledgements, func(a gatekeeper.Acknowledgement) bool { return a.Applied && a.Live })
	awaited := count(g.Acknowledgements, func(a gatekeeper.Acknowledgement) bool { return a.Awaited })
	return fmt.Sprintf("applied by %s of %s", prose.Number(applied), prose.Count(applied+awaited, "registered publisher"))
}

const noFence = "none, so an old build that comes back can delete live routes"

func fenceLines(f *fence.Section) []string {
	fenced := f.Fenced()
	up := count(slices.Collect(maps.Values(fenced)), func(up bool) bool { return up })
	line := fmt.Sprintf("up on %d of %s", up, prose.Count(len(fenced), "node"))
	if len(fenced) == 0 {
		line = "not up on any node that was asked"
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
	return append(lines, savedCopies(f.Nodes)...)
}

// savedCopies says, for each way of saving an ACL, on which nodes a restart could undo this run's change.
func savedCopies(nodes []fence.Placement) []string {
	byCommand := map[string][]string{}
	for _, at := range nodes {
		if at.SaveWith != "" && !slices.Contains(byCommand[at.SaveWith], at.Addr) {
			byCommand[at.SaveWith] = append(byCommand[at.SaveWith], at.Addr)
		}
	}
	var lines []string
	for _, command := range slices.Sorted(maps.Keys(byCommand)) {
		lines = append(lines, fmt.Sprintf("a restart brings back the saved ACL of %s; to save this change, run %s there",
			prose.Clip(strings.Join(byCommand[command], ", "), longestLine), command))
	}
	return lines
}
