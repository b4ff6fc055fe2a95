package gatekeeper

import (
	"cmp"
	"errors"
	"fmt"

	"example.com/routegate/internal/gate"
)

// ErrOtherEnvironment means that the gate belongs to another environment than the caller's.
var ErrOtherEnvironment = errors.New("the gate belongs to another environment")

// Environment returns the environment that a Redis belongs to, or "" if none
// was ever named. The history supplies it where the gate has none: the gate
// may be lost, or last changed by a release that knew no environments.
func Environment(state gate.State, history []HistoryEntry) string {
	name := state.Environment
	for _, entry := range history {
		if !entry.IsNote() {
			name = cmp.Or(name, entry.Environment)
		}
	}
	return name
}

// environmentAfter returns the environment to store with a change. A change that names none keeps the stored one.
func environmentAfter(c Change, state gate.State, history []HistoryEntry) (string, error) {
	stored := Environment(state, history)
	bothNamed := stored != "" && c.Environment != ""
	if bothNamed && stored != c.Environment {
		return "", fmt.Errorf("%w: %.64q, not %.64q", ErrOtherEnvironment, stored, c.Environment)
	}
	return cmp.Or(stored, c.Environment), nil
}
