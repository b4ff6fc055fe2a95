package report

import (
	"slices"

	"example.com/routegate/internal/finding"
)

// View is the part of a report that belongs to one command. Everything else
// follows from the sections that the result has. Any field may be nil.
type View struct {
	// tables give the details of what the command is about.
	tables func(Report) []table
	// passed is the last line after a pass.
	passed func(Report) string
	// blocked is the last line after a fail or an unknown.
	blocked func(Report) string
}

const runAgain = "Resolve the findings above, and run this again."

// details returns the view's tables that have rows.
func details(r Report, style Style) []table {
	if r.View.tables == nil {
		return nil
	}
	return slices.DeleteFunc(r.View.tables(r), func(t table) bool { return t.size == 0 || (t.size == t.uneventful && !style.All) })
}

// nextStep is a report's last line: where things stand, and what to do now.
func nextStep(r Report) string {
	passed := r.Verdict == finding.Passed
	switch {
	case passed && r.View.passed != nil:
		return r.View.passed(r)
	case passed:
		return "Every check passed."
	case r.View.blocked != nil:
		return r.View.blocked(r)
	default:
		return notPassed(r) + " " + runAgain
	}
}

// notPassed says a verdict of fail or unknown in words.
func notPassed(r Report) string {
	if r.Verdict == finding.Undecided {
		return "Not everything could be checked."
	}
	return "Not ready."
}
