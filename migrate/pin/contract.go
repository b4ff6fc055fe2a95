package pin

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/routegate/lua"
	"example.com/routegate/migrate/pin/offline"
)

// Neither TTL is a whole number of seconds, so that rewriting one in seconds shows.
const (
	longTTL  = 49*time.Hour + 500*time.Millisecond
	shortTTL = 7500 * time.Millisecond
)

// contractRows gives each contract's rows around one record. The first row deletes, and the second refuses.
var contractRows = map[lua.Contract]func(owned record) []row{
	lua.OwnerDelete:     ownerDeleteRows,
	lua.LegacyDelete:    legacyDeleteRows,
	lua.LifecycleDelete: lifecycleDeleteRows,
	lua.ExactDelete:     exactDeleteRows,
}

// truthTable lists what a script of a contract must do. Real records come with
// and without a placement, and with any TTL.
func truthTable(contract lua.Contract) ([]row, error) {
	rowsAround, known := contractRows[contract]
	if !known {
		return nil, fmt.Errorf("routegate has no truth table for the contract %q", contract)
	}
	owned := scratchRecord()
	plain := rowsAround(owned)
	placed := rowsAround(owned.with(placementField, `{"zone":[1,"a"]}`))
	return slices.Concat(
		variant(plain, "", longTTL),
		variant(placed, ", with a network placement", shortTTL),
		variant(plain[:2], ", with no expiry", 0),
	), nil
}

// variant copies rows, giving each a TTL and a suffix to its name.
func variant(rows []row, suffix string, ttl time.Duration) []row {
	rows = slices.Clone(rows)
	for i := range rows {
		rows[i].name += suffix
		rows[i].ttl = ttl
	}
	return rows
}

func ownerDeleteRows(owned record) []row {
	t := newTable(owned, executionField, lifecycleField, orchestratorField)
	t.addInvalidIDs(refuses, executionField, lifecycleField, orchestratorField)
	return t.rows
}

func legacyDeleteRows(owned record) []row {
	legacy := owned.with(lifecycleField, absent)
	t := newTable(legacy, executionField)
	t.addInvalidIDs(refuses, executionField)
	t.add("a legacy record of another orchestrator", legacy.with(orchestratorField, otherID), t.ownerArgs, deletes)
	t.add("a legacy record that mentions lifecycle_id inside another field",
		legacy.with(placementField, `{"lifecycle_id":"x"}`), t.ownerArgs, deletes)
	t.add("a lifecycle-bearing record", owned, t.ownerArgs, refuses)
	t.add("a record whose lifecycle_id is empty", legacy.with(lifecycleField, `""`), t.ownerArgs, refuses)
	for _, value := range notStrings {
		if value.json != absent {
			t.add("a record whose lifecycle_id is "+value.name, legacy.with(lifecycleField, value.json), t.ownerArgs, refuses)
		}
	}
	return t.rows
}

// lifecycleDeleteRows lets an empty execution ID match an empty argument, as it
// does in E2B's script. A script that refuses there is as safe, and passes too.
func lifecycleDeleteRows(owned record) []row {
	legacy := owned.with(lifecycleField, absent)
	t := newTable(owned, executionField, lifecycleField)
	t.addInvalidIDs(deletesOrRefuses, executionField)
	t.add("a legacy record", legacy, t.ownerArgs, deletes)
	t.add("a record whose lifecycle_id is empty", owned.with(lifecycleField, `""`), t.ownerArgs, deletes)
	t.add("a record of another orchestrator", owned.with(orchestratorField, otherID), t.ownerArgs, deletes)
	t.add("a legacy record of another execution", legacy.with(executionField, otherID), t.ownerArgs, refuses)
	t.add("a record with an empty execution_id and another lifecycle_id",
		owned.with(executionField, `""`).with(lifecycleField, otherID), t.argsWith("", executionField), refuses)
	return t.rows
}

func exactDeleteRows(owned record) []row {
	text := owned.String()
	given := []string{text}
	var t table
	t.add("the record whose bytes it was given", owned, given, deletes)
	for _, field := range []string{executionField, lifecycleField, orchestratorField, "sandbox_started_at"} {
		t.add("a record with another "+field, owned.with(field, otherID), given, refuses)
	}
	t.add("a record with one more field", owned.with("added", "1"), given, refuses)
	t.addValue("a record that differs in white space", " "+text, given, refuses)
	t.addValue("a record that differs in letter case", strings.ToUpper(text), given, refuses)
	t.addValue("a value that extends the one given", text+" ", given, refuses)
	t.addValue("a value that starts the one given", text[:len(text)-1], given, refuses)
	t.addValue("an empty value", "", given, refuses)
	t.addValue("an empty value, and an empty argument", "", []string{""}, refuses)
	t.addValue("the bytes of a value that is not JSON", "not JSON", []string{"not JSON"}, deletes)
	t.add("an empty argument", owned, []string{""}, refuses)
	t.add("no argument", owned, nil, refuses)
	return append(t.rows,
		row{name: "no record", keyType: offline.NoKey, args: given, want: findsNothing},
		row{name: "a key that holds a hash", keyType: offline.HashKey, value: text, args: given, want: refuses})
}
