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
	switch {
	case r.Gate != nil && r.Verdict == finding.Passed && r.Gate.Changed:
		return "gate " + acknowledgementLine(r.Gate)
	case len(r.Publishers) > 0:
		line := fmt.Sprintf("%s of %s current", prose.Number(inState(r.Publishers, verify.Current)), prose.Number(len(r.Publishers)-inState(r.Publishers, verify.Replaced)))
		if r.Verdict == finding.Passed {
			return line + "; all checks hold so far"
		}
		return line + "; " + prose.Clip(r.Findings[0].Message, longestLine)
	case len(r.Findings) > 0:
		return prose.Clip(r.Findings[0].Message, longestLine)
	}
	return string(r.Verdict)
}
