package route_test

import (
	"fmt"
	"testing"
	"time"

	"example.com/routegate/internal/route"
)

func TestWrittenAt(t *testing.T) {
	const none, hour, minute = time.Duration(-1), time.Hour, time.Minute
	now := time.Unix(1e9, 0)
	started := func(ago time.Duration) string { return `"` + now.Add(-ago).Format(time.RFC3339Nano) + `"` }
	for name, c := range map[string]struct {
		started, hours string
		ttl, wantAgo   time.Duration
	}{
		"rewritten since its start":    {started(5 * hour), "24", 23 * hour, hour},
		"a TTL of under whole hours":   {started(minute), "1", 29 * minute, minute},
		"no expiry":                    {started(5 * hour), "0", none, 5 * hour},
		"a TTL beyond its length":      {started(5 * hour), "24", 48 * hour, 5 * hour},
		"a clock that is far ahead":    {started(-hour), "24", 23 * hour, hour},
		"the same, with no expiry":     {started(-hour), "0", none, none},
		"two minutes ahead":            {started(-2 * minute), "24", 23 * hour, hour},
		"two minutes ahead, no expiry": {started(-2 * minute), "0", none, none},
		"no start":                     {"null", "1", 50 * minute, 10 * minute},
		"a length that would wrap":     {`"soon"`, "99999999999", hour, none},
		"a length that is not a count": {"7", `"24"`, hour, none},
	} {
		record := route.Classify(fmt.Sprintf(`{"sandbox_started_at":%s,"sandbox_max_length_in_hours":%s}`, c.started, c.hours))
		var expires, want time.Time
		if c.ttl != none {
			expires = now.Add(c.ttl)
		}
		if c.wantAgo != none {
			want = now.Add(-c.wantAgo)
		}
		if got := record.WrittenAt(expires, now); !got.Equal(want) {
			t.Errorf("%s: written at %v, want %v", name, got, want)
		}
	}
}
