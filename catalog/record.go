package catalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"
	"unicode/utf16"
	"unicode/utf8"
)

// ErrUnverifiable means that a stored value is neither a lifecycle-bearing nor
// a legacy record, so that no delete can tell who owns it.
var ErrUnverifiable = errors.New("the record is unverifiable")

// Record routes one sandbox's traffic to the node that runs it.
type Record struct {
	OrchestratorID string `json:"orchestrator_id"`
	OrchestratorIP string `json:"orchestrator_ip"`
	ExecutionID    string `json:"execution_id"`
	// LifecycleID is empty in a legacy record.
	LifecycleID      string    `json:"lifecycle_id,omitempty"`
	StartedAt        time.Time `json:"sandbox_started_at"`
	MaxLengthInHours int64     `json:"sandbox_max_length_in_hours"`
	// NetworkPlacement is carried without being interpreted.
	NetworkPlacement json.RawMessage `json:"network_placement,omitempty"`
}

// Owner names the one VM that may delete a lifecycle-bearing record.
type Owner struct{ ExecutionID, LifecycleID, OrchestratorID string }

// Owner returns the IDs that the record holds.
func (r Record) Owner() Owner { return Owner{r.ExecutionID, r.LifecycleID, r.OrchestratorID} }

func (o Owner) complete() bool {
	return o.ExecutionID != "" && o.LifecycleID != "" && o.OrchestratorID != ""
}

// encode refuses a record that its owner could not delete afterwards.
func (r Record) encode() ([]byte, error) {
	if r.ExecutionID == "" || r.LifecycleID != "" && r.OrchestratorID == "" {
		return nil, ErrIncompleteOwner
	}
	if !utf8.ValidString(r.ExecutionID) || !utf8.ValidString(r.LifecycleID) || !utf8.ValidString(r.OrchestratorID) {
		return nil, errors.New("an ID is not valid UTF-8")
	}
	value, err := json.Marshal(r)
	if err == nil && len(r.NetworkPlacement) > 0 {
		err = checkForLua(value)
	}
	if err != nil {
		return nil, fmt.Errorf("the record cannot be stored as JSON: %w", err)
	}
	return value, nil
}

// decodeRecord reads a value as the scripts do. It goes through a map, where
// names match exactly and the last duplicate wins; in a struct neither holds.
func decodeRecord(value []byte) (Record, error) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(value, &fields) != nil {
		return Record{}, fmt.Errorf("%w: it is not a JSON object", ErrUnverifiable)
	}
	if err := checkForLua(value); err != nil {
		return Record{}, fmt.Errorf("%w: %w", ErrUnverifiable, err)
	}

	var r Record
	malformed := errors.Join(
		decodeField(fields, "orchestrator_id", &r.OrchestratorID),
		decodeField(fields, "orchestrator_ip", &r.OrchestratorIP),
		decodeField(fields, "execution_id", &r.ExecutionID),
		decodeField(fields, "lifecycle_id", &r.LifecycleID),
		decodeField(fields, "sandbox_started_at", &r.StartedAt),
		decodeField(fields, "sandbox_max_length_in_hours", &r.MaxLengthInHours),
	)
	r.NetworkPlacement = placement(fields["network_placement"])
	if _, bearsLifecycle := fields["lifecycle_id"]; r.ExecutionID == "" || bearsLifecycle && !r.Owner().complete() {
		return Record{}, fmt.Errorf("%w: an owner ID is missing, empty or not a string", ErrUnverifiable)
	}
	return r, malformed
}

func decodeField[T string | int64 | time.Time](fields map[string]json.RawMessage, name string, into *T) error {
	if value, present := fields[name]; present && json.Unmarshal(value, into) != nil {
		return fmt.Errorf("the record's %s is malformed", name)
	}
	return nil
}

// placement takes JSON null, which is what a nil pointer marshals to, for none.
func placement(value json.RawMessage) json.RawMessage {
	if text := bytes.TrimSpace(value); len(text) == 0 || string(text) == "null" {
		return nil
	}
	return value
}

const maxLuaDepth = 1000

// checkForLua takes text that encoding/json accepts, and finds what Redis's
// parser would refuse in it or read differently.
func checkForLua(text []byte) error {
	if !utf8.Valid(text) {
		return errors.New("it is not valid UTF-8")
	}
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			if unit := escapedUnit(text[i:]); utf16.IsSurrogate(unit) {
				i += len(`\u0000`)
				if utf16.DecodeRune(unit, escapedUnit(text[i:])) == utf8.RuneError {
					return errors.New("it escapes half of a surrogate pair")
				}
			}
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			if depth++; depth > maxLuaDepth {
				return fmt.Errorf("it nests deeper than %d", maxLuaDepth)
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	return nil
}

// escapedUnit reads a leading \uXXXX, and is 0 when there is none.
func escapedUnit(text []byte) rune {
	digits, found := bytes.CutPrefix(text, []byte(`\u`))
	if !found {
		return 0
	}
	unit, _ := strconv.ParseUint(string(digits[:4]), 16, 16)
	return rune(unit)
}
