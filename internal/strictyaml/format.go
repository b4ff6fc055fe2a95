// Package strictyaml fills tagged structs from YAML that people write.
//
// It refuses unknown, repeated and empty keys, reads each value as it was typed,
// and reports every problem at once, each with its position and a fix. No problem
// quotes text that could be a misplaced secret. Field explains the struct tags.
package strictyaml

import "reflect"

// Format describes one kind of file.
type Format struct {
	// Noun is what problems call a file of this kind, such as "plan".
	Noun string
	// Placeholder is the value with which a template marks what its user must fill in.
	Placeholder string
	// FixEmpty and FixLarge say what to do about an empty file, and one that is too large.
	FixEmpty, FixLarge string
	// Scalars holds every kind of value that an as tag can name.
	Scalars map[string]Scalar
	Rules   []Rule
}

// Rule checks what spans the keys of one struct type.
type Rule struct {
	typ   reflect.Type
	check func(value reflect.Value, d *Decoder)
}

// RuleFor makes a rule that runs on each T, once its keys are decoded.
func RuleFor[T any](check func(*T, *Decoder)) Rule {
	return Rule{reflect.TypeFor[T](), func(value reflect.Value, d *Decoder) { check(value.Addr().Interface().(*T), d) }}
}

// Decode fills the struct that target points to. Each file overrides those after
// it: mappings merge, and lists and single values replace. A value that is
// overridden is not read. It also returns every path that the values name, even
// beside problems.
func (f *Format) Decode(target any, files ...*File) (paths []string, problems Problems) {
	var root *node
	for i := len(files) - 1; i >= 0; i-- {
		root = &node{Node: files[i].root, file: files[i], base: root}
	}
	value := reflect.ValueOf(target).Elem()
	d := &Decoder{format: f, files: files, keyPaths: KeyPaths(value.Type()), places: map[any]*Place{}}
	d.decode(value, *root, Field{Required: true}, d.placeOf(*root, ""))
	return d.paths, d.problems.sorted(files)
}
