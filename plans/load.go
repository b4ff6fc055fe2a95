package plans

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"

	"example.com/routegate/catalog"
	"example.com/routegate/lua"
)

// Load is LoadFrom with the process's standard input.
func Load(path string) (*Plan, error) {
	plan, _, err := LoadFrom(path, os.Stdin)
	return plan, err
}

// LoadFrom reads a plan and the scripts that it pins.
func LoadFrom(path string, stdin io.Reader) (plan *Plan, inputs []string, err error) {
	var data []byte
	dir := "."
	if path == "-" || path == "/dev/stdin" {
		data, err = io.ReadAll(io.LimitReader(stdin, maxFileBytes))
	} else {
		data, err = readFile(path)
		inputs = []string{path}
		if !strings.HasPrefix(path, "/dev/fd/") {
			dir = filepath.Dir(path)
		}
	}
	if errors.Is(err, errTooLarge) {
		return nil, inputs, Problems{{File: path, Message: "the plan is " + err.Error(), Fix: "move long address lists to an inventory file"}}
	}
	if err != nil {
		return nil, inputs, fmt.Errorf("cannot read the plan %s: %w", path, err)
	}
	dir, err = filepath.Abs(dir)
	if err != nil {
		return nil, inputs, fmt.Errorf("cannot find the folder of the plan %s: %w", path, err)
	}
	inputs = append(inputs, mentionedFiles(data, dir)...)
	plan, problems := parse(data, dir)
	if problems != nil {
		return nil, inputs, problems.inFile(path)
	}
	plan.Inputs = inputs
	return plan, inputs, nil
}

var (
	comment = regexp.MustCompile(`(?m)(^|\s)#.*`)
	word    = regexp.MustCompile(`"[^"\n]*"|'[^'\n]*'|[^\s,\[\]{}]+`)
)

// mentionedFiles returns the files that a word of the text names.
func mentionedFiles(text []byte, dir string) []string {
	var files []string
	for _, match := range word.FindAll(comment.ReplaceAll(text, nil), -1) {
		path, _ := resolvePath(dir, strings.Trim(string(match), `"'`))
		info, err := os.Stat(path)
		if err == nil && info.Mode().IsRegular() {
			files = append(files, path)
		}
	}
	return files
}

func parse(data []byte, dir string) (*Plan, Problems) {
	root, problem := parseYAML(data)
	if problem != nil {
		return nil, Problems{*problem}
	}
	doc := document{Records: Records{Prefix: catalog.DefaultPrefix}}
	d := &decoder{dir: dir, scalars: scalars(dir), places: map[any]*place{}}
	d.decode(reflect.ValueOf(&doc).Elem(), root, field{required: true}, placeOf(root, ""))
	if d.problems != nil {
		return nil, d.problems
	}

	digest := sha256.Sum256(data)
	plan := &Plan{Name: doc.Name, Environment: doc.Environment, Fence: doc.Fence, Redis: doc.Redis, Records: doc.Records, Publishers: doc.Publishers, Digest: hex.EncodeToString(digest[:])}
	for _, p := range doc.Scripts {
		plan.Scripts = append(plan.Scripts, lua.Script{Contract: p.Contract, Source: p.source})
	}
	return plan, nil
}
