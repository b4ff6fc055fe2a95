package strictyaml

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

func (d *Decoder) structure(v reflect.Value, n node, own Field, at *Place) {
	fields := Fields(v.Type())
	if n.Kind != yaml.MappingNode {
		d.Reject(at, " must be a mapping of key: value", "its keys are "+strings.Join(keysOf(fields), ", "))
		return
	}
	written := d.merge(layers(n, own), fields, at)
	for _, f := range fields {
		target, e := v.FieldByIndex(f.index), written[f.Key]
		switch {
		case f.Skipped:
		case e != nil:
			d.decode(target, e.value, f, d.valuePlace(*e, at.child(f.Key)))
		case f.Required:
			missing := &Place{File: at.File, Line: at.Line, Column: at.Column, path: at.child(f.Key)}
			d.places[target.Addr().Interface()] = missing
			d.Reject(missing, " is missing", fmt.Sprintf("add the key %s, and give %s", f.Key, f.Doc))
		case f.Default != "":
			d.scalar(target, f.Default, f, at)
		}
	}
	d.applyRules(v)
}

// merge returns each key's entry from the first mapping that has it. Of a group
// of alternatives, only the first mapping that has any of them counts.
func (d *Decoder) merge(mappings []node, fields []Field, at *Place) map[string]*entry {
	merged := map[string]*entry{}
	chosenIn := map[string]*File{}
	for _, mapping := range mappings {
		written := d.knownEntries(mapping, fields, at)
		for _, f := range fields {
			e := written[f.Key]
			if e == nil {
				continue
			}
			if chosenIn[f.Group] == nil {
				chosenIn[f.Group] = mapping.file
			}
			switch {
			case f.Group != "" && chosenIn[f.Group] != mapping.file:
			case merged[f.Key] == nil:
				merged[f.Key] = e
			default:
				merged[f.Key].value.inherit(e.value)
			}
		}
	}
	return merged
}

// knownEntries returns one mapping's entries by key, and reports those that are not among the fields.
func (d *Decoder) knownEntries(n node, fields []Field, at *Place) map[string]*entry {
	keys := keysOf(fields)
	written := map[string]*entry{}
	for _, e := range d.entries(n, at) {
		if slices.Contains(keys, e.key.Value) {
			written[e.key.Value] = &e
			continue
		}
		closest := slices.Index(keys, Closest(e.key.Value, keys))
		if closest >= 0 && fields[closest].Skipped {
			continue
		}
		// A misspelt key is read as the one meant, which is then not reported as missing too.
		meant := d.unknownKey(e, keys, at)
		if written[meant] == nil {
			written[meant] = &e
		}
	}
	return written
}

// dictionary fills a map whose keys and values are the same kind of scalar.
func (d *Decoder) dictionary(v reflect.Value, n node, f Field, at *Place) {
	if n.Kind != yaml.MappingNode {
		d.Reject(at, " must be a mapping of key: value", "give "+f.Doc)
		return
	}
	f.Blank = false
	v.Set(reflect.MakeMap(v.Type()))
	writtenIn := map[string]*File{}
	for _, mapping := range layers(n, f) {
		for _, e := range d.entries(mapping, at) {
			key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			keyAt := d.placeOf(e.key, at.path)
			d.decode(key, e.key, f, keyAt)
			earlier := writtenIn[key.String()]
			if earlier != nil && earlier != mapping.file {
				continue
			}
			d.decode(value, e.value, f, d.valuePlace(e, at.path))
			if earlier != nil && keyAt.problem == 0 {
				d.Reject(keyAt, fmt.Sprintf(" has %s twice", key), "keep one of them")
			}
			writtenIn[key.String()] = mapping.file
			v.SetMapIndex(key, value)
		}
	}
}
