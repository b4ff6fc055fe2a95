package strictyaml

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"gopkg.in/yaml.v3"

	"example.com/routegate/internal/smallfile"
)

// The limits of a file once every alias is written out.
const (
	maxValues        = 200_000
	maxExpandedBytes = 4 << 20
	maxDepth         = 32
)

// File is a parsed file. Its tree is a mapping within the limits above, so its
// aliases can be followed without further care.
type File struct {
	// Name is what problems call the file, and Dir is where its relative paths start.
	Name, Dir string

	root *yaml.Node
}

// Parse reads a file that holds one YAML document.
func (f *Format) Parse(name, dir string, data []byte) (*File, Problems) {
	root, problem := f.onlyDocument(data)
	if problem == nil {
		problem = f.checkRoot(root)
	}
	if problem != nil {
		problem.File = name
		return nil, Problems{*problem}
	}
	return &File{Name: name, Dir: dir, root: root}, nil
}

func (f *Format) onlyDocument(data []byte) (*yaml.Node, *Problem) {
	text, err := smallfile.Lines(data)
	if err != nil {
		return nil, &Problem{Message: err.Error(), Fix: "save the file as UTF-8"}
	}
	// Bytes of another encoding do no harm in a comment, and are refused in a value.
	text = strings.ToValidUTF8(text, "\ufffd")

	var root *yaml.Node
	stream := yaml.NewDecoder(strings.NewReader(text))
	for {
		var doc yaml.Node
		err := stream.Decode(&doc)
		switch {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxProblem(err, text)
		case isBlank(doc.Content[0]):
		case root != nil:
			return nil, problemAt(&doc, "a second YAML document starts here", "keep one "+f.Noun+" in a file")
		default:
			root = doc.Content[0]
		}
	}
}

func (f *Format) checkRoot(root *yaml.Node) *Problem {
	if root == nil {
		return &Problem{Line: 1, Column: 1, Message: "the " + f.Noun + " is empty", Fix: f.FixEmpty}
	}
	if root.Kind != yaml.MappingNode {
		return problemAt(root, "the "+f.Noun+" must be a mapping of key: value", f.FixEmpty)
	}
	excess := new(expansion).excess(root, 0)
	if excess == nil {
		return nil
	}
	return problemAt(excess,
		fmt.Sprintf("with its aliases written out, the %s passes the limit of %d values, %d MiB or %d levels", f.Noun, maxValues, maxExpandedBytes>>20, maxDepth),
		"use fewer aliases, none inside its own anchor, and "+f.FixLarge)
}

func problemAt(n *yaml.Node, message, fix string) *Problem {
	return &Problem{Line: n.Line, Column: n.Column, Message: message, Fix: fix}
}

type expansion struct{ values, bytes int }

// excess returns the node at which the tree passes a limit, or nil.
func (e *expansion) excess(n *yaml.Node, depth int) *yaml.Node {
	target := unalias(n)
	e.values++
	e.bytes += len(target.Value)
	if e.values > maxValues || e.bytes > maxExpandedBytes || depth > maxDepth {
		return n
	}
	for _, child := range target.Content {
		found := e.excess(child, depth+1)
		if found != nil {
			return found
		}
	}
	return nil
}

func unalias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isBlank(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && (n.Tag == "!!null" || strings.TrimSpace(n.Value) == "")
}
