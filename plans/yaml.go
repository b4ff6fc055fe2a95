package plans

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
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

var (
	yamlError     = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
	tabIndent     = regexp.MustCompile(`(?m)^ *\t[ \t]*[^\s#]`)
)

// syntaxProblem locates a parser error, which has a line at best.
func syntaxProblem(err error, text string) *Problem {
	parts := yamlError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	p := &Problem{Line: max(line, 1), Column: 1, Message: "not valid YAML: " + parts[2], Fix: "check the indentation, quotes and brackets from this line on"}
	moveTo := func(offset int) {
		before := text[:max(offset, 0)]
		p.Line, p.Column = strings.Count(before, "\n")+1, len(before)-strings.LastIndex(before, "\n")
	}
	if anchor := unknownAnchor.FindStringSubmatch(parts[2]); anchor != nil {
		// The name is left out: it may be a password that starts with *.
		moveTo(strings.Index(text, "*"+anchor[1]))
		p.Message, p.Fix = "this alias names no anchor", "define the anchor above it, or quote a value that starts with *"
	} else if tab := tabIndent.FindStringIndex(text); tab != nil {
		moveTo(tab[0])
		p.Message, p.Fix = "not valid YAML: this line is indented with a tab", "indent with spaces"
	} else if strings.HasPrefix(parts[2], "mapping values are not allowed") {
		p.Fix = `check this line's indentation, and quote a value that ends in a colon or holds ": "`
	} else if strings.HasPrefix(parts[2], "did not find expected alphabetic") {
		p.Fix = `quote a value that starts with * or &, as in "*"`
	} else if strings.HasPrefix(parts[2], "control characters") {
		p.Line, p.Column, p.Fix = 0, 0, "save the plan as plain text in UTF-8"
	}
	return p
}
