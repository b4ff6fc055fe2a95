package plans

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"maps"
	"slices"
	"strconv"
	"strings"

	"example.com/routegate/internal/mistake"
	"example.com/routegate/internal/smallfile"
	"example.com/routegate/internal/strictyaml"
)

// maxGoTerms bounds the work on constants that refer to each other, in a cycle or not.
const maxGoTerms = 10_000

// GoScript is a package-level variable that a call of NewScript sets.
type GoScript struct {
	Name, Source string
	// Err says why the script's text cannot be read from the file. Source is then empty.
	Err error
}

// GoScripts lists the scripts in a Go file, in the order of the file.
func GoScripts(path string) ([]GoScript, error) {
	file, err := parseGoFile(path)
	if err != nil {
		return nil, err
	}
	var scripts []GoScript
	for name, value := range file.values {
		if name != "_" && scriptArgument(value) != value {
			source, err := file.text(name)
			scripts = append(scripts, GoScript{Name: name, Source: source, Err: err})
		}
	}
	slices.SortFunc(scripts, func(a, b GoScript) int { return cmp.Compare(file.values[a.Name].Pos(), file.values[b.Name].Pos()) })
	return scripts, nil
}

func (g *goSource) read() (string, error) {
	file, err := parseGoFile(g.File)
	if err != nil {
		return "", err
	}
	return file.text(g.Name)
}

// goFile is the package-level variables and constants of a Go file.
type goFile struct {
	path   string
	values map[string]ast.Expr
}

func parseGoFile(path string) (goFile, error) {
	data, err := readNamed(path, "the script")
	if err != nil {
		return goFile{}, err
	}
	source, err := smallfile.Text(data)
	if err != nil {
		return goFile{}, mistake.New(fmt.Sprintf("cannot read %s: %v", path, err), "name a Go file in UTF-8")
	}
	file, err := parser.ParseFile(token.NewFileSet(), path, source, parser.SkipObjectResolution)
	if err != nil {
		// The parser's own words quote the file, which may be anything.
		line := 1
		list, located := errors.AsType[scanner.ErrorList](err)
		if located {
			line = list[0].Pos.Line
		}
		return goFile{}, mistake.New(fmt.Sprintf("%s is not valid Go at line %d", path, line), "name a Go file, or use file for plain Lua")
	}
	return goFile{path: path, values: packageValues(file)}, nil
}

// text returns the string that the Go compiler would give the name.
func (f goFile) text(name string) (string, error) {
	value, declared := f.values[name]
	if !declared {
		fix := "check the name and the release that the file is from"
		meant := strictyaml.Closest(name, slices.Sorted(maps.Keys(f.values)))
		if meant != "" {
			fix = "did you mean " + meant + "?"
		}
		return "", mistake.New(fmt.Sprintf("%s has no package-level variable or constant %.80q", f.path, name), fix)
	}
	e := evaluator{values: f.values}
	if err := e.append(scriptArgument(value)); err != nil {
		return "", mistake.New(fmt.Sprintf("%s in %s %v", name, f.path, err), "save the script's exact bytes and pin them with file")
	}
	return e.text.String(), nil
}

// packageValues maps each package-level name to its value, or to nil if it has none of its own.
func packageValues(file *ast.File) map[string]ast.Expr {
	values := map[string]ast.Expr{}
	for _, decl := range file.Decls {
		group, ok := decl.(*ast.GenDecl)
		if !ok {
			continue
		}
		for _, spec := range group.Specs {
			spec, ok := spec.(*ast.ValueSpec)
			if !ok {
				continue
			}
			for i, name := range spec.Names {
				values[name.Name] = nil
				if len(spec.Values) == len(spec.Names) {
					values[name.Name] = spec.Values[i]
				}
			}
		}
	}
	return values
}

// scriptArgument looks inside a call of NewScript. Any other function might change the bytes.
func scriptArgument(value ast.Expr) ast.Expr {
	call, isCall := ast.Unparen(value).(*ast.CallExpr)
	if !isCall || len(call.Args) != 1 {
		return value
	}
	function, isQualified := call.Fun.(*ast.SelectorExpr)
	if !isQualified || function.Sel.Name != "NewScript" {
		return value
	}
	return call.Args[0]
}

// evaluator joins string literals, and the names in one file that stand for them.
type evaluator struct {
	values map[string]ast.Expr
	text   strings.Builder
	terms  int
}

func (e *evaluator) append(value ast.Expr) error {
	e.terms++
	if e.terms > maxGoTerms {
		return fmt.Errorf("refers to itself or has more than %d parts", maxGoTerms)
	}
	switch value := ast.Unparen(value).(type) {
	case *ast.Ident:
		return e.append(e.values[value.Name])
	case *ast.BinaryExpr:
		if value.Op == token.ADD {
			if err := e.append(value.X); err != nil {
				return err
			}
			return e.append(value.Y)
		}
	case *ast.BasicLit:
		text, err := strconv.Unquote(value.Value)
		if err == nil && value.Kind == token.STRING {
			if e.text.Len()+len(text) > smallfile.MaxBytes {
				return fmt.Errorf("is %w", smallfile.ErrTooLarge)
			}
			e.text.WriteString(text)
			return nil
		}
	}
	return errors.New("is not made of string literals in that file")
}
