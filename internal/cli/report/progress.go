package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
	"example.com/routegate/internal/route"
	"example.com/routegate/migrate"
	"example.com/routegate/verify"
)

const (
	deployBarWidth = 40
	// sharesOfAMark and shownOldHosts keep the picture within a small terminal.
	sharesOfAMark = 3
	shownOldHosts = 5
)

// Progress says in one line what a waiting command is waiting for. state leaves out what
// changes all the time, such as counts of records, so that a pipe can get a line when it changes.
func Progress(r migrate.Result, now time.Time) (line, state string) {
	state = headline(r)
	for _, share := range shares(r.Publishers) {
		state += fmt.Sprintf("; %s %s", prose.Number(share.hosts), share.label)
	}
	line = "Waiting: " + state
	if old := oldHosts(r.Publishers); len(old) > 0 {
		var all verify.Publisher
		for _, p := range old {
			all.Records, all.LastExpiry = all.Records+p.Records, route.Later(all.LastExpiry, p.LastExpiry)
		}
		line += "; old hosts have " + routesLeft(all, now)
	}
	return strings.Join(append([]string{line}, outlook(r, now)...), "; "), state
}

// Picture shows a terminal what a waiting command is waiting for. No line is longer than width.
func Picture(r migrate.Result, width int, now time.Time) []string {
	lines := []string{"Waiting: " + headline(r)}
	if parts := shares(r.Publishers); len(parts) > 0 {
		lines = append(lines, bar(parts, min(deployBarWidth, width)))
		for _, share := range parts {
			lines = append(lines, fmt.Sprintf("%s %s %s", share.mark, prose.Number(share.hosts), share.label))
		}
	}
	old := oldHosts(r.Publishers)
	for _, p := range old[:min(len(old), shownOldHosts)] {
		name := prose.Clip(p.Name(), longestName)
		if p.Status != "" && p.Status != "healthy" {
			name += " (" + prose.Clip(p.Status, longestName) + ")"
		}
		lines = append(lines, "  "+name+" has "+routesLeft(p, now))
	}
	if len(old) > shownOldHosts {
		lines = append(lines, "  and "+prose.Number(len(old)-shownOldHosts)+" more old hosts")
	}
	lines = append(lines, outlook(r, now)...)
	for i, line := range lines {
		lines[i] = prose.Clip(line, width)
	}
	return lines
}

func headline(r migrate.Result) string {
	switch current, all := verify.Hosts(r.Publishers); {
	case r.Gate != nil && r.Gate.Awaits:
		return "gate " + acknowledgementLine(r.Gate)
	case all > 0:
		return fmt.Sprintf("%s of %s current", prose.Number(current), prose.Number(all))
	}
	return "not passed yet"
}

// outlook says what else is in the way, and how much time there is.
func outlook(r migrate.Result, now time.Time) []string {
	var parts []string
	switch {
	case r.Verdict == finding.Passed && (r.Gate == nil || !r.Gate.Awaits):
		parts = append(parts, "all checks hold so far")
	case r.Verdict != finding.Passed:
		parts = append(parts, prose.Clip(r.Findings[0].Message, longestLine))
	}
	if !r.ExpectedPass.IsZero() {
		parts = append(parts, "expected to pass by "+stamp(r.ExpectedPass))
	}
	if r.WaitsUntil.After(now) {
		parts = append(parts, prose.Span(r.WaitsUntil.Sub(now))+" of the wait left")
	}
	return parts
}

// hostShare is the hosts that run one build, or those that do not say.
type hostShare struct {
	label, mark string
	hosts       int
}

// The marks that fill the bar, from the best share to the worst.
const (
	markCurrent    = "█"
	markOtherBuild = "░"
	markNoAnswer   = "·"
)

// shares lists the current builds first, then the others, and the hosts that do not answer last.
func shares(publishers []verify.Publisher) []hostShare {
	hosts := map[hostShare]int{}
	for _, share := range shareOfEachHost(publishers) {
		hosts[share]++
	}
	var all []hostShare
	for _, mark := range []string{markCurrent, markOtherBuild, markNoAnswer} {
		var same []hostShare
		for share, n := range hosts {
			if share.mark == mark {
				same = append(same, hostShare{share.label, mark, n})
			}
		}
		slices.SortFunc(same, func(a, b hostShare) int { return cmp.Or(b.hosts-a.hosts, cmp.Compare(a.label, b.label)) })
		for len(same) > sharesOfAMark {
			last := len(same) - 1
			same[last-1].label, same[last-1].hosts = "on other builds", same[last-1].hosts+same[last].hosts
			same = same[:last]
		}
		all = append(all, same...)
	}
	return all
}

// shareOfEachHost goes by the worst build that answers at a host, as verify.Hosts does.
func shareOfEachHost(publishers []verify.Publisher) map[string]hostShare {
	byHost := map[string]hostShare{}
	for _, p := range publishers {
		build := "on " + prose.Clip(cmp.Or(p.Version, p.Commit, "an unnamed build"), 40)
		known := byHost[p.Name()].mark
		switch {
		case p.Reports && p.State != verify.Current:
			byHost[p.Name()] = hostShare{label: build + " (" + string(p.State) + ")", mark: markOtherBuild}
		case p.Reports && known != markOtherBuild:
			byHost[p.Name()] = hostShare{label: build, mark: markCurrent}
		case p.Blocks() && known == "":
			byHost[p.Name()] = hostShare{label: "not answering", mark: markNoAnswer}
		}
	}
	return byHost
}

// bar gives each share one character at least, so that a last old host shows.
func bar(parts []hostShare, width int) string {
	total := 0
	for _, share := range parts {
		total += share.hosts
	}
	var text string
	for _, share := range parts {
		text += strings.Repeat(share.mark, 1+share.hosts*(width-len(parts))/total)
	}
	return text
}

// oldHosts returns the outdated publishers, those with the most routes first.
func oldHosts(publishers []verify.Publisher) []verify.Publisher {
	old := slices.DeleteFunc(slices.Clone(publishers), func(p verify.Publisher) bool { return p.State != verify.Outdated })
	slices.SortStableFunc(old, func(a, b verify.Publisher) int { return b.Records - a.Records })
	return old
}

func routesLeft(p verify.Publisher, now time.Time) string {
	text := prose.Count(p.Records, "route") + " left"
	if p.Records > 0 && p.LastExpiry.After(now) {
		text += ", the last expiring in " + prose.Span(p.LastExpiry.Sub(now))
	}
	return text
}
