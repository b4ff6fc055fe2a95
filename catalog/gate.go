package catalog

import "example.com/routegate/internal/gate"

// GateState is the gate as a publisher last read it. Epoch 0 means that there is no gate.
type GateState = gate.State

// RequirementError means that the gate is open and this build does not meet its requirement.
type RequirementError = gate.RequirementError

var (
	// ErrGateUnreadable means that the gate's key holds something other than a gate.
	ErrGateUnreadable = gate.ErrUnreadable
	// ErrGateNewer means that a later release of routegate wrote the gate.
	ErrGateNewer = gate.ErrNewer
	// ErrRegistryFull means that Redis holds too many heartbeats that may not be pruned.
	ErrRegistryFull = gate.ErrRegistryFull
)
