package scan

import (
	"slices"
	"time"

	"example.com/routegate/internal/route"
)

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
	LegacyGoneIn *int64 `json:"legacy_gone_in_seconds"`
	// LastLegacyExpiryIn is when the last of the legacy records that do expire goes. It is nil if there is none, or the scan is not complete.
	LastLegacyExpiryIn *int64   `json:"last_legacy_expiry_in_seconds"`
	LegacyExpiry       []Bucket `json:"legacy_expiry"`
	WithoutOwner       int      `json:"without_owner"`
	Reasons            []Sample `json:"unverifiable_reasons"`
	Shards             []Shard  `json:"shards"`
	Owners             []Owner  `json:"owners"`
	// Unowned counts the records that name no owner.
	Unowned Owner `json:"-"`
	// Orphaned counts the records whose sandbox is gone. A scan cannot tell, so both are nil until the publishers are judged.
	Orphaned              *int `json:"orphaned,omitempty"`
	OrphanedWithoutExpiry *int `json:"orphaned_without_expiry,omitempty"`

	// drain lists the expiring legacy records, soonest first.
	drain []drainStep
}

// Shard counts the records of one primary.
type Shard struct {
	Addr string `json:"addr"`
	Counts
}

// Owner counts the records that name one publisher process.
type Owner struct {
	route.Owner
	Counts
	// The rest needs Options.Expiries. NeverExpire counts records of every class.
	NeverExpire  int       `json:"-"`
	LastExpiry   time.Time `json:"-"`
	FirstWrite   time.Time `json:"-"`
	route.Writes `json:"-"`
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

// Holdings gives the records of each owner. Those that name none are under the zero Owner.
func (c Census) Holdings() map[route.Owner]route.Holdings {
	all := make(map[route.Owner]route.Holdings, len(c.Owners)+1)
	for _, o := range append(slices.Clip(c.Owners), c.Unowned) {
		all[o.Owner] = route.Holdings{
			Records: o.Total, Legacy: o.Legacy, NeverExpire: o.NeverExpire, LastExpiry: o.LastExpiry, FirstWrite: o.FirstWrite, Writes: o.Writes,
		}
	}
	return all
}
