package heal

import (
	"time"

	"example.com/routegate/internal/route"
)

const (
	// MaxBytes bounds the records that are remembered. Each counts as its key, its value and entryOverhead.
	MaxBytes      = 512 << 20
	entryOverhead = 250
	// MaxValue is the largest record that is remembered. A stock one has about 300 bytes.
	MaxValue = 16 << 10
	// waitsFor is how long a record that has gone waits for its host to answer.
	waitsFor = time.Hour
)

// reading is one key as a node had it. Its value is empty if there is no route.
type reading struct {
	key, value string
	// expiresAt is in Unix milliseconds by Redis's clock, and 0 for a record that never expires.
	expiresAt int64
	// slack is how many milliseconds later the true expiry may be, if it had to be worked out from a TTL.
	slack int64
}

func (r reading) sameWrite(other reading) bool {
	return r.value == other.value && r.expiresAt <= other.expiresAt+other.slack && other.expiresAt <= r.expiresAt+r.slack
}

func (r reading) expired(now time.Time) bool {
	return r.expiresAt != 0 && r.expiresAt <= now.UnixMilli()
}

// entry is the last record that was seen under a key.
type entry struct {
	reading
	owner     route.Owner
	execution string
	// overwrote is the record of the same execution that this one took the
	// place of, or nil. Only a record that has one can be struck by a late delete.
	overwrote *entry
	// readAt is when it was last seen, and goneAt when it was seen to be gone, or zero.
	readAt, goneAt time.Time
	// listedAt is when its owner last listed its sandbox and execution, or else when it was first seen.
	listedAt time.Time
	// healedAt is set while the record in Redis may be the healer's own write, and confirmed once its host has listed it since.
	healedAt  time.Time
	confirmed bool
}

func (e *entry) size() int {
	if e == nil {
		return 0
	}
	return len(e.key) + len(e.value) + entryOverhead + e.overwrote.size()
}

// sender is the likely sender of a late delete, or nil.
func (e *entry) sender() *route.Owner {
	if e.overwrote == nil {
		return nil
	}
	return &e.overwrote.owner
}

// urgent reports whether its host should be asked at once.
func (e *entry) urgent() bool {
	return e.overwrote != nil && (!e.goneAt.IsZero() || (!e.healedAt.IsZero() && !e.confirmed))
}

// step is what a list calls for.
type step int

const (
	wait step = iota
	forget
	putBack
	confirm
	takeBack
)

// decide is the whole rule. listed says whether the record's own instance lists
// its sandbox and execution, and ended whether as one that has ended, in a list that was asked for at askedAt.
func (e *entry) decide(listed, ended bool, askedAt time.Time) step {
	gone, healed := !e.goneAt.IsZero(), !e.healedAt.IsZero()
	switch {
	case askedAt.Before(e.goneAt), askedAt.Before(e.healedAt):
		return wait // the list is older than what it would have to explain
	case gone && listed && !ended && !e.expired(askedAt):
		return putBack
	case healed && !listed:
		return takeBack // even if it seems gone: a write whose reply was lost may not have been read yet
	case gone:
		return forget
	case healed:
		return confirm
	}
	return wait
}

// records is what the healer remembers. It is not safe for concurrent use.
type records struct {
	byKey map[string]*entry
	// open has, by instance, the entries that have gone or were healed.
	open  map[string]map[*entry]bool
	bytes int
	// overflowedAt is when a record last had to be left out.
	overflowedAt time.Time
}

func newRecords() *records {
	return &records{byKey: map[string]*entry{}, open: map[string]map[*entry]bool{}}
}

// observe takes in a reading. It returns the entry if that has just gone.
func (rs *records) observe(r reading, now time.Time) (gone *entry) {
	known := rs.byKey[r.key]
	switch {
	case known != nil && r.value == "" && known.expired(now):
		rs.remove(known)
	case known != nil && r.value == "" && known.goneAt.IsZero():
		rs.markGone(known, now)
		return known
	case r.value == "":
	case known != nil && known.sameWrite(r):
		known.readAt, known.goneAt = now, time.Time{}
		if known.healedAt.IsZero() {
			rs.close(known)
		}
	default:
		rs.replace(known, r, now)
	}
	return nil
}

func (rs *records) replace(known *entry, r reading, now time.Time) {
	record := route.Classify(r.value)
	e := &entry{reading: r, owner: record.Owner(), execution: record.ExecutionID, readAt: now, listedAt: now}
	if known != nil {
		rs.remove(known)
	}
	if known != nil && known.execution == e.execution {
		e.overwrote = &entry{reading: known.reading, owner: known.owner, execution: known.execution}
	}
	switch {
	case e.owner.ID == "" || e.execution == "" || len(r.value) > MaxValue:
		// No list could vouch for it.
	case rs.bytes >= MaxBytes:
		rs.overflowedAt = now
	default:
		rs.add(e)
	}
}

func (rs *records) add(e *entry) { rs.byKey[e.key], rs.bytes = e, rs.bytes+e.size() }

// forget drops an entry that has gone and is not needed. The record that it overwrote then counts as gone, since its
// owner may still run the sandbox: after a move that was called off, a late write, or a failover that undid a move.
func (rs *records) forget(e *entry, now time.Time) {
	rs.remove(e)
	if earlier := e.overwrote; earlier != nil && earlier.owner != e.owner {
		rs.add(earlier)
		rs.markGone(earlier, now)
	}
}

func (rs *records) markGone(e *entry, now time.Time) {
	e.goneAt = now
	if rs.open[e.owner.ID] == nil {
		rs.open[e.owner.ID] = map[*entry]bool{}
	}
	rs.open[e.owner.ID][e] = true
}

// afterPutBack takes in what came of writing an entry that had gone at goneAt. If the key was
// in use, that is by a later record, which is about to be read, or by some healer's write of this one.
func (rs *records) afterPutBack(e *entry, written bool, err error, goneAt, now time.Time) {
	seenSince := e.readAt.After(goneAt)
	switch {
	case !rs.holds(e):
	case written:
		e.healedAt = now
	case err != nil && !seenSince:
		rs.markGone(e, goneAt) // the write may have been made, so healedAt stays
	}
}

// afterTakeBack takes in what came of deleting an entry.
func (rs *records) afterTakeBack(e *entry, deleted bool, err error, now time.Time) {
	switch {
	case !rs.holds(e):
	case deleted:
		// It counts as gone, like any other: its publisher may have written the very same bytes just before.
		e.healedAt = time.Time{}
		rs.markGone(e, now)
	case err == nil:
		rs.forget(e, now)
	}
}

// holds reports whether an entry is still the last that was seen under its key.
func (rs *records) holds(e *entry) bool { return rs.byKey[e.key] == e }

func (rs *records) remove(e *entry) {
	delete(rs.byKey, e.key)
	rs.bytes -= e.size()
	rs.close(e)
}

func (rs *records) close(e *entry) {
	delete(rs.open[e.owner.ID], e)
	if len(rs.open[e.owner.ID]) == 0 {
		delete(rs.open, e.owner.ID)
	}
}

// sweep forgets the records that have waited too long for their host.
func (rs *records) sweep(now time.Time) {
	for _, entries := range rs.open {
		for e := range entries {
			if !e.goneAt.IsZero() && now.Sub(e.goneAt) > waitsFor {
				rs.remove(e)
			}
		}
	}
}
