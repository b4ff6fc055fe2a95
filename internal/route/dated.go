package route

import "time"

// ShowsWriteTime reports whether a record, given its expiry (zero for none), would look newer if it were written again.
func (r *Record) ShowsWriteTime(expires, now time.Time) bool {
	return !r.writtenByTTL(expires, now).IsZero()
}
