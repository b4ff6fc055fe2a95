package plans

import (
	"crypto/sha256"
	"fmt"
	"io"
	"path/filepath"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/strictyaml"
	"example.com/routegate/lua"
)

type (
	// Problem is one thing wrong with a plan, and its fix. It never holds a secret.
	Problem = strictyaml.Problem
	// Problems is everything wrong with a plan, file by file and in the order of each.
	Problems = strictyaml.Problems
)

// LoadFrom reads a plan, its bases and the scripts that it pins. The paths "-" and
// /dev/stdin read stdin. It contacts nothing, runs nothing, and reads no secret,
// certificate or inventory file. If the plan can be read but is wrong, the error
// is Problems.
//
// The inputs are those of Plan.Inputs. They are returned with an error too, as far as
// they are known, so that a caller can wait for the edit that mends the plan.
func LoadFrom(path string, stdin io.Reader) (plan *Plan, inputs []string, err error) {
	top, err := readTop(path, stdin)
	if err != nil {
		return nil, distinct([]string{top.path}), err
	}
	return load(top)
}

func load(top planFile) (*Plan, []string, error) {
	chain, parsed, problems := followBases(top)
	doc := document{Records: Records{Prefix: catalog.DefaultPrefix}}
	var named []string
	if problems == nil {
		named, problems = format.Decode(&doc, parsed...)
	}
	var inputs []string
	for _, file := range chain {
		inputs = append(inputs, file.path)
	}
	inputs = append(inputs, named...)
	for _, source := range doc.Publishers.Inventory {
		if source.Command != nil && filepath.IsAbs(source.Command.Argv[0]) {
			inputs = append(inputs, source.Command.Argv[0])
		}
	}
	if problems != nil {
		return nil, distinct(inputs), problems
	}

	plan := &Plan{
		Name: doc.Name, Environment: doc.Environment, Fence: doc.Fence, Redis: doc.Redis, Records: doc.Records,
		Publishers: doc.Publishers, Inputs: distinct(inputs), Digest: digest(chain),
	}
	for _, p := range doc.Scripts {
		plan.Scripts = append(plan.Scripts, lua.Script{Contract: p.Contract, Source: p.source})
	}
	return plan, plan.Inputs, nil
}

func digest(chain []planFile) string {
	if len(chain) == 1 {
		return fmt.Sprintf("%x", sha256.Sum256(chain[0].data))
	}
	var lines []byte
	for _, file := range chain {
		lines = fmt.Appendf(lines, "%x\n", sha256.Sum256(file.data))
	}
	return fmt.Sprintf("%x", sha256.Sum256(lines))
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
