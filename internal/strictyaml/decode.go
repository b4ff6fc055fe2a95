package strictyaml

import (
	"fmt"
	"reflect"

	"gopkg.in/yaml.v3"
)

// node is a value in one file.
type node struct {
	*yaml.Node
	file *File
	// base is the value of the same key in the next file that has one.
	base *node
}

// inner returns a node of the same file, which inherits nothing.
func (n node) inner(child *yaml.Node) node { return node{Node: child, file: n.file} }

func (n node) unaliased() node {
	n.Node = unalias(n.Node)
	return n
}

func (d *Decoder) decode(v reflect.Value, n node, f Field, at *Place) {
	n = n.unaliased()
	// An empty value usually comes from a template that lacked a variable.
	// Taking it for an absent key would drop a check without a word.
	emptyText := isBlank(n.Node) && !d.format.Scalars[f.Scalar].AllowBlank
	emptyList := n.Kind == yaml.SequenceNode && len(n.Content) == 0 && !f.None
	empty := emptyText || emptyList
	if empty && f.Blank {
		// An empty mapping adds nothing to the one that it inherits.
		merges := v.Kind() == reflect.Struct || v.Kind() == reflect.Map
		if merges && n.base != nil {
			d.decode(v, *n.base, f, d.placeOf(*n.base, at.path))
		}
		return
	}
	d.places[v.Addr().Interface()] = at
	for layer := &n; layer != nil; layer = layer.base {
		at.Written = append(at.Written, Written{File: layer.file, Text: layer.unaliased().Value})
	}
	switch {
	case n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str":
		d.Reject(at, " has a YAML tag, which a "+d.format.Noun+" does not use", "remove it, or quote a value that starts with !")
	case empty:
		d.Reject(at, " is empty", "give "+f.Doc)
	case n.Value != "" && n.Value == d.format.Placeholder:
		d.Reject(at, " is not filled in", "replace "+d.format.Placeholder+" with "+f.Doc)
	case unrendered(n.Node, d.format.Scalars[f.Scalar]):
		d.Reject(at, " holds a template's placeholder, and a "+d.format.Noun+" expands no variables",
			"render the template with every variable set, or give "+f.Doc+"; if the text is meant as it stands, put !!str before it")
	default:
		d.value(v, n, f, at)
	}
}

func (d *Decoder) value(v reflect.Value, n node, f Field, at *Place) {
	switch {
	case f.Switch && n.Kind == yaml.ScalarNode:
		d.switched(v, n, f, at)
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.places[v.Interface()] = at
		d.value(v.Elem(), n, f, at)
	case v.Kind() == reflect.Slice:
		d.list(v, n, f, at)
	case v.Kind() == reflect.Map:
		d.dictionary(v, n, f, at)
	case f.Scalar == "":
		d.structure(v, n, f, at)
	case v.Kind() == reflect.Struct && v.Type() != d.format.Scalars[f.Scalar].typ:
		d.value(v.Field(0), n, f, at)
		d.applyRules(v)
	case n.Kind != yaml.ScalarNode:
		d.Reject(at, " takes one value, not a list or a mapping", "give "+f.Doc+", in quotes if it starts with [ or {")
	default:
		d.scalar(v, n.Value, f, at)
	}
}

// switched reads true or false in place of a mapping.
func (d *Decoder) switched(v reflect.Value, n node, f Field, at *Place) {
	on, err := ParseSwitch(n.Value)
	if err != nil {
		d.Reject(at, " is neither true, false nor a mapping", "give "+f.Doc)
		return
	}
	if on {
		n.Node = &yaml.Node{Kind: yaml.MappingNode}
		d.value(v, n, f, at)
	}
}

// scalar reads the text as typed, so 1.10 and 1234e56 never pass through a number.
func (d *Decoder) scalar(v reflect.Value, text string, f Field, at *Place) {
	kind := d.format.Scalars[f.Scalar]
	value, err := kind.read(text, at.File.Dir)
	if err != nil {
		d.RejectFor(at, err, "give "+f.Doc)
		return
	}
	v.Set(value)
	if kind.isPath {
		d.paths = append(d.paths, value.String())
	}
}

// list takes a single value for a list of one. Its items inherit nothing.
func (d *Decoder) list(v reflect.Value, n node, f Field, at *Place) {
	items := n.Content
	if n.Kind != yaml.SequenceNode {
		items, at.Single = []*yaml.Node{n.Node}, true
	}
	f.Blank, f.None = false, false
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if len(d.problems) > MaxProblems {
			return
		}
		d.decode(v.Index(i), n.inner(item), f, d.placeOf(n.inner(item), fmt.Sprintf("%s[%d]", at.path, i)))
	}
}

func (d *Decoder) applyRules(v reflect.Value) {
	for _, rule := range d.format.Rules {
		if rule.typ == v.Type() {
			rule.check(v, d)
		}
	}
}
