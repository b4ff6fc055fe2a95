package route

import (
	"strconv"
	"strings"
	"time"
)

// clockLead is how far a publisher's clock may be ahead before its start times say nothing.
const clockLead = time.Minute

// WrittenAt estimates when a record was last written, given its expiry (zero for none).
// It is never after now, and zero if the record does not tell.
//
// A publisher sets the TTL to the sandbox's maximum length at each write, so that length before the
// expiry is the time of the write. No write precedes the sandbox's start, which is the better estimate
// when the TTL was shorter than the stated length, and the only one when it is longer or there is none.
func (r *Record) WrittenAt(expires, now time.Time) time.Time {
	byTTL := r.writtenByTTL(expires, now)
	started, _ := time.Parse(time.RFC3339, strings.Trim(r.StartedAt, `"`)) // zero if it is no time
	startIsDoubtful := started.After(now.Add(clockLead))
	switch {
	case startIsDoubtful, !started.After(byTTL):
		return byTTL
	case started.After(now):
		return now
	default:
		return started
	}
}

func (r *Record) writtenByTTL(expires, now time.Time) time.Time {
	const hourBits = 21 // 239 years, which a time.Duration holds
	hours, err := strconv.ParseUint(r.MaxHours, 10, hourBits)
	if err != nil || expires.IsZero() {
		return time.Time{}
	}
	written := expires.Add(-time.Duration(hours) * time.Hour)
	if written.After(now) {
		return time.Time{}
	}
	return written
}
