package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/routegate/internal/prose"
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

func title(r Report) string {
	text := r.Command
	if r.Prune != nil && r.Prune.Restoration != nil {
		text += " --restore"
	}
	if r.DryRun {
		text += " --dry-run"
	}
	if r.BeforeDeploy {
		text += " --before-deploy"
	}
	if len(r.Only) > 0 {
		text += " --only " + prose.Clip(strings.Join(r.Only, ","), longestName)
	}
	if r.Plan != "" {
		text += " (" + prose.Clip(r.Plan, longestName) + ")"
	}
	return text
}

// target names what the report is about.
func target(r Report) []section {
	var sections []section
	if r.Redis != nil {
		sections = append(sections, section{"Redis", []string{redisLine(r.Redis)}})
	}
	if r.Environment != "" {
		sections = append(sections, section{"Environment", []string{prose.Clip(r.Environment, longestLine)}})
	} else if r.Gate != nil && r.Gate.Environment != "" {
		sections = append(sections, section{"Environment", []string{prose.Clip(r.Gate.Environment, longestLine) + " (from the gate)"}})
	}
	return sections
}

func redisLine(t *migrate.Target) string {
	line := prose.Clip(t.Addr, longestLine)
	if t.DB != 0 {
		line += fmt.Sprint(", database ", t.DB)
	}
	return line + " (from " + prose.Safe(t.Source) + ")"
}

func summarise(r Report) []section {
	sections := target(r)
	if r.Records != nil {
		sections = append(sections, section{"Records", recordLines(r.Records)})
	}
	if r.Audit != nil {
		sections = append(sections, section{"Routes", auditLines(r.Audit)})
	}
	if h := r.Healing; h != nil {
		line := partsLine(part{h.Healed, "put back"}, part{h.TakenBack, "taken back"}, part{h.Missing, "missing for good"})
		sections = append(sections, section{"Healing", []string{line + "; " + prose.Count(h.Remembered, "record") + " remembered"}})
	}
	if len(r.Scripts) > 0 {
		sections = append(sections, section{"Scripts", []string{scriptLine(r.Scripts, r.Redis)}})
	}
	if r.Publishers != nil {
		sections = append(sections, section{"Publishers", []string{publisherLine(r)}})
	}
	if r.Gate != nil {
		sections = append(sections, section{"Gate", gateLines(r.Gate)})
	}
	if r.Fence != nil {
		sections = append(sections, section{"Fence", fenceLines(r.Fence)})
	} else if r.Gate != nil && r.Gate.Enabled && !r.Gate.Foreign {
		sections = append(sections, section{"Fence", []string{noFence}})
	}
	if !r.ExpectedPass.IsZero() {
		sections = append(sections, section{"Expected", []string{"legacy records within their limit by " + stamp(r.ExpectedPass)}})
	}
	if r.Prune != nil {
		sections = append(sections, pruneSections(r)...)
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
	lines := []string{counts}
	if c.Legacy > 0 {
		lines = append(lines, drainLine(c))
	}
	if c.Orphaned != nil && *c.Orphaned > 0 {
		lines = append(lines, prose.Number(*c.Orphaned)+" orphaned")
	}
	return lines
}

func drainLine(c *scan.Census) string {
	if c.LegacyGoneIn != nil {
		return "the last legacy record expires in " + seconds(*c.LegacyGoneIn)
	}
	line := prose.Count(c.LegacyWithoutExpiry, "legacy record") + " will never expire"
	if c.LastLegacyExpiryIn != nil {
		line += "; the last of the others expires in " + seconds(*c.LastLegacyExpiryIn)
	}
	return line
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

// nodesWith counts the nodes on which the condition holds for every script.
func nodesWith(scripts []pin.Script, holds func(pin.Placement) bool) int {
	nodes := 0
	for i := range scripts[0].Nodes {
		lacking := slices.ContainsFunc(scripts, func(s pin.Script) bool { return !holds(s.Nodes[i]) })
		if !lacking {
			nodes++
		}
	}
	return nodes
}

func isLoaded(p pin.Placement) bool { return p.Loaded }
func isProven(p pin.Placement) bool { return p.Proven }

func scriptLine(scripts []pin.Script, redis *migrate.Target) string {
	nodes := len(scripts[0].Nodes)
	if nodes == 0 {
		return fmt.Sprintf("%d pinned; no node was asked", len(scripts))
	}
	line := fmt.Sprintf("%d loaded on %d of %s", len(scripts), nodesWith(scripts, isLoaded), prose.Count(nodes, "node"))
	if redis.ReplicasHidden {
		line = fmt.Sprintf("%d loaded on %s (the service hides the rest)", len(scripts), prose.Count(nodesWith(scripts, isLoaded), "visible node"))
	}
	proven := nodesWith(scripts, isProven)
	if proven > 0 {
		line += ", proven on " + prose.Count(proven, "shard")
	}
	return line
}

func inState(publishers []verify.Publisher, state verify.State) int {
	return count(publishers, func(p verify.Publisher) bool { return p.State == state })
}

func publisherLine(r Report) string {
	var parts []string
	for _, state := range verify.States() {
		n := inState(r.Publishers, state)
		if n > 0 || state == verify.Current {
			parts = append(parts, prose.Number(n)+" "+string(state))
		}
	}
	line := strings.Join(parts, ", ")
	if r.OtherClients > 0 {
		line += "; besides them, " + prose.Count(r.OtherClients, "other Redis client")
	}
	return line
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05Z") }
