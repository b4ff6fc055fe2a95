package plans

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"example.com/routegate/internal/smallfile"
	"example.com/routegate/internal/strictyaml"
)

// commandFiles returns each inventory command's program, and the files that its
// arguments name, as in [sh, list.sh] and [sh, -c, "cat hosts.txt"].
func commandFiles(inventory []Source) []string {
	var files []string
	for _, source := range inventory {
		if source.Command == nil {
			continue
		}
		program := source.Command.Argv[0]
		if !filepath.IsAbs(program) {
			program, _ = exec.LookPath(program)
		}
		arguments := source.Command.Argv[1:]
		files = append(files, program)
		files = append(files, existingFiles(source.Command.Dir, arguments)...)
		files = append(files, existingFiles(source.Command.Dir, word.FindAllString(strings.Join(arguments, " "), -1))...)
	}
	return files
}

var (
	comment     = regexp.MustCompile(`(?m)(^|\s)#.*`)
	word        = regexp.MustCompile(`[^\s,=\[\]{}"']+`)
	value       = regexp.MustCompile(`[^\n,:\[\]{}"']+`)
	extendsLine = regexp.MustCompile(`(?m)^\s*extends:[ "']*([^"'\r\n]+)`)
)

// mentionedFiles returns the files that a broken plan and its bases may name. It
// goes by their text, since a path may stand under a wrong key or after a syntax error.
func mentionedFiles(file planFile, depth int) []string {
	data, _ := smallfile.Text(file.data)
	text := comment.ReplaceAllString(string(data), "")
	files := existingFiles(file.dir, slices.Concat(word.FindAllString(text, -1), value.FindAllString(text, -1)))

	extends := extendsLine.FindStringSubmatch(text)
	if extends == nil || depth == 0 {
		return files
	}
	for _, path := range existingFiles(file.dir, extends[1:]) {
		data, _ := smallfile.Read(path)
		files = append(files, mentionedFiles(planFile{dir: filepath.Dir(path), data: data}, depth-1)...)
	}
	return files
}

// existingFiles returns the paths of those names that are regular files.
func existingFiles(dir string, names []string) []string {
	var files []string
	for _, name := range distinct(names) {
		path, err := strictyaml.ResolvePath(dir, name)
		if err == nil && isRegular(path) {
			files = append(files, path)
		}
	}
	return files
}

// distinct keeps the first of each text that is not empty.
func distinct(texts []string) []string {
	var kept []string
	seen := map[string]bool{"": true}
	for _, text := range texts {
		if !seen[text] {
			seen[text] = true
			kept = append(kept, text)
		}
	}
	return kept
}
