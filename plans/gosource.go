package plans

import (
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
)

// maxGoTerms bounds the work on constants that refer to each other, in a cycle or not.
const maxGoTerms = 10_000

// read returns the string that the Go compiler would give the name.
func (g *goSource) read() (string, error) {
	source, err := readSource(g.File)
	if err != nil {
		return "", err
	}
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, g.File, source, parser.SkipObjectResolution)
	if err != nil {
		// The parser's own words quote the file, which may be anything.
		line := 1
		if list, ok := errors.AsType[scanner.ErrorList](err); ok {
			line = list[0].Pos.Line
		}
		return "", fmt.Errorf("%s is not valid Go at line %d; name a Go file, or use file for plain Lua", g.File, line)
	}

	e := evaluator{values: packageValues(file)}
	value, declared := e.values[g.Name]
	if !declared {
		fix := "check the name and the release that the file is from"
		if meant := closest(g.Name, slices.Sorted(maps.Keys(e.values))); meant != "" {
			fix = "did you mean " + meant + "?"
		}
		return "", fmt.Errorf("%s has no package-level variable or constant %.80q; %s", g.File, g.Name, fix)
	}
	if err := e.append(scriptArgument(value)); err != nil {
		return "", fmt.Errorf("%s in %s %w; save the script's exact bytes and pin them with file", g.Name, g.File, err)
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
	if call, ok := ast.Unparen(value).(*ast.CallExpr); ok && len(call.Args) == 1 {
		if function, ok := call.Fun.(*ast.SelectorExpr); ok && function.Sel.Name == "NewScript" {
			return call.Args[0]
		}
	}
	return value
}

// evaluator joins string literals, and the names in one file that stand for them.
type evaluator struct {
	values map[string]ast.Expr
	text   strings.Builder
	terms  int
}

func (e *evaluator) append(value ast.Expr) error {
	if e.terms++; e.terms > maxGoTerms {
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
		if text, err := strconv.Unquote(value.Value); err == nil && value.Kind == token.STRING {
			if e.text.Len()+len(text) > maxFileBytes {
				return fmt.Errorf("is %w", errTooLarge)
			}
			e.text.WriteString(text)
			return nil
		}
	}
	return errors.New("is not made of string literals in that file")
}
