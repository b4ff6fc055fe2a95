// Package report prints a result in each output format. Results hold foreign
// text as it came; every format escapes it in its own way.
package report

import (
	"fmt"
	"slices"
	"strings"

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

// Style is what a terminal adds to the text format. The zero value suits a pipe or a file.
type Style struct {
	// Width wraps lines; 0 does not.
	Width  int
	Colour bool
}

// Render prints a whole result.
func Render(r migrate.Result, format Format, style Style) []byte {
	switch format {
	case JSON:
		return renderJSON(r, "  ")
	case JUnit:
		return renderJUnit(r)
	case Markdown:
		return renderMarkdown(r)
	case Prometheus:
		return renderPrometheus(r)
	default:
		return renderText(r, style)
	}
}

// RenderChange prints a round of watch that has changes: in text only those, and in JSON one line.
func RenderChange(r migrate.Result, format Format, style Style) []byte {
	switch {
	case format == JSON:
		return renderJSON(r, "")
	case format == Text && !r.Changes.First:
		return renderChanges(r, style)
	default:
		return Render(r, format, style)
	}
}
