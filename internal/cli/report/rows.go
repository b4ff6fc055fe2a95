package report

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
	"example.com/routegate/migrate"
)

// rowCells are a row's values, in the order of rowColumns. An empty one has no value.
type rowCells [9]string

var rowColumns = rowCells{"sandbox_id", "class", "reason", "owner_id", "owner_ip", "owner_state", "execution_id", "lifecycle_id", "expires_at"}

// RowFormat is a way to write the rows of a list.
type RowFormat struct {
	Name string
	// headed formats start with the names of the columns, and aligned ones pad their cells.
	headed, aligned bool
	write           func(*RowWriter, *rowCells)
}

// RowFormats lists the formats, the default first.
func RowFormats() []RowFormat {
	return []RowFormat{
		{Name: "text", headed: true, aligned: true, write: (*RowWriter).text},
		{Name: "csv", headed: true, write: (*RowWriter).csv},
		{Name: "jsonl", write: (*RowWriter).jsonLine},
	}
}

// ParseRowFormat finds a format by its name.
func ParseRowFormat(name string) (RowFormat, error) {
	for _, format := range RowFormats() {
		if strings.EqualFold(format.Name, name) {
			return format, nil
		}
	}
	return RowFormat{}, fmt.Errorf("%.40q is not a format of list: use text, csv or jsonl", name)
}

// RowWriter writes rows as they come, with one write for each batch.
type RowWriter struct {
	out     io.Writer
	format  RowFormat
	started bool
	err     error
	batch   []rowCells
	buffer  []byte
	// widths only grow: later rows are not known when the first are written.
	widths [len(rowColumns)]int
}

// NewRowWriter writes nothing yet.
func NewRowWriter(out io.Writer, format RowFormat) *RowWriter {
	return &RowWriter{out: out, format: format}
}

// Err is the first error from writing.
func (w *RowWriter) Err() error { return w.err }

// Write writes a batch of rows.
func (w *RowWriter) Write(rows []migrate.Row) error {
	if len(rows) > 0 {
		w.write(rows)
	}
	return w.err
}

// Finish gives a list without rows its heading.
func (w *RowWriter) Finish() { w.write(nil) }

func (w *RowWriter) write(rows []migrate.Row) {
	w.batch, w.buffer = w.batch[:0], w.buffer[:0]
	if !w.started && w.format.headed {
		w.batch = append(w.batch, rowColumns)
	}
	w.started = true
	for i := range rows {
		r, expires := &rows[i], ""
		if !r.Expires.IsZero() {
			expires = r.Expires.UTC().Format(time.RFC3339)
		}
		w.batch = append(w.batch, rowCells{
			r.SandboxID, string(r.Class), string(r.Reason), r.Owner.ID, r.Owner.IP, string(r.OwnerState), r.ExecutionID, r.LifecycleID, expires,
		})
	}
	if w.format.aligned {
		w.widen()
	}
	for i := range w.batch {
		w.format.write(w, &w.batch[i])
		w.buffer = append(w.buffer, '\n')
	}
	if w.err == nil && len(w.buffer) > 0 {
		_, w.err = w.out.Write(w.buffer)
	}
}

// padding is as wide as a column gets. A longer cell pushes the rest of its row along.
const padding = "                                        "

func (w *RowWriter) widen() {
	for i := range w.batch {
		for column, cell := range &w.batch[i] {
			w.widths[column] = min(max(w.widths[column], len(cell)), len(padding))
		}
	}
}

var plainBytes = func() (plain [256]bool) {
	for _, c := range "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_.:" {
		plain[c] = true
	}
	return plain
}()

// isPlain is true of nearly every cell: one that no format needs to escape.
func isPlain(cell string) bool {
	for i := range len(cell) {
		if !plainBytes[cell[i]] {
			return false
		}
	}
	return !strings.HasPrefix(cell, "-")
}

func (w *RowWriter) text(cells *rowCells) {
	for column, cell := range cells {
		isLast, width := column == len(cells)-1, len(cell)
		switch {
		case cell == "" && isLast:
			cell = "never"
		case cell == "":
			cell, width = "-", 1
		case !isPlain(cell):
			cell = prose.Safe(cell)
			width = utf8.RuneCountInString(cell)
		}
		w.buffer = append(w.buffer, cell...)
		if !isLast {
			w.buffer = append(append(w.buffer, padding[:max(w.widths[column]-width, 0)]...), "  "...)
		}
	}
}

// formulaStart matches where a spreadsheet could see a formula: at the start of
// a cell, or after a semicolon, at which some locales split a line.
var formulaStart = regexp.MustCompile(`(^|;)([ "]*[-=+@＝＋－＠])`)

func (w *RowWriter) csv(cells *rowCells) {
	for column, cell := range cells {
		if column > 0 {
			w.buffer = append(w.buffer, ',')
		}
		if !isPlain(cell) {
			cell = formulaStart.ReplaceAllString(prose.Safe(cell), "$1'$2")
			cell = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
		}
		w.buffer = append(w.buffer, cell...)
	}
}

func (w *RowWriter) jsonLine(cells *rowCells) {
	opening := `{"`
	for column, cell := range cells {
		w.buffer = append(append(append(w.buffer, opening...), rowColumns[column]...), `":`...)
		opening = `,"`
		switch {
		case cell == "" && column == len(cells)-1:
			w.buffer = append(w.buffer, "null"...)
		case isPlain(cell):
			w.buffer = append(append(append(w.buffer, '"'), cell...), '"')
		default:
			quoted, _ := json.Marshal(cell) // a string always encodes
			w.buffer = append(w.buffer, printableJSON(string(quoted))...)
		}
	}
	w.buffer = append(w.buffer, '}')
}

// ListRemarks is what list says on standard error: nothing, if the list is complete and there is no warning.
func ListRemarks(r migrate.Result, style Style) []byte {
	p := page{Style: style}
	p.findings(group(r.Findings, style))
	if r.Verdict != finding.Passed {
		p.entry("", 0, "The list of Redis "+redisLine(r.Redis)+" may be incomplete. "+runAgain)
	}
	return p.Bytes()
}
