package feed

import (
	"errors"
	"time"

	"example.com/routegate/internal/route"
	"example.com/routegate/migrate/scan"
)

// legacyWriterKeptFor is how long an owner is reported after a legacy write whose record may be gone.
const legacyWriterKeptFor = time.Minute

var errTooManyWriters = errors.New("too many owners write records")

// writers remembers the owners that were seen writing, whether or not their records are still there.
type writers struct {
	seen map[route.Owner]route.Writes
	// wroteLegacy has every owner that the latest round knew, and whether it knew of a recent legacy write.
	wroteLegacy map[route.Owner]bool
}

// add notes a write, and reports whether it is news: a new owner, or the first legacy write of a known one.
func (w *writers) add(r scan.Record) (news bool, err error) {
	owner, legacy := r.Owner(), r.Class == route.Legacy
	if r.Gone() || (owner == route.Owner{} && !legacy) {
		return false, nil
	}
	writes, seen := w.seen[owner]
	if !seen && len(w.seen) == scan.MaxOwners {
		return false, errTooManyWriters
	}
	writes.Note(&r.Record, r.Written)
	w.seen[owner.Clone()] = writes
	knownLegacy, known := w.wroteLegacy[owner]
	return !known || (legacy && !knownLegacy), nil
}

// mergeInto adds the writers to owners. It then forgets them, but for the recent writers of legacy records.
func (w *writers) mergeInto(owners map[route.Owner]route.Holdings, now time.Time) {
	for owner, writes := range w.seen {
		held := owners[owner]
		held.Merge(writes)
		owners[owner] = held
		if now.Sub(writes.LastLegacyWrite) > legacyWriterKeptFor {
			delete(w.seen, owner)
		}
	}
	w.wroteLegacy = make(map[route.Owner]bool, len(owners))
	for owner, held := range owners {
		w.wroteLegacy[owner] = now.Sub(held.LastLegacyWrite) <= legacyWriterKeptFor
	}
}
