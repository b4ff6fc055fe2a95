package strictyaml

import (
	"reflect"
	"slices"
	"strings"
)

// Field is one key of a mapping, as the tags key, as, default, group and doc declare it.
// The key tag holds its name, and after a comma at most one of the options below.
type Field struct {
	Key string
	// Scalar, from the as tag, names the kind of the value or of each item. On a
	// struct, it makes the value that of the struct's first field.
	Scalar string
	// Default is the text that is read when the key is absent.
	Default string
	// Doc says what to give the key, for hints and editors.
	Doc string
	// Group joins keys that are alternatives. A file that gives one inherits none of the others.
	Group string

	Required bool // "required"
	Blank    bool // "blank": an empty value is accepted, and leaves the zero value
	None     bool // "none": [] is accepted, and gives an empty slice that is not nil
	Switch   bool // "switch": for a pointer to a struct, true means {} and false means nil
	Skipped  bool // "skipped": the key is accepted, even misspelt, and its value is not read

	Type  reflect.Type
	index []int
}

// Fields lists a struct's keys. The option "either" spreads a struct into a group:
// one named password, with the keys env and file, gives password_env and password_file.
func Fields(t reflect.Type) []Field {
	var fields []Field
	for member := range t.Fields() {
		tag := member.Tag
		key, option, _ := strings.Cut(tag.Get("key"), ",")
		f := Field{
			Key: key, Scalar: tag.Get("as"), Default: tag.Get("default"), Doc: tag.Get("doc"), Group: tag.Get("group"),
			Required: option == "required", Blank: option == "blank", None: option == "none", Switch: option == "switch",
			Skipped: option == "skipped",
			Type:    member.Type, index: member.Index,
		}
		if option == "either" {
			fields = append(fields, f.spread()...)
		} else if key != "" {
			fields = append(fields, f)
		}
	}
	return fields
}

func (f Field) spread() []Field {
	parts := Fields(f.Type)
	for i := range parts {
		part := &parts[i]
		part.Key = f.Key + "_" + part.Key
		part.Doc += " " + f.Doc
		part.Group = f.Key
		part.index = slices.Concat(f.index, part.index)
	}
	return parts
}

func keysOf(fields []Field) []string {
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.Key
	}
	return keys
}

// KeyPaths lists the dotted path of every key below t.
func KeyPaths(t reflect.Type) []string {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	var paths []string
	for _, f := range Fields(t) {
		paths = append(paths, f.Key)
		for _, below := range KeyPaths(f.Type) {
			paths = append(paths, f.Key+"."+below)
		}
	}
	return paths
}
