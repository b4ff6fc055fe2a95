package plans

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const maxProblems = 200

// Problem is one thing wrong with a plan. Line and Column count from 1, and are
// 0 for a problem with the file as a whole. It never holds a secret.
type Problem struct {
	File         string
	Line, Column int
	Message, Fix string
}

// String gives "file:line:col: message", and the fix on an indented line.
func (p Problem) String() string {
	where := p.File
	if p.Line > 0 {
		where = fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
	}
	return fmt.Sprintf("%s: %s\n    %s", where, p.Message, p.Fix)
}

// Problems is everything wrong with a plan, in the order of the file.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// inFile sorts the problems, cuts a very long list short and names the file.
func (ps Problems) inFile(file string) Problems {
	slices.SortStableFunc(ps, func(a, b Problem) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) })
	if len(ps) > maxProblems {
		ps = ps[:maxProblems+1]
		ps[maxProblems].Message, ps[maxProblems].Fix = "more problems start here", "fix the ones above to see them"
	}
	for i := range ps {
		ps[i].File = file
	}
	return ps
}
