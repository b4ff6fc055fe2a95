package plans

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"example.com/routegate/internal/mistake"
	"example.com/routegate/internal/strictyaml"
)

// maxChain is the most files in a plan, its bases included.
const maxChain = 8

// header is what is read from each file before the files are merged.
type header struct {
	Version string `key:"version" as:"format" doc:"the plan format, which is 1"`
	Extends string `key:"extends" as:"path" doc:"the file of the base plan"`

	extendsAt *strictyaml.Place
}

func (h *header) locate(d *strictyaml.Decoder) { h.extendsAt = d.At(&h.Extends) }

// followBases returns a plan's file, then its base, and so on, as read and as parsed.
func followBases(top planFile) (chain []planFile, parsed []*strictyaml.File, problems Problems) {
	for file := top; ; {
		chain = append(chain, file)
		tree, problems := format.Parse(file.name, file.dir, file.data)
		if problems != nil {
			return chain, nil, problems
		}
		parsed = append(parsed, tree)

		var h header
		_, problems = format.Decode(&h, tree.Only("version", "extends"))
		if problems != nil || h.Extends == "" {
			return chain, parsed, problems
		}
		base, err := readBase(h.Extends, chain)
		if err != nil {
			return chain, nil, Problems{h.extendsAt.Problem(err, "")}
		}
		file = base
	}
}

// readBase reads the base of the last file in the chain.
func readBase(path string, chain []planFile) (planFile, error) {
	earlier := slices.IndexFunc(chain, func(file planFile) bool { return sameFile(file.path, path) })
	if earlier >= 0 {
		return planFile{}, mistake.New("this leads back to "+chain[earlier].name+", so the plans form a cycle", "remove extends from the one that is the base")
	}
	if len(chain) == maxChain {
		return planFile{}, mistake.New(fmt.Sprintf("the chain of plans is longer than the limit of %d files", maxChain), "merge some of the bases")
	}
	data, err := readNamed(path, "the base plan")
	return planFile{name: shortName(path), path: path, dir: filepath.Dir(path), data: data}, err
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// shortName gives a file below the working folder its relative path.
func shortName(path string) string {
	workingDir, err := os.Getwd()
	if err != nil {
		return path
	}
	relative, err := filepath.Rel(workingDir, path)
	if err != nil || !filepath.IsLocal(relative) {
		return path
	}
	return relative
}
