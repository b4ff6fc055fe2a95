package plans

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"

	"gopkg.in/yaml.v3"
)

// placeholder marks what the starter and the examples leave to their user.
const placeholder = "FILL_IN"

// decoder fills tagged structs from YAML nodes, and goes on after a problem.
type decoder struct {
	dir     string
	scalars map[string]scalar
	// places says where each value was written, by the pointer to that value.
	places   map[any]*place
	problems Problems
}

// place is a value's position in the file, and its path, such as scripts[0].sha1.
type place struct {
	path         string
	line, column int
	// problem counts from 1 in decoder.problems, and is 0 while the value is usable.
	problem int
}

func placeOf(n *yaml.Node, path string) *place {
	return &place{path: path, line: n.Line, column: n.Column}
}

func (p *place) String() string { return cmp.Or(p.path, "the plan") }

func (p *place) child(key string) string { return strings.TrimPrefix(p.path+"."+key, ".") }

func (d *decoder) report(at *place, message, fix string) {
	d.problems = append(d.problems, Problem{Line: at.line, Column: at.column, Message: message, Fix: fix})
}

// reject reports that a value is unusable, which keeps rules from building on it.
func (d *decoder) reject(at *place, predicate, fix string) {
	d.report(at, at.String()+predicate, fix)
	at.problem = len(d.problems)
}

// rejectFor rejects a value for an error that reads "cause; fix". The given fix
// serves an error that has none.
func (d *decoder) rejectFor(at *place, err error, fix string) {
	cause := err.Error()
	if i := strings.LastIndex(cause, "; "); i >= 0 {
		cause, fix = cause[:i], cause[i+2:]
	}
	d.reject(at, ": "+cause, fix)
}

// given says whether the plan has the key behind a pointer, well written or
// not, or has been told that it must.
func (d *decoder) given(pointer any) bool { return d.places[pointer] != nil }

// usable says whether the plan has the key behind a pointer, and it could be read.
func (d *decoder) usable(pointer any) bool { return d.given(pointer) && d.places[pointer].problem == 0 }

func (d *decoder) decode(v reflect.Value, n *yaml.Node, f field, at *place) {
	n = unalias(n)
	// An empty value usually comes from a template that lacked a variable.
	// Taking it for an absent key would drop a check without a word.
	empty := isBlank(n) && f.scalar != "argument" || n.Kind == yaml.SequenceNode && len(n.Content) == 0
	if empty && f.blank {
		return
	}
	d.places[v.Addr().Interface()] = at
	switch {
	case n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str":
		d.reject(at, " has a YAML tag, which plans do not use", "remove it, or quote a value that starts with !")
	case n.Kind == yaml.SequenceNode && v.Type() == reflect.TypeFor[[]Source]():
		d.list(v, n, f, at) // Only the inventory may say [] and mean it.
	case empty:
		d.reject(at, " is empty", "give "+f.doc)
	case n.Value == placeholder:
		d.reject(at, " is not filled in", "replace "+placeholder+" with "+f.doc)
	default:
		d.value(v, n, f, at)
	}
}

func (d *decoder) value(v reflect.Value, n *yaml.Node, f field, at *place) {
	switch {
	case v.Type() == reflect.TypeFor[*TLS]() && n.Kind == yaml.ScalarNode:
		if on, err := parseSwitch(n.Value); err != nil {
			d.reject(at, " is neither true, false nor a mapping", "give "+f.doc)
		} else if on {
			v.Set(reflect.ValueOf(&TLS{}))
		}
	case v.Type() == reflect.TypeFor[Command]():
		d.command(v.Addr().Interface().(*Command), n, f, at)
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.places[v.Interface()] = at
		d.value(v.Elem(), n, f, at)
	case v.Kind() == reflect.Slice:
		d.list(v, n, f, at)
	case v.Kind() == reflect.Map:
		d.dictionary(v, n, f, at)
	case f.scalar == "":
		d.structure(v, n, at)
	case n.Kind != yaml.ScalarNode:
		d.reject(at, " takes one value, not a list or a mapping", "give "+f.doc+", in quotes if it starts with [ or {")
	default:
		d.scalar(v, n.Value, f, at)
	}
}

// scalar reads the text as typed, so 1.10 and 1234e56 never pass through a number.
func (d *decoder) scalar(v reflect.Value, text string, f field, at *place) {
	value, err := d.scalars[f.scalar].read(text)
	if err != nil {
		d.rejectFor(at, err, "give "+f.doc)
		return
	}
	v.Set(value)
}

// list takes a single value for a list of one.
func (d *decoder) list(v reflect.Value, n *yaml.Node, f field, at *place) {
	items := n.Content
	if n.Kind != yaml.SequenceNode {
		items = []*yaml.Node{n}
	}
	f.blank = false
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if len(d.problems) > maxProblems {
			return
		}
		d.decode(v.Index(i), item, f, placeOf(item, fmt.Sprintf("%s[%d]", at.path, i)))
	}
}

func (d *decoder) command(c *Command, n *yaml.Node, f field, at *place) {
	if len(strings.Fields(n.Value)) > 1 {
		d.reject(at, " is one string with spaces, and no shell will split it", "write a list, such as [./list-nodes, --all]")
		return
	}
	c.Dir = d.dir
	d.list(reflect.ValueOf(&c.Argv).Elem(), n, f, at)
	program := &c.Argv[0]
	switch {
	case !d.usable(program):
	case strings.TrimSpace(*program) == "":
		d.reject(at, " names no program", "give "+f.doc)
	case strings.Contains(*program, "/"):
		d.scalar(reflect.ValueOf(program).Elem(), *program, field{scalar: "path", doc: f.doc}, d.places[program])
	}
}
