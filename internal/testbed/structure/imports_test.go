// Package structure_test holds the product's imports to one direction.
package structure_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"example.com/routegate/internal/testbed/expect"
)

const module = "example.com/routegate"

// layers lists the product from the top down. A package may import from its own layer and those below.
// A name that ends in /* stands for the packages beneath that folder. The first match counts.
var layers = [][]string{
	{"."},
	{"internal/cli", "internal/cli/*"},
	{"migrate"},
	{"migrate/*"},
	{"verify", "verify/*"},
	{"plans", "plans/*"},
	{"catalog"},
	{"internal/*"},
	{"lua"},
}

// layerOf returns a package's index in layers, or -1 if it is not part of the product.
func layerOf(pkg string) int {
	if pkg == "internal/testbed" || strings.HasPrefix(pkg, "internal/testbed/") {
		return -1
	}
	return slices.IndexFunc(layers, func(names []string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			folder, beneath := strings.CutSuffix(name, "*")
			return pkg == name || beneath && strings.HasPrefix(pkg, folder)
		})
	})
}

// mayImport is transitive, so a package cannot reach through another what it may not import itself.
func mayImport(importer, imported string) bool { return layerOf(importer) <= layerOf(imported) }

// productImports maps each package of the product to what it imports from this module.
// It reads the files of every platform and build tag, but no tests.
func productImports(t *testing.T) map[string][]string {
	root := os.DirFS("../../..")
	imports := map[string][]string{}
	expect.NoError(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		hidden := name != "." && strings.HasPrefix(entry.Name(), ".")
		if entry.IsDir() && (hidden || entry.Name() == "testdata" || name == "internal/testbed") {
			return fs.SkipDir
		}
		if path.Ext(name) == ".go" && !strings.HasSuffix(name, "_test.go") {
			pkg := path.Dir(name)
			imports[pkg] = append(imports[pkg], fileImports(t, root, name)...)
		}
		return nil
	}))
	return imports
}

func fileImports(t *testing.T, root fs.FS, name string) []string {
	source, err := fs.ReadFile(root, name)
	expect.NoError(t, err)
	file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
	expect.NoError(t, err)
	var imports []string
	for _, spec := range file.Imports {
		imported, err := strconv.Unquote(spec.Path.Value)
		expect.NoError(t, err)
		if pkg, ours := strings.CutPrefix(imported, module+"/"); ours {
			imports = append(imports, pkg)
		}
	}
	return imports
}

func TestImportsPointDown(t *testing.T) {
	imports := productImports(t)
	if !slices.Contains(imports["."], "internal/cli") {
		t.Fatalf("main should import internal/cli, but its imports were read as %q", imports["."])
	}
	for pkg, all := range imports {
		if layerOf(pkg) < 0 {
			t.Errorf("%s is in no layer", pkg)
		}
		for _, imported := range slices.Compact(slices.Sorted(slices.Values(all))) {
			if !mayImport(pkg, imported) {
				t.Errorf("%s imports %s, which is above it or is test support", pkg, imported)
			}
		}
	}
}

func TestTheLayersForbidWhatTheyShould(t *testing.T) {
	for _, row := range []struct{ importer, imported string }{
		{"migrate", "internal/cli/report"},
		{"migrate/pin", "migrate"},
		{"verify/probe", "migrate/shards"},
		{"plans/connect", "verify"},
		{"catalog", "plans"},
		{"catalog", "migrate/gatekeeper"},
		{"internal/gate", "migrate/gatekeeper"},
		{"internal/route", "catalog"},
		{"lua", "internal/route"},
		{".", "internal/testbed"},
		{"internal/gate", "internal/testbed/expect"},
	} {
		if mayImport(row.importer, row.imported) {
			t.Errorf("%s may import %s", row.importer, row.imported)
		}
	}
}
