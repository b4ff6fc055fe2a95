package strictyaml

import (
	"fmt"
	"slices"

	"gopkg.in/yaml.v3"
)

// entry is one key of a mapping, with its value.
type entry struct{ key, value node }

// entries lists a mapping's own pairs, with those of its << merges. As in YAML 1.1,
// its own keys win over merged ones, and an earlier merge over a later one.
func (d *Decoder) entries(n node, at *Place) []entry {
	var entries []entry
	var merges []*yaml.Node
	lines := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		e := entry{n.inner(pair[0]).unaliased(), n.inner(pair[1])}
		first, repeated := lines[e.key.Value]
		if repeated {
			d.Report(d.placeOf(n.inner(pair[0]), ""), fmt.Sprintf("%s repeats the key%s of line %d", at, shownKey(e), first), "keep one of them")
			continue
		}
		lines[e.key.Value] = pair[0].Line
		switch value := unalias(pair[1]); {
		case e.key.Tag != "!!merge":
			entries = append(entries, e)
		case value.Kind == yaml.SequenceNode:
			merges = append(merges, value.Content...)
		default:
			merges = append(merges, pair[1])
		}
	}
	for _, merge := range merges {
		if unalias(merge).Kind != yaml.MappingNode {
			d.Report(d.placeOf(n.inner(merge), ""), "<< can merge only mappings", "give it an alias of a mapping, or a list of them")
			continue
		}
		for _, e := range d.entries(n.inner(merge).unaliased(), at) {
			_, overridden := lines[e.key.Value]
			if !overridden {
				lines[e.key.Value] = e.key.Line
				entries = append(entries, e)
			}
		}
	}
	return entries
}

// layers returns a mapping, and then each one that it inherits from. An empty
// value or a true on the way adds nothing, and any other value ends the list.
func layers(n node, f Field) []node {
	var mappings []node
	for next := &n; next != nil; next = next.base {
		layer := next.unaliased()
		on, _ := ParseSwitch(layer.Value)
		switchedOn := f.Switch && on
		if layer.Kind == yaml.MappingNode {
			mappings = append(mappings, layer)
		} else if !switchedOn && !isBlank(layer.Node) {
			break
		}
	}
	return mappings
}

// inherit puts a base's value below those that override it.
func (n *node) inherit(base node) {
	for n.base != nil {
		n = n.base
	}
	n.base = &base
}

// valuePlace points at a value on its key's line, and otherwise at the key.
func (d *Decoder) valuePlace(e entry, path string) *Place {
	if e.value.Line == e.key.Line {
		return d.placeOf(e.value, path)
	}
	return d.placeOf(e.key, path)
}

// Only returns the file with just the named top-level keys, so that they can be
// decoded ahead of the rest.
func (f *File) Only(keys ...string) *File {
	only := &File{Name: f.Name, Dir: f.Dir, root: &yaml.Node{Kind: yaml.MappingNode}}
	// The problems that this finds are reported when the whole file is decoded.
	quiet := &Decoder{format: &Format{}}
	for _, e := range quiet.entries(node{Node: f.root, file: f}, &Place{}) {
		if slices.Contains(keys, e.key.Value) {
			only.root.Content = append(only.root.Content, e.key.Node, e.value.Node)
		}
	}
	return only
}
