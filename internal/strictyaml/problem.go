package strictyaml

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// MaxProblems is the most problems that are reported at once.
const MaxProblems = 200

// Problem is one thing wrong with a file. Line and Column count from 1, and are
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

// Problems is everything wrong with the files, in the order in which it was written.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// sorted orders the problems, and cuts a very long list short.
func (ps Problems) sorted(files []*File) Problems {
	rank := func(p Problem) int { return slices.IndexFunc(files, func(f *File) bool { return f.Name == p.File }) }
	slices.SortStableFunc(ps, func(a, b Problem) int { return cmp.Or(rank(a)-rank(b), a.Line-b.Line, a.Column-b.Column) })
	if len(ps) > MaxProblems {
		ps = ps[:MaxProblems+1]
		ps[MaxProblems].Message, ps[MaxProblems].Fix = "more problems start here", "fix the ones above to see them"
	}
	return ps
}
