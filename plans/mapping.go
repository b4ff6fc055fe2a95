package plans

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

type entry struct{ key, value *yaml.Node }

// entries lists a mapping's pairs, with those of its << merges. As in YAML 1.1,
// its own keys win over merged ones, and an earlier merge over a later one.
func (d *decoder) entries(n *yaml.Node, at *place) []entry {
	var entries []entry
	var merges []*yaml.Node
	lines := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := unalias(pair[0]), unalias(pair[1])
		if first, repeated := lines[key.Value]; repeated {
			d.report(placeOf(pair[0], ""), fmt.Sprintf("%s repeats the key%s of line %d", at, shownKey(entry{key, value}), first), "keep one of them")
			continue
		}
		lines[key.Value] = pair[0].Line
		switch {
		case key.Tag != "!!merge":
			entries = append(entries, entry{key, pair[1]})
		case value.Kind == yaml.SequenceNode:
			merges = append(merges, value.Content...)
		default:
			merges = append(merges, pair[1])
		}
	}
	for _, merge := range merges {
		if unalias(merge).Kind != yaml.MappingNode {
			d.report(placeOf(merge, ""), "<< can merge only mappings", "give it an alias of a mapping, or a list of them")
			continue
		}
		for _, e := range d.entries(unalias(merge), at) {
			if _, overridden := lines[e.key.Value]; !overridden {
				lines[e.key.Value] = e.key.Line
				entries = append(entries, e)
			}
		}
	}
	return entries
}

// place points at a value on its key's line, and otherwise at the key.
func (e entry) place(path string) *place {
	if e.value.Line == e.key.Line {
		return placeOf(e.value, path)
	}
	return placeOf(e.key, path)
}

// checker is a struct with rules that span its keys.
type checker interface{ check(*decoder) }

func (d *decoder) structure(v reflect.Value, n *yaml.Node, at *place) {
	fields := fieldsOf(v.Type())
	keys := keysOf(fields)
	if n.Kind != yaml.MappingNode {
		d.reject(at, " must be a mapping of key: value", "its keys are "+strings.Join(keys, ", "))
		return
	}

	written := map[string]entry{}
	for _, e := range d.entries(n, at) {
		if slices.Contains(keys, e.key.Value) {
			written[e.key.Value] = e
			continue
		}
		// A misspelt key is read as the one meant, which is then not reported as missing too.
		if meant := d.unknownKey(e, keys, at); written[meant].key == nil {
			written[meant] = e
		}
	}
	for _, f := range fields {
		target := v.FieldByIndex(f.index)
		if e, ok := written[f.key]; ok {
			d.decode(target, e.value, f, e.place(at.child(f.key)))
		} else if f.required {
			missing := &place{path: at.child(f.key), line: at.line, column: at.column}
			d.places[target.Addr().Interface()] = missing
			d.reject(missing, " is missing", fmt.Sprintf("add the key %s, and give %s", f.key, f.doc))
		} else if f.fallback != "" {
			d.scalar(target, f.fallback, f, at)
		}
	}
	if c, ok := v.Addr().Interface().(checker); ok {
		c.check(d)
	}
}

// dictionary fills a map whose keys and values are the same kind of scalar.
func (d *decoder) dictionary(v reflect.Value, n *yaml.Node, f field, at *place) {
	if n.Kind != yaml.MappingNode {
		d.reject(at, " must be a mapping of key: value", "give "+f.doc)
		return
	}
	f.blank = false
	v.Set(reflect.MakeMap(v.Type()))
	for _, e := range d.entries(n, at) {
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		keyAt := placeOf(e.key, at.path)
		d.decode(key, e.key, f, keyAt)
		d.decode(value, e.value, f, e.place(at.path))
		if keyAt.problem == 0 && v.MapIndex(key).IsValid() {
			d.reject(keyAt, fmt.Sprintf(" has %s twice", key), "keep one of them")
		}
		v.SetMapIndex(key, value)
	}
}
