package shards

import "slices"

// Cause is the kind of a fault.
type Cause int

// The causes.
const (
	OtherError Cause = iota
	Unreachable
	BadTLS
	BadLogin
	Denied
	Unavailable
	OutOfMemory
	// Unsettled is a failover, a restart or a slot move.
	Unsettled
	// Mismatch is a node that is not what it was taken for.
	Mismatch
)

// Fault says why a node could not be used.
type Fault struct {
	Node  string
	Cause Cause
	// Optional is set for a replica that the plan can do without.
	Optional bool
	// What follows the node's name in a sentence, and Hint is the next step.
	What, Hint string

	name string
}

// Error makes a fault usable as an error.
func (f Fault) Error() string { return f.name + " " + f.What }

// Transient reports whether the fault blocks, and may well be gone in a moment.
func (f Fault) Transient() bool {
	return !f.Optional && (f.Cause == Unreachable || f.Cause == Unavailable || f.Cause == Unsettled)
}

// Faults are those of one piece of work.
type Faults []Fault

// Block reports whether the work is incomplete.
func (fs Faults) Block() bool {
	return slices.ContainsFunc(fs, func(f Fault) bool { return !f.Optional })
}
