package strictyaml

import (
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"
)

// leftovers are what template tools leave in place of a value. Single braces
// are not among them: {sandbox} is a hash tag in a Redis key.
var leftovers = strings.Join([]string{
	`\$\{.*\}|\$\(.*\)|\$\[.*\]|\$[A-Za-z_]\w*`, // shells, envsubst, Terraform, Kubernetes, CI systems
	`\{\{.*\}\}|\{%.*%\}`,                       // Go, Helm, Jinja, Mustache
	`\[\[.*\]\]|\(\(.*\)\)`,                     // Nomad Pack, Levant, Concourse
	`<%.*%>|<<.*>>|<\+?[A-Za-z][\w .-]*>`,       // ERB, CircleCI, Harness, Go's <no value>, <your-name>
	`[#%]\{.*\}|%\(\w+\)s|%!\w\(.*\)`,           // Ruby, Octopus, Puppet, Python, Go's printf
	`%[A-Z_][A-Z0-9_]{2,}%|%[a-z]+\.[\w.]+%`,    // Windows, TeamCity
	`@[A-Z][A-Z0-9_]*@|^@[\w.]+@`,               // Autoconf, CMake, Maven
	`__[A-Z][A-Z0-9_]*__|(CHANGE|REPLACE)_?ME`,  // markers for sed
	`^(None|undefined|null|\[object Object\])$`, // a missing value, as Python, JavaScript and jq print it
}, "|")

var (
	holdsLeftover = regexp.MustCompile(leftovers)
	isLeftover    = regexp.MustCompile(`^(` + leftovers + `)$`)
)

// HoldsPlaceholder reports whether a template tool has left part of the text unfilled.
func HoldsPlaceholder(text string) bool { return holdsLeftover.MatchString(strings.TrimSpace(text)) }

// unrendered reports whether a value is a template's placeholder, or holds one.
func unrendered(n *yaml.Node, kind Scalar) bool {
	switch {
	case n.Kind == yaml.MappingNode:
		// Without quotes, {{ name }} is a mapping whose key is a mapping.
		return len(n.Content) > 0 && n.Content[0].Kind == yaml.MappingNode
	case kind.Verbatim, n.Style&yaml.TaggedStyle != 0:
		return false
	case kind.Prose:
		return isLeftover.MatchString(strings.TrimSpace(n.Value))
	}
	return HoldsPlaceholder(n.Value)
}
