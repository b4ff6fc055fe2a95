// Package report prints a result in each output format. Results hold foreign
// text as it came; every format escapes it in its own way.
package report

import (
	"fmt"
	"slices"
	"strings"

	"example.com/routegate/internal/finding"
	"example.com/routegate/migrate"
)

// Format is a way to print a result.
type Format string

// The formats.
const (
	Text       Format = "text"
	JSON       Format = "json"
	JUnit      Format = "junit"
	Markdown   Format = "markdown"
	Prometheus Format = "prometheus"
)

// Formats lists every format.
func Formats() []Format { return []Format{Text, JSON, JUnit, Markdown, Prometheus} }

// ParseFormat reads a format's name in any letter case.
func ParseFormat(name string) (Format, error) {
	format := Format(strings.ToLower(name))
	if !slices.Contains(Formats(), format) {
		return "", fmt.Errorf("%.40q is not a format: use text, json, junit, markdown or prometheus", name)
	}
	return format, nil
}

// Report is a result, with the view of the command that gave it.
type Report struct {
	migrate.Result
	// Plans are the files that validate checked.
	Plans []Plan `json:"plans,omitempty"`
	View  View   `json:"-"`
}

// Plan is one file that validate checked.
type Plan struct {
	File        string          `json:"file"`
	Name        string          `json:"name,omitempty"`
	Environment string          `json:"environment,omitempty"`
	Verdict     finding.Verdict `json:"verdict"`
}

// Style adjusts a report to its reader. The zero value suits a pipe or a file.
type Style struct {
	// Width wraps the lines of the text format; 0 does not.
	Width  int
	Colour bool
	// All shows every row of a table, and every finding on a line of its own.
	All bool
}

// Render prints the whole report. format must be one of Formats.
func (r Report) Render(format Format, style Style) []byte {
	switch format {
	case Text:
		return renderText(r, style)
	case JSON:
		return renderJSON(r, "  ")
	case JUnit:
		return renderJUnit(r, style)
	case Markdown:
		return renderMarkdown(r, style)
	case Prometheus:
		return renderPrometheus(r)
	}
	panic(fmt.Sprintf("report: %q is not a format", format))
}

// RenderChange prints a round of watch that has changes: in text only those, and in JSON one line.
func (r Report) RenderChange(format Format, style Style) []byte {
	switch {
	case format == JSON:
		return renderJSON(r, "")
	case format == Text && !r.Changes.First:
		return renderChanges(r, style)
	default:
		return r.Render(format, style)
	}
}
