package plans

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"gopkg.in/yaml.v3"
)

// The limits of a plan once every alias is written out.
const (
	maxValues        = 200_000
	maxExpandedBytes = 4 << 20
	maxDepth         = 32
)

// parseYAML returns the root of the file's only document. The tree is within
// the limits above, so its aliases can be followed without further care.
func parseYAML(data []byte) (*yaml.Node, *Problem) {
	data, err := withoutBOM(data)
	if err != nil {
		return nil, &Problem{Message: err.Error(), Fix: "save the plan as UTF-8"}
	}
	// Bytes of another encoding do no harm in a comment, and are refused in a value.
	data = bytes.ToValidUTF8(data, []byte("\ufffd"))

	var root *yaml.Node
	for stream := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		err := stream.Decode(&doc)
		if errors.Is(err, io.EOF) {
			break
		}
		switch {
		case err != nil:
			return nil, syntaxProblem(err, string(data))
		case isBlank(doc.Content[0]):
		case root != nil:
			return nil, &Problem{Line: doc.Line, Column: doc.Column, Message: "a second YAML document starts here", Fix: "keep one plan in a file"}
		default:
			root = doc.Content[0]
		}
	}
	if root == nil {
		return nil, &Problem{Line: 1, Column: 1, Message: "the plan is empty", Fix: "routegate init writes one to start from"}
	}
	if n := new(expansion).excess(root, 0); n != nil {
		return nil, &Problem{
			Line: n.Line, Column: n.Column,
			Message: fmt.Sprintf("with its aliases written out, the plan passes the limit of %d values, %d MiB or %d levels", maxValues, maxExpandedBytes>>20, maxDepth),
			Fix:     "use fewer aliases, none inside its own anchor, and move long address lists to an inventory file",
		}
	}
	return root, nil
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
		if found := e.excess(child, depth+1); found != nil {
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
