package route

import "time"

// Writes says when an owner last wrote. The times are by this machine's clock, and zero if unknown.
type Writes struct {
	LastWrite, LastLegacyWrite time.Time
	// LastSwitchedWrite is of a lifecycle-bearing record with no network placement,
	// which only a publisher that has switched to lifecycle IDs writes.
	LastSwitchedWrite time.Time
}

// Note takes in one record, which was written at the given time.
func (w *Writes) Note(r *Record, written time.Time) {
	w.LastWrite = Later(w.LastWrite, written)
	switch {
	case r.Class == Legacy:
		w.LastLegacyWrite = Later(w.LastLegacyWrite, written)
	case r.Class == Lifecycle && !r.Placed:
		w.LastSwitchedWrite = Later(w.LastSwitchedWrite, written)
	}
}

// Merge takes in what else is known of the same owner.
func (w *Writes) Merge(other Writes) {
	w.LastWrite = Later(w.LastWrite, other.LastWrite)
	w.LastLegacyWrite = Later(w.LastLegacyWrite, other.LastLegacyWrite)
	w.LastSwitchedWrite = Later(w.LastSwitchedWrite, other.LastSwitchedWrite)
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
