package pin

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/routegate/lua"
)

// row is one line of a contract's truth table.
type row struct {
	// name completes "given ...".
	name   string
	stored stored
	value  string
	args   []string
	want   effect
	// ttl is the record's; 0 is none.
	ttl time.Duration
}

// stored is what a row puts under the key.
type stored int

const (
	aString stored = iota
	aHash
	nothing
)

type effect int

const (
	refuses effect = iota
	deletes
	findsNothing
)

const (
	executionField    = "execution_id"
	lifecycleField    = "lifecycle_id"
	orchestratorField = "orchestrator_id"
)

// The scratch owner's IDs, which no real publisher has.
var ids = map[string]string{
	executionField:    "e0000000-0000-4000-8000-00000000000e",
	lifecycleField:    "a0000000-0000-4000-8000-00000000000a",
	orchestratorField: "c0000000-0000-4000-8000-00000000000c",
}

// record maps field names to JSON.
type record map[string]json.RawMessage

func quoted(text string) string { return `"` + text + `"` }

// with replaces a field, or removes it when value is empty.
func (r record) with(field, value string) record {
	changed := maps.Clone(r)
	changed[field] = json.RawMessage(value)
	if value == "" {
		delete(changed, field)
	}
	return changed
}

func (r record) withAll(fields []string, value string) record {
	for _, field := range fields {
		r = r.with(field, value)
	}
	return r
}

func (r record) String() string {
	text, _ := json.Marshal(r)
	return string(text)
}

// notIDs are the values that never match, each with the argument that a careless comparison would let through.
var notIDs = []struct{ name, json, lookalike string }{
	{"missing", "", "nil"},
	{"empty", `""`, ""},
	{"null", `null`, "null"},
	{"a number", `7`, "7"},
	{"true", `true`, "true"},
	{"false", `false`, "false"},
	{"an array", `[]`, "[]"},
	{"an object", `{}`, "{}"},
}

// truthTable lists what a script of a contract must do. Real records come with
// and without a placement, and with any TTL. No TTL here is a whole number of
// seconds, so that rewriting one in seconds shows.
func truthTable(contract lua.Contract) []row {
	owned := record{"orchestrator_ip": json.RawMessage(`"127.0.0.1"`), "sandbox_max_length_in_hours": json.RawMessage(`1`),
		"sandbox_started_at": json.RawMessage(`"2026-01-01T00:00:00Z"`)}
	for field, id := range ids {
		owned = owned.with(field, quoted(id))
	}
	var rows []row
	add := func(table []row, kind string, ttl time.Duration) {
		for _, r := range table {
			r.name, r.ttl = r.name+kind, ttl
			rows = append(rows, r)
		}
	}
	plain := rowsFor(contract, owned)
	add(plain, "", 49*time.Hour+500*time.Millisecond)
	add(rowsFor(contract, owned.with("network_placement", `{"zone":[1,"a"]}`)), ", with a network placement", 7500*time.Millisecond)
	add(plain[:2], ", with no expiry", 0)
	return rows
}

// rowsFor lists a contract's rows around one record. The first deletes, and the second refuses.
func rowsFor(contract lua.Contract, owned record) []row {
	legacy := owned.with(lifecycleField, "")
	switch contract {
	case lua.OwnerDelete:
		t := newTable(owned, executionField, lifecycleField, orchestratorField)
		t.needsID(executionField, lifecycleField, orchestratorField)
		return t.rows
	case lua.LegacyDelete:
		t := newTable(legacy, executionField)
		t.needsID(executionField)
		t.add("a legacy record of another orchestrator", legacy.with(orchestratorField, `"other"`), t.exact, deletes)
		t.add("a legacy record that mentions lifecycle_id inside another field",
			legacy.with("network_placement", `{"lifecycle_id":"x"}`), t.exact, deletes)
		t.add("a lifecycle-bearing record", owned, t.exact, refuses)
		for _, v := range notIDs[1:] {
			t.add("a record whose lifecycle_id is "+v.name, legacy.with(lifecycleField, v.json), t.exact, refuses)
		}
		return t.rows
	default:
		t := newTable(owned, executionField, lifecycleField)
		t.needsID(executionField)
		t.add("a legacy record", legacy, t.exact, deletes)
		t.add("a record whose lifecycle_id is empty", owned.with(lifecycleField, `""`), t.exact, deletes)
		t.add("a record of another orchestrator", owned.with(orchestratorField, `"other"`), t.exact, deletes)
		t.add("a legacy record of another execution", legacy.with(executionField, `"other"`), t.exact, refuses)
		return t.rows
	}
}

