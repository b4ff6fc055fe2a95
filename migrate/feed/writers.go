package feed

import (
	"errors"
	"strings"
	"time"

	"example.com/routegate/internal/route"
	"example.com/routegate/migrate/scan"
)

// legacyWriterKeptFor is how long an owner is reported after a legacy write whose record may be gone.
const legacyWriterKeptFor = time.Minute

var errTooManyWriters = errors.New("too many owners write records")

type ownerKey struct{ id, ip string }

// writers remembers the owners that were seen writing, whether or not their records are still there.
type writers struct {
	seen map[ownerKey]*scan.Owner
	// wroteLegacy has every owner that the latest round knew, and whether it knew of a recent legacy write.
	wroteLegacy map[ownerKey]bool
}

// add notes a write, and reports whether it is news: a new owner, or the first legacy write of a known one.
func (w *writers) add(r scan.Record) (news bool, err error) {
	key := ownerKey{r.OrchestratorID, r.OrchestratorIP}
	legacy := r.Class == route.Legacy
	if r.Gone() || (key == ownerKey{} && !legacy) {
		return false, nil
	}
	owner := w.seen[key]
	if owner == nil {
		if len(w.seen) == scan.MaxOwners {
			return false, errTooManyWriters
		}
		owner = &scan.Owner{ID: strings.Clone(key.id), IP: strings.Clone(key.ip)}
		w.seen[ownerKey{owner.ID, owner.IP}] = owner
	}
	owner.Note(&r.Record, r.Written)
	knownLegacy, known := w.wroteLegacy[key]
	return !known || (legacy && !knownLegacy), nil
}

// mergeInto adds the writers to a census's owners, which keep their order. It then
// forgets them, but for the recent writers of legacy records.
func (w *writers) mergeInto(owners []scan.Owner, now time.Time) []scan.Owner {
	position := make(map[ownerKey]int, len(owners))
	for i, owner := range owners {
		position[ownerKey{owner.ID, owner.IP}] = i
	}
	for key, writer := range w.seen {
		if i, listed := position[key]; listed {
			owners[i].Merge(writer.Writes)
		} else {
			owners = append(owners, *writer)
		}
		if now.Sub(writer.LastLegacyWrite) > legacyWriterKeptFor {
			delete(w.seen, key)
		}
	}
	w.wroteLegacy = make(map[ownerKey]bool, len(owners))
	for _, owner := range owners {
		w.wroteLegacy[ownerKey{owner.ID, owner.IP}] = now.Sub(owner.LastLegacyWrite) <= legacyWriterKeptFor
	}
	return owners
}
