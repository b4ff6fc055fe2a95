package plans

import (
	"reflect"
	"slices"
	"strings"
)

// field is one key of a mapping, as its struct tags declare it:
//
//	key      its name, then "required", or "blank" if an empty value means the same as no key
//	as       the scalar that reads its value, or each of its items
//	default  the text that is read when the key is absent
//	doc      what to give it, for hints and editors
type field struct {
	key, scalar, fallback, doc string
	required, blank            bool
	index                      []int
	typ                        reflect.Type
}

// fieldsOf lists a struct's keys. A Secret named password gives password_env
// and password_file.
func fieldsOf(t reflect.Type) []field {
	var fields []field
	for member := range t.Fields() {
		key, option, _ := strings.Cut(member.Tag.Get("key"), ",")
		f := field{
			key: key, scalar: member.Tag.Get("as"), fallback: member.Tag.Get("default"), doc: member.Tag.Get("doc"),
			required: option == "required", blank: option == "blank", index: member.Index, typ: member.Type,
		}
		if f.typ == reflect.TypeFor[Secret]() {
			for _, part := range fieldsOf(f.typ) {
				part.key, part.doc, part.index = f.key+"_"+part.key, part.doc+" "+f.doc, slices.Concat(f.index, part.index)
				fields = append(fields, part)
			}
		} else if key != "" {
			fields = append(fields, f)
		}
	}
	return fields
}

func keysOf(fields []field) []string {
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	return keys
}

// keyPaths lists the dotted path of every key below t.
func keyPaths(t reflect.Type, parent string) []string {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	var paths []string
	for _, f := range fieldsOf(t) {
		paths = append(paths, parent+f.key)
		paths = append(paths, keyPaths(f.typ, parent+f.key+".")...)
	}
	return paths
}
