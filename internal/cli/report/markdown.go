package report

import (
	"bytes"
	"fmt"
	"strings"

	"example.com/routegate/internal/prose"
)

// markup keeps text from becoming emphasis, HTML, a link, a mention or a table cell.
var markup = strings.NewReplacer(
	`\`, `\\`, "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "<", "&lt;", ">", "&gt;", "&", "&amp;", "|", `\|`,
	"~", `\~`, "#", `\#`, "$", `\$`, "@", "@&#8203;", "://", `\://`, "www.", `www\.`, "`", "\\`",
)

// withCode is markup for routegate's own sentences, which quote commands in backticks.
func withCode(sentence string) string {
	return strings.ReplaceAll(markup.Replace(sentence), "\\`", "`")
}

// document writes Markdown in a style.
type document struct {
	bytes.Buffer
	Style
}

func (d *document) row(cells []string) {
	for _, cell := range cells {
		d.WriteString("| " + markup.Replace(cell) + " ")
	}
	d.WriteString("|\n")
}

func (d *document) table(t table) {
	rows, more := t.cells(d.Style)
	if t.verbatim {
		// Nothing in an indented block is markup, and only a line break could end it.
		fmt.Fprintf(d, "\n%s:\n\n", strings.Join(t.head, " / "))
		for _, cells := range rows {
			fmt.Fprintf(d, "    %s\n", strings.Join(cells, "  "))
		}
		return
	}
	d.WriteString("\n")
	d.row(t.head)
	d.WriteString(strings.Repeat("|---", len(t.head)) + "|\n")
	for _, cells := range rows {
		d.row(cells)
	}
	if more != "" {
		fmt.Fprintf(d, "\n%s\n", more)
	}
}

// exhibit writes every row of a table, folded away if there are many.
func (d *document) exhibit(e exhibit) {
	if e.size <= shownRows {
		d.table(e.uncut())
		return
	}
	fmt.Fprintf(d, "\n<details><summary>%s</summary>\n", prose.Count(e.size, e.noun))
	d.table(e.uncut())
	d.WriteString("\n</details>\n")
}

func renderMarkdown(r Report, style Style) []byte {
	d := &document{Style: style}
	fmt.Fprintf(d, "## %s: routegate %s\n", strings.ToUpper(string(r.Verdict)), markup.Replace(prose.Safe(title(r))))
	sections := append(summarise(r), ticketSections(r)...)
	if len(sections) > 0 {
		d.table(tabulate(sections, func(s section) []string {
			return []string{s.label, strings.Join(s.lines, "; ")}
		}, "Section", "State").uncut())
	}
	for _, t := range details(r, style) {
		d.table(t)
	}
	for _, e := range exhibits(r) {
		d.exhibit(e)
	}
	for _, g := range group(r.Findings, style) {
		fmt.Fprintf(d, "\n- **%s** (`%s`) %s\n", strings.ToUpper(string(g.level)), g.code, markup.Replace(g.message))
		if g.hint != "" {
			fmt.Fprintf(d, "\n  %s\n", withCode(g.hint))
		}
	}
	fmt.Fprintf(d, "\n%s\n", withCode(nextStep(r)))
	return d.Bytes()
}
