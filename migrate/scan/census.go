package scan

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/routegate/internal/prose"
	"example.com/routegate/internal/route"
)

// MaxOwners is the most distinct owners that a scan keeps track of.
const MaxOwners = 100_000

const sampleKeys = 5

// Counts splits records by class.
type Counts struct {
	Total        int `json:"total"`
	Lifecycle    int `json:"lifecycle"`
	Legacy       int `json:"legacy"`
	Unverifiable int `json:"unverifiable"`
}

func (c *Counts) add(class route.Class) {
	c.Total++
	switch class {
	case route.Lifecycle:
		c.Lifecycle++
	case route.Legacy:
		c.Legacy++
	case route.Unverifiable:
		c.Unverifiable++
	}
}

// Census is what a scan found. Unless it is Complete, its counts prove nothing.
type Census struct {
	Complete bool   `json:"complete"`
	Prefix   string `json:"prefix"`
	Counts
	LegacyShare         float64 `json:"legacy_share"`
	LegacyWithoutExpiry int     `json:"legacy_without_expiry"`
	// LegacyGoneIn is nil when a legacy record never expires, or the scan is not complete.
	LegacyGoneIn *int64   `json:"legacy_gone_in_seconds"`
	LegacyExpiry []Bucket `json:"legacy_expiry"`
	WithoutOwner int      `json:"without_owner"`
	Reasons      []Sample `json:"unverifiable_reasons"`
	Shards       []Shard  `json:"shards"`
	Owners       []Owner  `json:"owners"`
}

// Shard counts the records of one primary.
type Shard struct {
	Addr string `json:"addr"`
	Counts
}

// Owner counts the records that name one publisher process.
type Owner struct {
	ID string `json:"id"`
	IP string `json:"ip"`
	Counts
	// LastLegacyExpiry is when its last expiring legacy record goes, by the local clock.
	LastLegacyExpiry time.Time `json:"-"`
	// NeverExpire, LastWrite and LastLegacyWrite need Options.Expiries. The times are by the local clock.
	NeverExpire                int       `json:"-"`
	LastWrite, LastLegacyWrite time.Time `json:"-"`
}

// Bucket counts the legacy records that expire after the previous bucket's time and within its own.
type Bucket struct {
	WithinSeconds int64 `json:"within_seconds"`
	Count         int   `json:"count"`
}

// Sample counts the unverifiable records of one reason, and names the first few.
type Sample struct {
	Reason route.Reason `json:"reason"`
	Count  int          `json:"count"`
	Keys   []string     `json:"sample_keys"`
}

var bucketEdges = [...]time.Duration{10 * time.Minute, time.Hour, 6 * time.Hour, 12 * time.Hour, 24 * time.Hour}

var errTooManyOwners = fmt.Errorf("the records name more than %s distinct owners", prose.Number(MaxOwners))

// tally gathers a census from concurrent fetchers.
type tally struct {
	mu      sync.Mutex
	census  Census
	owners  map[[2]string]*Owner
	reasons map[route.Reason]*Sample
	buckets [len(bucketEdges) + 1]int
	longest time.Duration
}

func (t *tally) add(shard int, entries []entry) error {
	now := time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range entries {
		e := &entries[i]
		if e.Class == "" {
			continue
		}
		t.census.add(e.Class)
		t.census.Shards[shard].add(e.Class)
		owner := t.owner(e.OrchestratorID, e.OrchestratorIP)
		owner.add(e.Class)
		switch {
		case len(t.owners) > MaxOwners:
			return errTooManyOwners
		case e.Class == route.Unverifiable:
			t.sample(e)
		case e.Class == route.Legacy && e.ttl == noExpiry:
			t.census.LegacyWithoutExpiry++
		case e.Class == route.Legacy:
			ttl := lifetime(e.ttl)
			bucket, _ := slices.BinarySearch(bucketEdges[:], ttl)
			t.buckets[bucket]++
			t.longest = max(t.longest, ttl)
			if expiry := now.Add(ttl); expiry.After(owner.LastLegacyExpiry) {
				owner.LastLegacyExpiry = expiry
			}
		}
	}
	return nil
}

func (t *tally) owner(id, ip string) *Owner {
	owner := t.owners[[2]string{id, ip}]
	if owner == nil {
		owner = &Owner{ID: strings.Clone(id), IP: strings.Clone(ip)} // or each would keep its whole record alive
		t.owners[[2]string{owner.ID, owner.IP}] = owner
	}
	return owner
}

// sample keeps the keys that sort first, so that every scan names the same ones.
func (t *tally) sample(e *entry) {
	s := t.reasons[e.Reason]
	if s == nil {
		s = &Sample{Reason: e.Reason}
		t.reasons[e.Reason] = s
	}
	s.Count++
	if at, _ := slices.BinarySearch(s.Keys, e.key); at < sampleKeys {
		s.Keys = slices.Insert(s.Keys, at, e.key)
		s.Keys = s.Keys[:min(len(s.Keys), sampleKeys)]
	}
}

func (t *tally) finish(complete bool) Census {
	c := t.census
	c.Complete = complete
	c.LegacyShare = float64(c.Legacy) / float64(max(c.Total, 1))
	goneIn := int64(math.Ceil(t.longest.Seconds()))
	if complete && c.LegacyWithoutExpiry == 0 {
		c.LegacyGoneIn = &goneIn
	}
	for i, edge := range bucketEdges {
		c.LegacyExpiry = append(c.LegacyExpiry, Bucket{int64(edge.Seconds()), t.buckets[i]})
	}
	if later := t.buckets[len(bucketEdges)]; later > 0 {
		c.LegacyExpiry = append(c.LegacyExpiry, Bucket{goneIn, later})
	}
	c.Reasons = []Sample{}
	for _, reason := range slices.Sorted(maps.Keys(t.reasons)) {
		c.Reasons = append(c.Reasons, *t.reasons[reason])
	}
	c.Owners = make([]Owner, 0, len(t.owners))
	for _, owner := range t.owners {
		if owner.ID == "" && owner.IP == "" {
			c.WithoutOwner = owner.Legacy
		} else {
			c.Owners = append(c.Owners, *owner)
		}
	}
	slices.SortFunc(c.Owners, func(a, b Owner) int { return cmp.Or(prose.Compare(a.IP, b.IP), cmp.Compare(a.ID, b.ID)) })
	return c
}
