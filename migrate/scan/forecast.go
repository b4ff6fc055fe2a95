package scan

import (
	"math"
	"math/bits"
	"slices"
	"time"

	"example.com/routegate/internal/route"
)

var bucketEdges = [...]time.Duration{10 * time.Minute, time.Hour, 6 * time.Hour, 12 * time.Hour, 24 * time.Hour}

// stepBits divides each doubling of a TTL into 32 steps, so a forecast is late by 3% at most.
const stepBits = 5

// forecast notes when legacy records expire, in a fixed amount of memory.
type forecast struct {
	buckets [len(bucketEdges) + 1]int
	steps   [(64 - stepBits) << stepBits]struct {
		count int
		last  time.Time
	}
}

// drainStep says that count more legacy records will have expired after a time.
type drainStep struct {
	count int
	after time.Duration
}

func (f *forecast) add(expires, now time.Time) {
	ttl := max(expires.Sub(now), 0)
	bucket, _ := slices.BinarySearch(bucketEdges[:], ttl)
	f.buckets[bucket]++

	dropped := max(bits.Len64(uint64(ttl))-stepBits-1, 0)
	step := &f.steps[dropped<<stepBits+int(ttl>>dropped)]
	step.count++
	step.last = route.Later(step.last, expires)
}

// fill writes the forecast into a census whose counts are set.
func (f *forecast) fill(c *Census, now time.Time) {
	var longest time.Duration
	for _, step := range &f.steps {
		if step.count > 0 {
			longest = max(longest, step.last.Sub(now))
			c.drain = append(c.drain, drainStep{step.count, longest})
		}
	}
	seconds := int64(math.Ceil(longest.Seconds()))
	if c.Complete && c.LegacyWithoutExpiry == 0 {
		c.LegacyGoneIn = &seconds
	}
	if c.Complete && len(c.drain) > 0 {
		c.LastLegacyExpiryIn = &seconds
	}
	for i, edge := range bucketEdges {
		c.LegacyExpiry = append(c.LegacyExpiry, Bucket{int64(edge.Seconds()), f.buckets[i]})
	}
	if beyond := f.buckets[len(bucketEdges)]; beyond > 0 {
		c.LegacyExpiry = append(c.LegacyExpiry, Bucket{seconds, beyond})
	}
}

// LegacyWithinLimitIn is how long after the scan at most limit legacy records will be left, if no more
// are written. It reports false if expiry alone will never get there, or the scan is not complete.
func (c Census) LegacyWithinLimitIn(limit int) (time.Duration, bool) {
	left, wait := c.Legacy, time.Duration(0)
	for _, step := range c.drain {
		if left > limit {
			left, wait = left-step.count, step.after
		}
	}
	if !c.Complete || left > limit {
		return 0, false
	}
	return wait, true
}
