package report

import (
	"cmp"
	"slices"
	"strings"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
	"example.com/routegate/verify"
)

// Verify lists the publishers.
var Verify = View{
	tables: func(r Report) []table {
		t := publisherTable(r.Publishers)
		// A report that does not pass lists only those that block.
		if r.Verdict != finding.Passed {
			t.uneventful = count(r.Publishers, func(p verify.Publisher) bool { return !p.Blocks() })
		}
		return []table{t}
	},
	passed: func(r Report) string {
		if len(r.Only) > 0 {
			return "This wave is current; the rest of the fleet was not checked."
		}
		return "The publishers pass. Run `routegate preflight` to check the records and scripts too."
	},
}

// publisherTable lists those that block first.
func publisherTable(publishers []verify.Publisher) table {
	order := []verify.State{verify.Outdated, verify.Unknown, verify.Waived, verify.Silent, verify.Replaced, verify.Current}
	publishers = slices.Clone(publishers)
	slices.SortStableFunc(publishers, func(a, b verify.Publisher) int { return slices.Index(order, a.State) - slices.Index(order, b.State) })
	return tabulate(publishers, func(p verify.Publisher) []string {
		return []string{
			prose.Clip(p.Name(), longestName), string(p.State), prose.Clip(cmp.Or(p.Version, p.Commit), 40),
			prose.Number(p.Records), strings.Join(p.Sources, ", "),
		}
	}, "Publisher", "State", "Runs", "Records", "Named by")
}
