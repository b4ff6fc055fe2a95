package plans

import (
	"strings"

	"example.com/routegate/internal/smallfile"
)

// repair undoes one thing that editors and version control do to a file.
type repair struct {
	cause string
	undo  func(string) string
}

// explainMismatch says how source differs from the script with the pinned SHA,
// if only its encoding, line endings, a BOM and newlines at its edges do.
func explainMismatch(source, pinned string) string {
	const bom = "\ufeff"
	toLF := func(s string) string { return strings.ReplaceAll(s, "\r\n", "\n") }
	toUTF8 := func(s string) string {
		text, _ := smallfile.Text([]byte(s)) // what is not text matches no pin
		return string(text)
	}
	cause, _ := findRepairs(source, pinned, [][]repair{{
		{"has gained a byte order mark (BOM)", func(s string) string { return strings.TrimPrefix(s, bom) }},
		{"has been saved as UTF-16", toUTF8},
	}, {
		{"has CRLF line endings in place of LF", toLF},
	}, {
		{"has lost its first newline", func(s string) string { return "\n" + s }},
		{"has gained a newline at its start", func(s string) string { return strings.TrimPrefix(s, "\n") }},
	}, {
		{"has lost its last newline", func(s string) string { return s + "\n" }},
		{"has gained a newline at its end", func(s string) string { return strings.TrimSuffix(s, "\n") }},
		{"has gained newlines at its end", func(s string) string { return strings.TrimRight(s, "\n") }},
		{"has gained newlines at its end", func(s string) string { return strings.TrimRight(s, "\n") + "\n" }},
	}, {
		{"has LF line endings in place of CRLF", func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") }},
	}, {
		{"has lost its byte order mark (BOM)", func(s string) string { return bom + s }},
	}})
	return strings.Join(cause, " and ")
}

// findRepairs tries at most one repair from each group, in order, and returns
// the shortest list of causes that leads to the pinned SHA.
func findRepairs(source, pinned string, groups [][]repair) (causes []string, found bool) {
	if len(groups) == 0 {
		return nil, sha1Of(source) == pinned
	}
	causes, found = findRepairs(source, pinned, groups[1:])
	for _, r := range groups[0] {
		more, repaired := findRepairs(r.undo(source), pinned, groups[1:])
		shortest := !found || len(more)+1 < len(causes)
		if repaired && shortest {
			causes, found = append([]string{r.cause}, more...), true
		}
	}
	return causes, found
}
