package migrate

import (
	"testing"
	"time"
)

func TestWhatFollowsARound(t *testing.T) {
	now := time.Unix(1e9, 0)
	in := now.Add
	for name, c := range map[string]struct {
		change func(*situation)
		want   step
	}{
		"a pass":                   {func(*situation) {}, step{action: finish}},
		"a pass of apply":          {func(s *situation) { s.opensGate = true }, step{action: openGate}},
		"a pass on an old scan":    {func(s *situation) { s.opensGate, s.scanned = true, false }, step{checkAgain, 0, true}},
		"no pass, with time left":  {func(s *situation) { s.passed = false }, step{checkAgain, time.Second, false}},
		"no pass, and a scan due":  {func(s *situation) { s.passed, s.scanDue = false, in(time.Second) }, step{checkAgain, time.Second, true}},
		"no pass, at the deadline": {func(s *situation) { s.passed, s.deadline = false, now }, step{action: finish}},
		"no pass, near the deadline": {
			func(s *situation) { s.passed, s.deadline = false, in(time.Millisecond) }, step{checkAgain, time.Millisecond, false},
		},
		"no hope": {func(s *situation) { s.passed, s.hopeless = false, true }, step{action: finish}},
		"not yet stable, past the deadline": {
			func(s *situation) { s.stableFor, s.deadline = time.Minute, in(-time.Hour) }, step{checkAgain, time.Second, false},
		},
		"nearly stable": {
			func(s *situation) { s.stableFor, s.passingSince = time.Minute, in(time.Millisecond-time.Minute) },
			step{checkAgain, time.Millisecond, true},
		},
		"stable only since the round began": {
			func(s *situation) {
				s.stableFor, s.passingSince, s.roundBegan = time.Minute, in(-time.Minute), in(-time.Second)
			},
			step{checkAgain, 0, true},
		},
		"stable": {func(s *situation) { s.stableFor, s.passingSince = time.Minute, in(-time.Minute) }, step{action: finish}},
		"a young wait for records": {
			func(s *situation) { s.passed, s.onlyScans, s.scanDue = false, true, now }, step{checkAgain, time.Second, true},
		},
		"a slow scan": {func(s *situation) { s.passed, s.onlyScans = false, true }, step{checkAgain, 9 * time.Second, true}},
		"a long wait for records": {
			func(s *situation) { s.passed, s.onlyScans, s.commandBegan = false, true, in(-10*time.Hour) },
			step{checkAgain, longestScanPause, true},
		},
		"records about to expire": {
			func(s *situation) {
				s.passed, s.onlyScans, s.commandBegan, s.expectedPass = false, true, in(-10*time.Hour), in(time.Minute)
			},
			step{checkAgain, time.Minute, true},
		},
	} {
		s := situation{
			now: now, deadline: in(time.Hour), commandBegan: now, roundBegan: now,
			passed: true, passingSince: now, scanned: true, scanDue: in(9 * time.Second),
		}
		c.change(&s)
		if got := next(s); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
