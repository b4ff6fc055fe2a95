// Package route reads a route record as the delete scripts do. It is the one
// classifier, shared by the scan and the catalog, and needs only the standard library.
package route

// Class is what the built-in scripts would make of a record.
type Class string

// The classes.
const (
	Lifecycle    Class = "lifecycle"
	Legacy       Class = "legacy"
	Unverifiable Class = "unverifiable"
)

// Reason says why a record is unverifiable.
type Reason string

// The reasons.
const (
	WrongType       Reason = "the key does not hold a string"
	NotJSON         Reason = "the value is not strict JSON"
	NotForLua       Reason = "the JSON has a lone surrogate or nests past 1,000 levels"
	NotObject       Reason = "the value is not a JSON object"
	BadExecution    Reason = "execution_id is missing, empty or not a string"
	BadLifecycle    Reason = "lifecycle_id is empty or not a string"
	BadOrchestrator Reason = "orchestrator_id is missing, empty or not a string"
)

// The reasons for which a scan does not judge a record. Classify never gives them, and a script may still delete such a record.
const (
	TooLarge   Reason = "the value is larger than 1 MiB"
	KeyTooLong Reason = "the key is longer than 1,024 bytes"
	IDTooLong  Reason = "an ID or address is longer than 256 bytes"
)

// OverLimit reports whether the reason is one of a scan's limits, which says nothing about what a script would do.
func (r Reason) OverLimit() bool { return r == TooLarge || r == KeyTooLong || r == IDTooLong }

// Record is a classified route record. An ID that is not a string reads as empty.
type Record struct {
	Class          Class  `json:"class"`
	Reason         Reason `json:"reason,omitempty"`
	ExecutionID    string `json:"execution_id,omitempty"`
	LifecycleID    string `json:"lifecycle_id,omitempty"`
	OrchestratorID string `json:"orchestrator_id,omitempty"`
	OrchestratorIP string `json:"orchestrator_ip,omitempty"`
	// HasLifecycleKey is set if the object has that key, with any value.
	HasLifecycleKey bool `json:"-"`
	// Placed is set if it has a network placement. Even an old build then writes a lifecycle ID.
	Placed bool `json:"-"`
	// StartedAt and MaxHours are the JSON text of sandbox_started_at and sandbox_max_length_in_hours.
	StartedAt, MaxHours string `json:"-"`
}

// Classify reads a value as Redis's cjson does: keys are compared exactly after
// unescaping, the last duplicate wins even when it is null, and bytes that are
// not UTF-8 are kept. Unlike cjson, it accepts only strict JSON.
//
// The IDs share memory with value.
func Classify(value string) Record {
	p := parser{text: value}
	start := p.space(0)
	end := p.value(start, 0)
	if end < 0 || p.space(end) != len(value) {
		return Record{Class: Unverifiable, Reason: NotJSON}
	}
	r := p.record
	r.Class = Unverifiable
	switch {
	case p.beyondLua:
		r.Reason = NotForLua
	case value[start] != '{':
		r.Reason = NotObject
	case r.ExecutionID == "":
		r.Reason = BadExecution
	case !r.HasLifecycleKey:
		r.Class = Legacy
	case r.LifecycleID == "":
		r.Reason = BadLifecycle
	case r.OrchestratorID == "":
		r.Reason = BadOrchestrator
	default:
		r.Class = Lifecycle
	}
	return r
}

// keep notes a top-level member, whose value lies between start and end.
func (p *parser) keep(name string, start, end int) {
	switch name {
	case "execution_id":
		p.record.ExecutionID = p.id(start, end)
	case "lifecycle_id":
		p.record.HasLifecycleKey = true
		p.record.LifecycleID = p.id(start, end)
	case "orchestrator_id":
		p.record.OrchestratorID = p.id(start, end)
	case "orchestrator_ip":
		p.record.OrchestratorIP = p.id(start, end)
	case "network_placement":
		p.record.Placed = p.at(start) != 'n' // null
	case "sandbox_started_at":
		p.record.StartedAt = p.text[start:end]
	case "sandbox_max_length_in_hours":
		p.record.MaxHours = p.text[start:end]
	}
}

// id returns the value that was read last if it is a string, and otherwise "".
func (p *parser) id(start, end int) string {
	if p.at(start) != '"' {
		return ""
	}
	return p.unquote(start, end)
}
