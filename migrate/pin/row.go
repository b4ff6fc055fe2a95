package pin

import (
	"encoding/json"
	"maps"
	"time"

	"example.com/routegate/migrate/pin/offline"
)

// row is one line of a contract's truth table.
type row struct {
	// name completes "given ...".
	name    string
	keyType offline.KeyType
	// value is the key's string, or the hash's execution_id.
	value string
	// ttl is the key's; 0 is none.
	ttl  time.Duration
	args []string
	want effect
}

// effect is what a script must do with a row's key.
type effect int

const (
	refuses effect = iota
	deletes
	deletesOrRefuses
	findsNothing
)

const (
	executionField    = "execution_id"
	lifecycleField    = "lifecycle_id"
	orchestratorField = "orchestrator_id"
	placementField    = "network_placement"
)

// The scratch owner's IDs, which no real publisher has.
var scratchIDs = map[string]string{
	executionField:    "e0000000-0000-4000-8000-00000000000e",
	lifecycleField:    "a0000000-0000-4000-8000-00000000000a",
	orchestratorField: "c0000000-0000-4000-8000-00000000000c",
}

// record maps field names to JSON.
type record map[string]json.RawMessage

// absent is the value that removes a field from a record.
const absent = ""

// scratchRecord returns the scratch owner's record.
func scratchRecord() record {
	owned := record{}.
		with("orchestrator_ip", quoted("127.0.0.1")).
		with("sandbox_max_length_in_hours", "1").
		with("sandbox_started_at", quoted("2026-01-01T00:00:00Z"))
	for field, id := range scratchIDs {
		owned = owned.with(field, quoted(id))
	}
	return owned
}

func quoted(text string) string { return `"` + text + `"` }

// with returns a copy in which a field holds value, which is JSON or absent.
func (r record) with(field, value string) record {
	changed := maps.Clone(r)
	changed[field] = json.RawMessage(value)
	if value == absent {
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
	text, _ := json.Marshal(r) // every value is JSON written in this package
	return string(text)
}
