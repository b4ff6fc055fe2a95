package plans

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"

	"example.com/routegate/catalog"
	"example.com/routegate/lua"
)

// Load reads a plan and the scripts that it pins. It contacts nothing, runs
// nothing, and reads no secret, certificate or inventory file. If the plan can
// be read but is wrong, the error is Problems.
func Load(path string) (*Plan, error) {
	data, err := readFile(path)
	if errors.Is(err, errTooLarge) {
		return nil, Problems{{File: path, Message: "the plan is " + err.Error(), Fix: "move long address lists to an inventory file"}}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the plan %s: %w", path, err)
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("cannot find the folder of the plan %s: %w", path, err)
	}
	plan, problems := parse(data, dir)
	if problems != nil {
		return nil, problems.inFile(path)
	}
	return plan, nil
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
