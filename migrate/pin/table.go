package pin

import (
	"fmt"
	"slices"
	"strings"

	"example.com/routegate/migrate/pin/offline"
)

// otherID is the JSON of an ID that is not the scratch owner's.
const otherID = `"other"`

// notStrings are stored values that match no argument, each with the argument
// that a careless comparison would let through.
var notStrings = []struct{ name, json, lookalike string }{
	{"missing", absent, "nil"},
	{"null", `null`, "null"},
	{"a number", `7`, "7"},
	{"true", `true`, "true"},
	{"false", `false`, "false"},
	{"an array", `[]`, "[]"},
	{"an object", `{}`, "{}"},
}

// table builds the rows for a script that deletes base when it is given ownerArgs.
type table struct {
	base record
	// fields names the ID that each argument is compared with.
	fields    []string
	ownerArgs []string
	rows      []row
}

// newTable starts with the rows of every contract that compares IDs.
func newTable(base record, fields ...string) *table {
	t := &table{base: base, fields: fields}
	for _, field := range fields {
		t.ownerArgs = append(t.ownerArgs, scratchIDs[field])
	}
	t.add("its owner's record", base, t.ownerArgs, deletes)
	for _, some := range subsets(fields) {
		names := strings.Join(some, " and ")
		t.add("a record with another "+names, base.withAll(some, otherID), t.ownerArgs, refuses)
		t.add("an empty "+names+" as its argument", base, t.argsWith("", some...), refuses)
	}
	t.addNonRecords()
	t.addNearMatches()
	return t
}

// addNonRecords adds the rows in which the key holds no record.
func (t *table) addNonRecords() {
	t.rows = append(t.rows,
		row{name: "no record", keyType: offline.NoKey, args: t.ownerArgs, want: findsNothing},
		row{name: "a key that holds a hash", keyType: offline.HashKey, value: t.ownerArgs[0], args: t.ownerArgs, want: refuses})
	text := t.base.String()
	inArray, truncated := "["+text+"]", text[:len(text)-1]
	for _, value := range []string{"", "not JSON", quoted(t.ownerArgs[0]), "7", "null", "true", "[]", "{}", inArray, truncated} {
		t.addValue(fmt.Sprintf("the value %.24q", value), value, t.ownerArgs, refuses)
	}
}

// addNearMatches adds the rows that an inexact comparison takes for a match.
func (t *table) addNearMatches() {
	refuse := func(name string, r record) { t.add(name, r, t.ownerArgs, refuses) }
	for i, field := range t.fields {
		id := scratchIDs[field]
		capitalized := strings.ToUpper(id[:1]) + id[1:]
		nested := record{}.with(field, quoted(id)).String()
		refuse("a record whose "+field+" extends the one given", t.base.with(field, quoted(id+"0")))
		refuse("a record whose "+field+" starts the one given", t.base.with(field, quoted(id[:8])))
		refuse("a record whose "+field+" differs in letter case", t.base.with(field, quoted(capitalized)))
		refuse("a record that has the given "+field+" only inside another field", t.base.with(field, otherID).with(placementField, nested))
		if i > 0 {
			shifted := t.base.with(t.fields[i-1], quoted(t.ownerArgs[i-1]+id[:1])).with(field, quoted(id[1:]))
			refuse("a record whose IDs match only when they are joined", shifted)
		}
		t.add("no argument for "+field, t.base, t.ownerArgs[:i], refuses)
	}
}

// addInvalidIDs adds the rows in which a stored field holds no ID. The script
// must refuse them all, but for an empty ID given an empty argument: there it does bothEmpty.
func (t *table) addInvalidIDs(bothEmpty effect, fields ...string) {
	for _, field := range fields {
		addPair := func(kind, json, lookalike string, givenLookalike effect) {
			name, r := "a record whose "+field+" is "+kind, t.base.with(field, json)
			t.add(name, r, t.ownerArgs, refuses)
			t.add(fmt.Sprintf("%s, and the argument %q", name, lookalike), r, t.argsWith(lookalike, field), givenLookalike)
		}
		for _, value := range notStrings {
			addPair(value.name, value.json, value.lookalike, refuses)
		}
		addPair("empty", `""`, "", bothEmpty)
	}
	for _, some := range subsets(fields) {
		name, without := "a record without "+strings.Join(some, " or "), t.base.withAll(some, absent)
		earlierArgs := t.ownerArgs[:slices.Index(t.fields, some[0])]
		t.add(name, without, t.ownerArgs, refuses)
		t.add(name+", and empty arguments", without, t.argsWith("", some...), refuses)
		t.add(name+", and no arguments for them", without, earlierArgs, refuses)
	}
}

// argsWith returns the owner's arguments, with those for some fields replaced by arg.
func (t *table) argsWith(arg string, fields ...string) []string {
	args := slices.Clone(t.ownerArgs)
	for _, field := range fields {
		args[slices.Index(t.fields, field)] = arg
	}
	return args
}

func (t *table) add(name string, r record, args []string, want effect) {
	t.addValue(name, r.String(), args, want)
}

func (t *table) addValue(name, value string, args []string, want effect) {
	t.rows = append(t.rows, row{name: name, keyType: offline.StringKey, value: value, args: args, want: want})
}

// subsets lists each choice of one or more fields.
func subsets(fields []string) [][]string {
	var all [][]string
	for _, field := range fields {
		withField := [][]string{{field}}
		for _, earlier := range all {
			withField = append(withField, slices.Concat(earlier, []string{field}))
		}
		all = append(all, withField...)
	}
	return all
}
