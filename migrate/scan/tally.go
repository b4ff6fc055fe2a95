package scan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/routegate/internal/prose"
	"example.com/routegate/internal/route"
)

// MaxOwners is the most distinct owners that a scan keeps track of.
const MaxOwners = 100_000

const (
	sampleKeys = 5
	// sampleKeyLength is how many characters of a key a sample shows.
	sampleKeyLength = 256
)

var errTooManyOwners = fmt.Errorf("the records name more than %s distinct owners", prose.Number(MaxOwners))

// Tally builds a Census from records. It is not safe for concurrent use.
type Tally struct {
	census Census
	// timed says that every record comes with its expiry and the time of its write.
	timed    bool
	owners   map[route.Owner]*Owner
	reasons  map[route.Reason]*Sample
	forecast forecast
}

// NewTally starts a tally of the primaries at the given addresses.
func NewTally(prefix string, addrs []string) *Tally {
	t := &Tally{
		census: Census{Prefix: prefix, Shards: []Shard{}}, timed: true,
		owners: map[route.Owner]*Owner{}, reasons: map[route.Reason]*Sample{},
	}
	for _, addr := range addrs {
		t.shard(addr)
	}
	return t
}

// Add counts records of the primary at addr, but for those that are Gone. It keeps none of their
// memory, and needs no Value. It fails once there are more than MaxOwners owners.
func (t *Tally) Add(addr string, records []Record, now time.Time) error {
	shard := t.shard(addr)
	for i := range records {
		r := &records[i]
		if r.Gone() {
			continue
		}
		owner := t.owner(r.Owner())
		if len(t.owners) > MaxOwners {
			return errTooManyOwners
		}
		t.census.add(r.Class)
		shard.add(r.Class)
		owner.add(r.Class)
		if t.timed {
			owner.noteTimes(r)
		}
		switch {
		case r.Class == route.Unverifiable:
			t.sample(r)
		case r.Class == route.Legacy && r.Expires.IsZero():
			t.census.LegacyWithoutExpiry++
		case r.Class == route.Legacy:
			t.forecast.add(r.Expires, now)
		}
	}
	return nil
}

func (o *Owner) noteTimes(r *Record) {
	if r.Expires.IsZero() {
		o.NeverExpire++
	} else {
		o.FirstWrite, o.LastExpiry = route.Earlier(o.FirstWrite, r.Written), route.Later(o.LastExpiry, r.Expires)
	}
	o.Note(&r.Record, r.Written)
}

func (t *Tally) shard(addr string) *Shard {
	i := slices.IndexFunc(t.census.Shards, func(s Shard) bool { return s.Addr == addr })
	if i < 0 {
		i = len(t.census.Shards)
		t.census.Shards = append(t.census.Shards, Shard{Addr: addr})
	}
	return &t.census.Shards[i]
}

func (t *Tally) owner(named route.Owner) *Owner {
	if named == (route.Owner{}) {
		return &t.census.Unowned
	}
	owner := t.owners[named]
	if owner == nil {
		owner = &Owner{Owner: named.Clone()}
		t.owners[owner.Owner] = owner
	}
	return owner
}

// sample keeps the keys that sort first, so that every scan names the same ones.
func (t *Tally) sample(r *Record) {
	s := t.reasons[r.Reason]
	if s == nil {
		s = &Sample{Reason: r.Reason}
		t.reasons[r.Reason] = s
	}
	s.Count++
	key := r.Key
	if len(key) > sampleKeyLength {
		key = prose.Clip(key[:min(len(key), 4*sampleKeyLength)], sampleKeyLength)
	}
	at, _ := slices.BinarySearch(s.Keys, key)
	if at < sampleKeys {
		s.Keys = slices.Insert(s.Keys, at, strings.Clone(key))
		s.Keys = s.Keys[:min(len(s.Keys), sampleKeys)]
	}
}

// Census is the result. complete says that the tally was given every record.
func (t *Tally) Census(complete bool, now time.Time) Census {
	c := t.census
	c.Complete = complete
	c.LegacyShare = float64(c.Legacy) / float64(max(c.Total, 1))
	c.WithoutOwner = c.Unowned.Legacy
	t.forecast.fill(&c, now)
	c.Reasons = []Sample{}
	for _, reason := range slices.Sorted(maps.Keys(t.reasons)) {
		c.Reasons = append(c.Reasons, *t.reasons[reason])
	}
	c.Owners = make([]Owner, 0, len(t.owners))
	for _, owner := range t.owners {
		c.Owners = append(c.Owners, *owner)
	}
	slices.SortFunc(c.Owners, func(a, b Owner) int { return route.CompareOwners(a.Owner, b.Owner) })
	return c
}
