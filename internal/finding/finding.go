// Package finding is how every stage says what is wrong, and how those
// statements become a verdict.
package finding

import (
	"cmp"
	"slices"

	"example.com/routegate/internal/prose"
)

// Level is how much a finding weighs.
type Level string

const (
	Fail    Level = "fail"    // checked, and it does not hold
	Unknown Level = "unknown" // could not be checked
	Warn    Level = "warn"    // worth knowing; does not change the verdict
)

// Code identifies a cause. Codes are public interface.
type Code string

// Finding is one problem with one subject. Its text may hold foreign bytes;
// reports escape it, so stages must not.
type Finding struct {
	Level   Level  `json:"level"`
	Code    Code   `json:"code"`
	Subject string `json:"subject"`
	// Message stands alone and names the subject: "node-14:5008 runs 0.16.1, below 0.17.0".
	Message string `json:"message"`
	// Hint is the next step, as a sentence.
	Hint string `json:"hint"`
	// Group, if set, lets a report fold findings that share it into one line.
	// It follows their count: "publishers run 0.16.1, below 0.17.0".
	Group string `json:"-"`
	// Note is shown after the subject in such a line: "draining".
	Note string `json:"-"`
	// InDeploy lets watch keep a deploy to a few lines.
	InDeploy InDeploy `json:"-"`
}

// InDeploy is what a finding means while a deploy is under way. The zero value is news like any other.
type InDeploy int

const (
	// ComesAndGoes is news only if it lasts, as when a host restarts.
	ComesAndGoes InDeploy = iota + 1
	// ClearsAsProgress is news when it appears, and progress when it clears.
	ClearsAsProgress
)

// Verdict is the answer of a command or of one of its checks.
type Verdict string

const (
	Passed    Verdict = "pass"
	Failed    Verdict = "fail"
	Undecided Verdict = "unknown"
)

// Judge gives the verdict of a set of findings: fail wins over unknown.
func Judge(findings []Finding) Verdict {
	verdict := Passed
	for _, f := range findings {
		if f.Level == Fail {
			return Failed
		}
		if f.Level != Warn {
			verdict = Undecided
		}
	}
	return verdict
}

// Sort puts findings in their stable order: gravest first, then by cause and subject.
func Sort(findings []Finding) {
	rank := map[Level]int{Fail: 0, Unknown: 1, Warn: 2}
	slices.SortFunc(findings, func(a, b Finding) int {
		return cmp.Or(
			cmp.Compare(rank[a.Level], rank[b.Level]),
			cmp.Compare(a.Code, b.Code),
			prose.Compare(a.Subject, b.Subject),
			cmp.Compare(a.Message, b.Message),
		)
	})
}
