package structure_test

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/routegate/internal/testbed/expect"
)

// readsFindings names the folders and files that turn findings into verdicts and reports.
var readsFindings = []string{"internal/finding/", "internal/cli/", "migrate/drift.go", "migrate/result.go"}

type listedPackage struct {
	ImportPath, Dir, Export string
	GoFiles                 []string
}

func TestFindingsAreOutputOnly(t *testing.T) {
	list := exec.Command("go", "list", "-export", "-deps", "-json=ImportPath,Dir,Export,GoFiles", module)
	list.Env = append(os.Environ(), "CGO_ENABLED=0") // shares compiled packages with the end-to-end tests' binary
	listing, err := list.Output()
	expect.NoError(t, err)
	packages := map[string]listedPackage{}
	for decoder := json.NewDecoder(bytes.NewReader(listing)); decoder.More(); {
		var p listedPackage
		expect.NoError(t, decoder.Decode(&p))
		packages[p.ImportPath] = p
	}

	positions := token.NewFileSet()
	config := types.Config{Importer: importer.ForCompiler(positions, "gc", func(pkg string) (io.ReadCloser, error) { return os.Open(packages[pkg].Export) })}
	allowedUses := 0
	for _, p := range packages {
		folder, ours := strings.CutPrefix(p.ImportPath, module+"/")
		if !ours {
			continue
		}
		var files []*ast.File
		for _, name := range p.GoFiles {
			file, err := parser.ParseFile(positions, filepath.Join(p.Dir, name), nil, 0)
			expect.NoError(t, err)
			files = append(files, file)
		}
		info := &types.Info{Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{}, Selections: map[*ast.SelectorExpr]*types.Selection{}}
		_, err := config.Check(p.ImportPath, positions, files, info)
		expect.NoError(t, err)
		for i, file := range files {
			name := path.Join(folder, p.GoFiles[i])
			allowed := slices.ContainsFunc(readsFindings, func(start string) bool { return strings.HasPrefix(name, start) })
			for _, use := range usesOfFinishedFindings(file, info) {
				if allowed {
					allowedUses++
				} else {
					t.Errorf("%s:%d uses %s of a finding that it did not build", name, positions.Position(use.Pos()).Line, use.Sel.Name)
				}
			}
		}
	}
	if allowedUses == 0 {
		t.Error("not even the reports were seen to read a finding")
	}
}

// usesOfFinishedFindings returns each use of a finding's field, unless the finding
// is a local variable that was declared with a literal or with no value.
func usesOfFinishedFindings(file *ast.File, info *types.Info) []*ast.SelectorExpr {
	beingBuilt := map[types.Object]bool{}
	var uses []*ast.SelectorExpr
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.AssignStmt:
			for i, value := range node.Rhs {
				name, named := node.Lhs[i].(*ast.Ident)
				if _, literal := value.(*ast.CompositeLit); literal && named && info.Defs[name] != nil {
					beingBuilt[info.Defs[name]] = true
				}
			}
		case *ast.ValueSpec:
			for _, name := range node.Names {
				variable := info.Defs[name]
				beingBuilt[variable] = len(node.Values) == 0 && variable.Parent() != variable.Pkg().Scope()
			}
		case *ast.SelectorExpr:
			name, _ := node.X.(*ast.Ident)
			if isFindingField(info.Selections[node]) && !beingBuilt[info.Uses[name]] {
				uses = append(uses, node)
			}
		}
	}
	return uses
}

// isFindingField also holds for a field that is reached through a pointer or an embedding.
func isFindingField(s *types.Selection) bool {
	if s == nil || s.Kind() != types.FieldVal || s.Obj().Pkg().Path() != module+"/internal/finding" {
		return false
	}
	fields := s.Obj().Pkg().Scope().Lookup("Finding").Type().Underlying().(*types.Struct).Fields()
	return slices.Contains(slices.Collect(fields), s.Obj().(*types.Var))
}
