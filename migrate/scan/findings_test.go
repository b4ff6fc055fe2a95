package scan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/routegate/internal/route"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/plans"
)

const never = time.Duration(0)

// legacyWithTTLs is the census of one legacy record for each TTL.
func legacyWithTTLs(t *testing.T, ttls ...time.Duration) scan.Census {
	now, tally := time.Unix(1e9, 0), scan.NewTally("p:", nil)
	for _, ttl := range ttls {
		r := scan.Record{Record: route.Record{Class: route.Legacy, OrchestratorID: "a"}}
		if ttl != never {
			r.Expires = now.Add(ttl)
		}
		if err := tally.Add("node", []scan.Record{r}, now); err != nil {
			t.Fatal(err)
		}
	}
	return tally.Census(true, now)
}

func TestForecast(t *testing.T) {
	const century = 100 * 365 * 24 * time.Hour
	c := legacyWithTTLs(t, time.Hour, never, century, time.Second, time.Hour)
	for limit, want := range map[int]time.Duration{5: 0, 4: time.Second, 3: time.Hour, 2: time.Hour, 1: century} {
		if got, ok := c.LegacyWithinLimitIn(limit); !ok || got != want {
			t.Errorf("at most %d are left in %v, %v; want %v", limit, got, ok, want)
		}
	}
	if _, ok := c.LegacyWithinLimitIn(0); ok {
		t.Error("one record never expires")
	}
	if c.LegacyGoneIn != nil || *c.LastLegacyExpiryIn != int64(century.Seconds()) {
		t.Errorf("gone in %v, the last expiry in %v", c.LegacyGoneIn, *c.LastLegacyExpiryIn)
	}
}

func TestJudge(t *testing.T) {
	expiring, lasting := legacyWithTTLs(t, time.Hour, time.Hour), legacyWithTTLs(t, time.Hour, never)
	doubtful := expiring
	doubtful.Unverifiable = 1
	for name, c := range map[string]struct {
		census      scan.Census
		limits      plans.Records
		want        string
		advisesWait bool
	}{
		"within the limit":             {expiring, plans.Records{MaxLegacy: new(2)}, "[]", false},
		"draining":                     {expiring, plans.Records{MaxLegacy: new(0)}, "[fail records-legacy]", true},
		"never draining":               {lasting, plans.Records{MaxLegacy: new(0)}, "[fail records-legacy warn records-legacy-no-expiry]", false},
		"draining far enough":          {lasting, plans.Records{MaxLegacy: new(1)}, "[fail records-legacy warn records-legacy-no-expiry]", true},
		"unverifiable adds up":         {doubtful, plans.Records{MaxLegacy: new(2)}, "[fail records-legacy warn records-unverifiable]", true},
		"unverifiable alone is over":   {doubtful, plans.Records{MaxLegacy: new(0)}, "[fail records-legacy warn records-unverifiable]", false},
		"unverifiable has its limit":   {doubtful, plans.Records{MaxLegacy: new(2), MaxUnverifiable: new(1)}, "[warn records-unverifiable]", false},
		"nothing found, under a limit": {legacyWithTTLs(t), plans.Records{MaxOrphaned: new(0)}, "[unknown records-none]", false},
	} {
		var got []string
		advisesWait := false
		for _, f := range c.census.Judge(c.limits, false) {
			got = append(got, fmt.Sprintf("%s %s", f.Level, f.Code))
			advisesWait = advisesWait || strings.Contains(f.Hint, "wait")
		}
		if fmt.Sprint(got) != c.want || advisesWait != c.advisesWait {
			t.Errorf("%s: got %v, and advice to wait is %v", name, got, advisesWait)
		}
	}
}
