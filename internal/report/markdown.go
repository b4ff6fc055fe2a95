package report

import (
	"bytes"
	"fmt"
	"strings"

	"example.com/routegate/internal/prose"
	"example.com/routegate/migrate"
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

func renderMarkdown(r migrate.Result) []byte {
	var out bytes.Buffer
	row := func(cells []string) {
		for _, cell := range cells {
			out.WriteString("| " + markup.Replace(cell) + " ")
		}
		out.WriteString("|\n")
	}
	write := func(t table) {
		out.WriteString("\n")
		row(t.head)
		out.WriteString(strings.Repeat("|---", len(t.head)) + "|\n")
		for _, cells := range t.rows {
			row(cells)
		}
		if t.more != "" {
			fmt.Fprintf(&out, "\n%s\n", t.more)
		}
	}

	fmt.Fprintf(&out, "## %s: routegate %s\n", strings.ToUpper(string(r.Verdict)), markup.Replace(prose.Safe(title(r))))
	overview := table{head: []string{"Section", "State"}}
	for _, s := range summarise(r) {
		overview.rows = append(overview.rows, []string{s.label, strings.Join(s.lines, "; ")})
	}
	if len(overview.rows) > 0 {
		write(overview)
	}
	for _, t := range details(r) {
		write(t)
	}
	for _, g := range group(r.Findings) {
		fmt.Fprintf(&out, "\n- **%s** (`%s`) %s\n", strings.ToUpper(string(g.level)), g.code, markup.Replace(g.message))
		if g.hint != "" {
			fmt.Fprintf(&out, "\n  %s\n", withCode(g.hint))
		}
	}
	fmt.Fprintf(&out, "\n%s\n", withCode(nextStep(r)))
	return out.Bytes()
}
