package report

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
)

const (
	shownSubjects = 5
	shownPerCause = 4
	longestLine   = 700
	longestName   = 64
	// longestText bounds foreign text where a report shows it in full.
	longestText = 1 << 20
)

// folded is one or more findings, as escaped text.
type folded struct {
	level         finding.Level
	code          finding.Code
	message, hint string
}

// runs yields the sorted findings that share a level and a code.
func runs(findings []finding.Finding) iter.Seq[[]finding.Finding] {
	return func(yield func([]finding.Finding) bool) {
		for len(findings) > 0 {
			end := slices.IndexFunc(findings, func(f finding.Finding) bool { return f.Level != findings[0].Level || f.Code != findings[0].Code })
			if end < 0 {
				end = len(findings)
			}
			if !yield(findings[:end]) {
				return
			}
			findings = findings[end:]
		}
	}
}

// group folds sorted findings by cause, so that a fleet of any size takes a few lines.
func group(findings []finding.Finding, style Style) []folded {
	var lines []folded
	for cause := range runs(findings) {
		var shown [][]finding.Finding
		if style.All {
			shown = slices.Collect(slices.Chunk(cause, 1))
		} else {
			shown = largestGroups(cause)
		}
		left := len(cause)
		for i, set := range shown {
			line := fold(set)
			if i+1 < len(shown) && shown[i+1][0].Hint == set[0].Hint {
				line.hint = "" // said once, under the last
			}
			lines, left = append(lines, line), left-len(set)
		}
		if left > 0 {
			lines = append(lines, folded{cause[0].Level, cause[0].Code, "and " + prose.Number(left) + " more like that; --all lists them", ""})
		}
	}
	return lines
}

// largestGroups returns the few largest sets of findings that share a Group. A finding without one is a set of its own.
func largestGroups(findings []finding.Finding) [][]finding.Finding {
	var sets [][]finding.Finding
	index := map[string]int{}
	for _, f := range findings {
		at, seen := index[f.Group]
		if seen && f.Group != "" {
			sets[at] = append(sets[at], f)
			continue
		}
		index[f.Group] = len(sets)
		sets = append(sets, []finding.Finding{f})
	}
	slices.SortStableFunc(sets, func(a, b []finding.Finding) int { return len(b) - len(a) })
	return sets[:min(len(sets), shownPerCause)]
}

func fold(set []finding.Finding) folded {
	first := set[0]
	line := folded{first.Level, first.Code, prose.Clip(first.Message, longestLine), prose.Clip(first.Hint, longestLine)}
	if len(set) == 1 {
		return line
	}
	var names []string
	for _, f := range set[:min(len(set), shownSubjects)] {
		name := prose.Clip(f.Subject, longestName)
		if f.Note != "" {
			name += " (" + prose.Clip(f.Note, longestName) + ")"
		}
		names = append(names, name)
	}
	if len(set) > len(names) {
		names = append(names, "and "+prose.Number(len(set)-len(names))+" more")
	}
	line.message = fmt.Sprintf("%s %s: %s", prose.Number(len(set)), prose.Clip(first.Group, longestLine), strings.Join(names, ", "))
	return line
}
