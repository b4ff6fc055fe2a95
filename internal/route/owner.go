package route

import (
	"cmp"
	"strings"
	"time"
)

// Owner is the publisher process that a record names. Either part may be empty or hostile text.
type Owner struct {
	ID string `json:"id"`
	IP string `json:"ip"`
}

// Owner shares the record's memory. It is zero for a record that names no owner.
func (r *Record) Owner() Owner { return Owner{r.OrchestratorID, r.OrchestratorIP} }

// Clone returns a copy that shares no memory.
func (o Owner) Clone() Owner { return Owner{strings.Clone(o.ID), strings.Clone(o.IP)} }

// Name is the instance ID, or the address of an owner that has none.
func (o Owner) Name() string { return cmp.Or(o.ID, o.IP) }

// CompareOwners orders owners by the text of their address, and then by ID.
func CompareOwners(a, b Owner) int { return cmp.Or(cmp.Compare(a.IP, b.IP), cmp.Compare(a.ID, b.ID)) }

// Holdings are the records of one owner.
type Holdings struct {
	// Records is 0 for an owner that was seen writing, and whose records have gone since.
	Records int
	// Legacy and NeverExpire count some of them.
	Legacy, NeverExpire int
	// LastExpiry is when the last of those that expire does so.
	LastExpiry time.Time
	// FirstWrite is when the oldest of those that expire was written. Only a TTL dates a write by Redis's clock.
	FirstWrite time.Time
	Writes
}

// Add takes in more records.
func (h *Holdings) Add(other Holdings) {
	h.Records += other.Records
	h.Legacy += other.Legacy
	h.NeverExpire += other.NeverExpire
	h.LastExpiry = Later(h.LastExpiry, other.LastExpiry)
	h.FirstWrite = Earlier(h.FirstWrite, other.FirstWrite)
	h.Merge(other.Writes)
}

// Writes says what an owner has written. The times are by this machine's clock, and zero if unknown.
type Writes struct {
	LastWrite, LastLegacyWrite time.Time
	// ShowsFix is set if it wrote a lifecycle ID without a network placement, which no old build does.
	ShowsFix     bool
	LastFixWrite time.Time
}

// Note takes in one record, which was written at the given time.
func (w *Writes) Note(r *Record, written time.Time) {
	w.LastWrite = Later(w.LastWrite, written)
	switch {
	case r.Class == Legacy:
		w.LastLegacyWrite = Later(w.LastLegacyWrite, written)
	case r.Class == Lifecycle && !r.Placed:
		w.ShowsFix, w.LastFixWrite = true, Later(w.LastFixWrite, written)
	}
}

// Merge takes in what else is known of the same owner.
func (w *Writes) Merge(other Writes) {
	w.LastWrite = Later(w.LastWrite, other.LastWrite)
	w.LastLegacyWrite = Later(w.LastLegacyWrite, other.LastLegacyWrite)
	w.ShowsFix = w.ShowsFix || other.ShowsFix
	w.LastFixWrite = Later(w.LastFixWrite, other.LastFixWrite)
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Earlier returns the earlier of two times. A zero time is not known, and loses.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
