package feed

import (
	"strings"
	"time"
	"unique"

	"example.com/routegate/internal/route"
	"example.com/routegate/migrate/scan"
)

// MaxMirrored is the most records that a feed keeps a copy of. Past it, only a scan counts them.
const MaxMirrored = 2_000_000

// mirror holds what a census needs of every record, as one scan and the changes since then show it.
type mirror struct {
	prefix string
	shards []string
	// records is keyed without the prefix.
	records map[string]mirrored
	// scanned is set once the scan has visited every record.
	scanned bool
}

// kind is what many records have in common. Its class is empty for a key that is gone.
type kind struct {
	shard  string
	owner  route.Owner
	class  route.Class
	reason route.Reason
	placed bool
}

// mirrored has its times in Unix milliseconds, with 0 for none.
type mirrored struct {
	kind             unique.Handle[kind]
	expires, written int64
}

func mirroredOf(shard string, r scan.Record) mirrored {
	millis := func(t time.Time) int64 {
		if t.IsZero() {
			return 0
		}
		return t.UnixMilli()
	}
	// unique.Make copies the strings that it keeps.
	return mirrored{unique.Make(kind{shard, r.Owner(), r.Class, r.Reason, r.Placed}), millis(r.Expires), millis(r.Written)}
}

// addScanned keeps a record from the scan, unless the feed has read its key since the scan began:
// the scan may have read it earlier, and any later change comes through the feed too.
func (m *mirror) addScanned(shard string, r scan.Record) {
	id := strings.TrimPrefix(r.Key, m.prefix)
	if _, changed := m.records[id]; !changed {
		m.records[strings.Clone(id)] = mirroredOf(shard, r)
	}
}

// addChanged keeps a record from the feed. While the scan runs, it also remembers that a key is gone.
func (m *mirror) addChanged(shard string, r scan.Record) {
	id := strings.TrimPrefix(r.Key, m.prefix)
	if r.Gone() && m.scanned {
		delete(m.records, id)
		return
	}
	m.records[strings.Clone(id)] = mirroredOf(shard, r)
}

// census counts the records that have not expired, and forgets the rest.
func (m *mirror) census(now time.Time) (scan.Census, error) {
	moment := func(millis int64) time.Time {
		if millis == 0 {
			return time.Time{}
		}
		return time.UnixMilli(millis)
	}
	tally := scan.NewTally(m.prefix, m.shards)
	one := make([]scan.Record, 1)
	for id, r := range m.records {
		k := r.kind.Value()
		expired := r.expires != 0 && r.expires < now.UnixMilli()
		if k.class == "" || expired {
			delete(m.records, id)
			continue
		}
		one[0] = scan.Record{
			Record:  route.Record{Class: k.class, Reason: k.reason, Placed: k.placed, OrchestratorID: k.owner.ID, OrchestratorIP: k.owner.IP},
			Expires: moment(r.expires), Written: moment(r.written),
		}
		if k.class == route.Unverifiable {
			one[0].Key = m.prefix + id // only these are named in a census
		}
		if err := tally.Add(k.shard, one, now); err != nil {
			return scan.Census{}, err
		}
	}
	return tally.Census(true, now), nil
}
