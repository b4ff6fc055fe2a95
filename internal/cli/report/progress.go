package report

import (
	"fmt"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
	"example.com/routegate/migrate"
	"example.com/routegate/verify"
)

// Progress says in one line what a waiting command is waiting for.
func Progress(r migrate.Result) string {
	if r.ExpectedPass.IsZero() {
		return awaited(r)
	}
	return "expected to pass by " + stamp(r.ExpectedPass) + "; " + awaited(r)
}

func awaited(r migrate.Result) string {
	gateChanged := r.Gate != nil && r.Gate.Changed
	switch {
	case gateChanged && r.Verdict == finding.Passed:
		return "gate " + acknowledgementLine(r.Gate)
	case len(r.Publishers) > 0:
		current, all := verify.Hosts(r.Publishers)
		line := fmt.Sprintf("%s of %s current", prose.Number(current), prose.Number(all))
		if r.Verdict == finding.Passed {
			return line + "; all checks hold so far"
		}
		return line + "; " + prose.Clip(r.Findings[0].Message, longestLine)
	case len(r.Findings) > 0:
		return prose.Clip(r.Findings[0].Message, longestLine)
	}
	return string(r.Verdict)
}
