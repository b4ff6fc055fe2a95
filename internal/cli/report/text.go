package report

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"example.com/routegate/internal/prose"
)

const (
	sectionIndent = 12
	findingIndent = 9
	// narrowest is the least room that a wrapped column is given.
	narrowest = 20
)

// page writes text in a style.
type page struct {
	bytes.Buffer
	Style
}

var colours = map[string]string{"PASS": "32", "CLEARED": "32", "FAIL": "31", "UNKNOWN": "35", "WARN": "33"}

// entry writes text beside a label, wrapped under itself.
func (p *page) entry(label string, indent int, text string) {
	pad := strings.Repeat(" ", max(indent-utf8.RuneCountInString(label), 0))
	code, coloured := colours[label]
	if coloured && p.Colour {
		label = "\x1b[1;" + code + "m" + label + "\x1b[0m"
	}
	p.WriteString(label + pad)
	room, used := max(p.Width-indent, narrowest), 0
	for i, word := range strings.Split(text, " ") {
		size := utf8.RuneCountInString(word)
		overflows := p.Width > 0 && used+1+size > room
		if overflows && used > 0 {
			p.WriteString("\n" + strings.Repeat(" ", indent))
			used = 0
		} else if i > 0 {
			p.WriteString(" ")
			used++
		}
		p.WriteString(word)
		used += size
	}
	p.Truncate(len(bytes.TrimRight(p.Bytes(), " ")))
	p.WriteString("\n")
}

// table aligns the columns, and wraps the last.
func (p *page) table(t table) {
	body, more := t.cells(p.Style)
	rows := append([][]string{t.head}, body...)
	last := len(t.head) - 1
	widths := make([]int, last)
	for _, row := range rows {
		for i, cell := range row[:last] {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	p.WriteString("\n")
	for _, row := range rows {
		var label string
		for i, cell := range row[:last] {
			label += fmt.Sprintf("%-*s  ", widths[i], cell)
		}
		p.entry(label, utf8.RuneCountInString(label), row[last])
	}
	if more != "" {
		p.entry("", 0, more)
	}
}

func (p *page) findings(groups []folded) {
	for _, g := range groups {
		p.entry(strings.ToUpper(string(g.level)), findingIndent, g.message)
		if g.hint != "" {
			p.entry("", findingIndent, g.hint)
		}
	}
}

func (p *page) verdict(r Report, text string) {
	word := strings.ToUpper(string(r.Verdict))
	p.entry(word, len(word)+2, text)
}

func renderText(r Report, style Style) []byte {
	p := page{Style: style}
	p.verdict(r, title(r))
	for i, s := range summarise(r) {
		if i == 0 {
			p.WriteString("\n")
		}
		for _, line := range s.lines {
			p.entry(s.label, sectionIndent, line)
			s.label = ""
		}
	}
	for _, t := range details(r, style) {
		p.table(t)
	}
	if len(r.Findings) > 0 {
		p.WriteString("\n")
		p.findings(group(r.Findings, style))
	}
	p.WriteString("\n")
	p.entry("", 0, nextStep(r))
	return p.Bytes()
}

func renderChanges(r Report, style Style) []byte {
	p := page{Style: style}
	p.WriteString("\n")
	heading := "at " + stamp(r.Changes.At)
	for _, s := range target(r) {
		heading += ", " + s.label + " " + s.lines[0]
	}
	p.verdict(r, heading)
	for _, event := range r.Changes.Events {
		p.entry("CHANGED", findingIndent, prose.Clip(event, longestLine))
	}
	p.findings(group(r.Changes.Appeared, style))
	for _, g := range group(r.Changes.Cleared, style) {
		p.entry("CLEARED", findingIndent, g.message)
	}
	return p.Bytes()
}
