package report

import (
	"cmp"

	"example.com/routegate/internal/prose"
)

const (
	shownRows   = 10
	longestCell = 3 * longestName
)

// table makes its rows on demand, since a scan can have 100,000 owners and show ten.
type table struct {
	head []string
	size int
	// row returns cells that are not yet escaped.
	row func(i int) []string
	// whole is set for a table that is never cut short.
	whole bool
	// verbatim is set if the cells are there to be copied, so that nothing may be added to them.
	verbatim bool
	// uneventful counts the rows at the end that are shown only on request.
	uneventful int
}

func tabulate[T any](items []T, row func(T) []string, head ...string) table {
	return table{head: head, size: len(items), row: func(i int) []string { return row(items[i]) }}
}

// uncut returns the table with every row shown, whatever the style.
func (t table) uncut() table {
	t.whole = true
	return t
}

// cells returns the escaped rows to show, and a line about those left out, if any.
func (t table) cells(style Style) (rows [][]string, more string) {
	shown, longest := min(t.size-t.uneventful, shownRows), longestCell
	if t.whole || style.All {
		shown, longest = t.size, longestText
	}
	for i := range shown {
		var row []string
		for column, cell := range t.row(i) {
			if t.head[column] != "" {
				cell = cmp.Or(cell, "-")
			}
			row = append(row, prose.Clip(cell, longest))
		}
		rows = append(rows, row)
	}
	if shown < t.size {
		more = "and " + prose.Number(t.size-shown) + " more; --all lists them"
	}
	return rows, more
}