// table builds the rows for a script that deletes base when it is given fields.
type table struct {
	base   record
	fields []string
	exact  []string
	rows   []row
}

// newTable starts with the rows that every contract has.
func newTable(base record, fields ...string) *table {
	t := &table{base: base, fields: fields}
	for _, field := range fields {
		t.exact = append(t.exact, ids[field])
	}
	t.add("its owner's record", base, t.exact, deletes)
	for some := range subsets(fields) {
		names := strings.Join(some, " and ")
		t.add("a record with another "+names, base.withAll(some, `"other"`), t.exact, refuses)
		t.add("an empty "+names+" as its argument", base, t.given("", some...), refuses)
	}
	t.rows = append(t.rows,
		row{name: "no record", stored: nothing, args: t.exact, want: findsNothing},
		row{name: "a key that holds a hash", stored: aHash, args: t.exact})
	text := base.String()
	for _, value := range []string{"", "not JSON", quoted(t.exact[0]), "7", "null", "true", "[]", "{}", "[" + text + "]", text[:len(text)-1]} {
		t.rows = append(t.rows, row{name: fmt.Sprintf("the value %.24q", value), value: value, args: t.exact})
	}
	for i, field := range fields {
		id := ids[field]
		t.add("a record whose "+field+" extends the one given", base.with(field, quoted(id+"0")), t.exact, refuses)
		t.add("a record whose "+field+" starts the one given", base.with(field, quoted(id[:8])), t.exact, refuses)
		t.add("a record whose "+field+" differs in letter case", base.with(field, quoted(string(id[0]&^0x20)+id[1:])), t.exact, refuses)
		t.add("a record that has the given "+field+" only inside another field",
			base.with(field, `"other"`).with("network_placement", record{}.with(field, quoted(id)).String()), t.exact, refuses)
		if i > 0 {
			t.add("a record whose IDs match only when they are joined",
				base.with(fields[i-1], quoted(t.exact[i-1]+id[:1])).with(field, quoted(id[1:])), t.exact, refuses)
		}
		t.add("no argument for "+field, base, t.exact[:i], refuses)
	}
	return t
}

// needsID adds the rows in which a stored field is no ID, and so matches nothing.
func (t *table) needsID(fields ...string) {
	for _, field := range fields {
		for _, v := range notIDs {
			name, r := "a record whose "+field+" is "+v.name, t.base.with(field, v.json)
			t.add(name, r, t.exact, refuses)
			t.add(fmt.Sprintf("%s, and the argument %q", name, v.lookalike), r, t.given(v.lookalike, field), refuses)
		}
	}
	for some := range subsets(fields) {
		name, missing := "a record without "+strings.Join(some, " or "), t.base.withAll(some, "")
		t.add(name, missing, t.exact, refuses)
		t.add(name+", and empty arguments", missing, t.given("", some...), refuses)
		t.add(name+", and no arguments for them", missing, t.exact[:slices.Index(t.fields, some[0])], refuses)
	}
}

// subsets yields each choice of one or more fields.
func subsets(fields []string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for choice := 1; choice < 1<<len(fields); choice++ {
			var some []string
			for i, field := range fields {
				if choice>>i&1 == 1 {
					some = append(some, field)
				}
			}
			if !yield(some) {
				return
			}
		}
	}
}

// given returns the owner's arguments, with those for some fields replaced.
func (t *table) given(arg string, fields ...string) []string {
	args := slices.Clone(t.exact)
	for _, field := range fields {
		args[slices.Index(t.fields, field)] = arg
	}
	return args
}

func (t *table) add(name string, r record, args []string, want effect) {
	t.rows = append(t.rows, row{name: name, value: r.String(), args: args, want: want})
}
