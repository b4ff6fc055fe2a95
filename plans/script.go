package plans

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"example.com/routegate/lua"
)

func (doc *document) check(d *decoder) {
	lines := map[string]int{}
	allKnown, checksLifecycle := d.usable(&doc.Scripts), false
	for i := range doc.Scripts {
		p := &doc.Scripts[i]
		if !d.usable(&p.Contract) {
			allKnown = false
			continue
		}
		checksLifecycle = checksLifecycle || p.Contract != lua.LegacyDelete
		if !p.read(d) {
			continue
		}
		at := d.places[p]
		first, repeated := lines[p.source]
		if repeated {
			d.reject(at, fmt.Sprintf(" repeats the script of line %d", first), "list each script once")
			continue
		}
		lines[p.source] = at.line
		p.compare(d)
	}
	if allKnown && !checksLifecycle {
		d.reject(d.places[&doc.Scripts], " has no script that checks the lifecycle ID", "add an owner-delete or a lifecycle-delete")
	}
}

// read fetches the script's bytes, and says whether it could.
func (p *pin) read(d *decoder) bool {
	if d.given(&p.Builtin) && !d.usable(&p.Builtin) ||
		!d.exactlyOne(d.places[p], "builtin: true, file or go_source", p.Builtin, d.given(&p.File), d.given(&p.GoSource)) {
		return false
	}
	var at *place
	var err error
	switch {
	case p.Builtin:
		script, ok := lua.Builtin(p.Contract)
		if at, p.source = d.places[&p.Builtin], script.Source; !ok {
			err = fmt.Errorf("routegate has no built-in %s script; name your fleet's with file or go_source", p.Contract)
		}
	case d.usable(&p.File):
		at = d.places[&p.File]
		p.source, err = readSource(p.File)
	case p.GoSource != nil && d.usable(&p.GoSource.File) && d.usable(&p.GoSource.Name):
		at = d.places[&p.GoSource]
		p.source, err = p.GoSource.read()
	default:
		return false
	}
	if err == nil && strings.TrimSpace(p.source) == "" {
		err = errors.New("the script is empty; name the one that the publishers run")
	}
	if err != nil {
		d.rejectFor(at, err, "")
	}
	return err == nil
}

// readSource reads only regular files, since a pipe or a device could block for good.
func readSource(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file; name the file that holds the script", path)
	}
	data, err := readFile(path)
	if err != nil {
		return "", fmt.Errorf("cannot read %s: %w; name the file that holds the script, relative to the plan's folder", path, err)
	}
	return string(data), nil
}

// compare holds the script to its pin, and offers the right SHA whenever the pin is not it.
func (p *pin) compare(d *decoder) {
	at, actual := d.places[&p.SHA1], sha1Of(p.source)
	fix := "if this is the script that you mean to pin, write sha1: " + actual
	switch {
	case at.problem != 0:
		d.problems[at.problem-1].Fix = fix
	case p.SHA1 != actual:
		complaint := " does not match the script"
		if cause := explainMismatch(p.source, p.SHA1); cause != "" {
			complaint += ", which " + cause
			fix = "restore the exact bytes, or, " + fix
		}
		d.reject(at, complaint, fix)
	}
}

func sha1Of(source string) string { return lua.Script{Source: source}.SHA1() }

// repair undoes one thing that editors and version control do to a file.
type repair struct {
	cause string
	undo  func(string) string
}

// explainMismatch says how source differs from the script with the pinned SHA,
// if only line endings, a BOM and newlines at its edges do.
func explainMismatch(source, pinned string) string {
	const bom = "\ufeff"
	toLF := func(s string) string { return strings.ReplaceAll(s, "\r\n", "\n") }
	cause, _ := findRepairs(source, pinned, [][]repair{{
		{"has gained a byte order mark (BOM)", func(s string) string { return strings.TrimPrefix(s, bom) }},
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
		if more, ok := findRepairs(r.undo(source), pinned, groups[1:]); ok && (!found || len(more)+1 < len(causes)) {
			causes, found = append([]string{r.cause}, more...), true
		}
	}
	return causes, found
}
