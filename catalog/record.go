package catalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"example.com/routegate/internal/route"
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

// storedRecord is a record as it is written.
type storedRecord struct {
	Record
	// Nonce makes the bytes of a publisher's legacy record differ from those of
	// any other lifecycle. Readers and the scripts that go by IDs ignore it.
	Nonce string `json:"nonce,omitempty"`
}

// encode refuses a record that its owner could not delete afterwards.
func (r storedRecord) encode() ([]byte, error) {
	legacy := r.ExecutionID != "" && r.LifecycleID == ""
	if !legacy && !r.Owner().complete() {
		return nil, ErrIncompleteOwner
	}
	if !utf8.ValidString(r.ExecutionID) || !utf8.ValidString(r.LifecycleID) || !utf8.ValidString(r.OrchestratorID) {
		return nil, errors.New("an ID is not valid UTF-8")
	}
	value, err := json.Marshal(r)
	if err != nil {
		return nil, fmt.Errorf("the record cannot be stored as JSON: %w", err)
	}
	if len(r.NetworkPlacement) > 0 {
		seen := route.Classify(string(value))
		if seen.Class == route.Unverifiable {
			return nil, fmt.Errorf("the record cannot be stored: %s", seen.Reason)
		}
	}
	return value, nil
}

// decodeRecord takes the IDs as the scripts see them. The other fields go through
// a map, where names match exactly and the last duplicate wins; in a struct neither holds.
func decodeRecord(value []byte) (Record, error) {
	seen := route.Classify(string(value))
	r := Record{OrchestratorID: seen.OrchestratorID, ExecutionID: seen.ExecutionID, LifecycleID: seen.LifecycleID}
	var fields map[string]json.RawMessage
	err := json.Unmarshal(value, &fields)
	r.NetworkPlacement = placement(fields["network_placement"])
	err = errors.Join(err,
		decodeField(fields, "orchestrator_ip", &r.OrchestratorIP),
		decodeField(fields, "sandbox_started_at", &r.StartedAt),
		decodeField(fields, "sandbox_max_length_in_hours", &r.MaxLengthInHours),
	)
	if seen.Class == route.Unverifiable {
		return r, fmt.Errorf("%w: %s", ErrUnverifiable, seen.Reason)
	}
	return r, err
}

func decodeField[T string | int64 | time.Time](fields map[string]json.RawMessage, name string, into *T) error {
	value, present := fields[name]
	if present && json.Unmarshal(value, into) != nil {
		return fmt.Errorf("the record's %s is malformed", name)
	}
	return nil
}

// placement takes JSON null, which is what a nil pointer marshals to, for none.
func placement(value json.RawMessage) json.RawMessage {
	text := bytes.TrimSpace(value)
	if len(text) == 0 || string(text) == "null" {
		return nil
	}
	return value
}
