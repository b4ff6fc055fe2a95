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
		"a pass on an old scan":    {func(s *situation) { s.opensGate, s.effort = true, scanAgain }, step{checkAgain, 0, fromScratch}},
		"no pass, with time left":  {func(s *situation) { s.passed = false }, step{checkAgain, time.Second, reuseScan}},
		"no pass, and a scan due":  {func(s *situation) { s.passed, s.scanDue = false, in(time.Second) }, step{checkAgain, time.Second, scanAgain}},
		"no pass, at the deadline": {func(s *situation) { s.passed, s.deadline = false, now }, step{action: finish}},
		"no pass, near the deadline": {
			func(s *situation) { s.passed, s.deadline = false, in(time.Millisecond) }, step{checkAgain, time.Millisecond, reuseScan},
		},
		"no hope": {func(s *situation) { s.passed, s.hopeless = false, true }, step{action: finish}},
		"not yet stable, past the deadline": {
			func(s *situation) { s.stableFor, s.deadline = time.Minute, in(-time.Hour) }, step{checkAgain, time.Second, reuseScan},
		},
		"nearly stable": {
			func(s *situation) { s.stableFor, s.passingSince = time.Minute, in(time.Millisecond-time.Minute) },
			step{checkAgain, time.Millisecond, fromScratch},
		},
		"stable only since the round began": {
			func(s *situation) {
				s.stableFor, s.passingSince, s.roundBegan = time.Minute, in(-time.Minute), in(-time.Second)
			},
			step{checkAgain, 0, fromScratch},
		},
		"stable": {func(s *situation) { s.stableFor, s.passingSince = time.Minute, in(-time.Minute) }, step{action: finish}},
		"a young wait for records": {
			func(s *situation) { s.passed, s.onlyScans, s.scanDue = false, true, now }, step{checkAgain, time.Second, fromScratch},
		},
		"a slow scan": {func(s *situation) { s.passed, s.onlyScans = false, true }, step{checkAgain, 9 * time.Second, fromScratch}},
		"a long wait for records": {
			func(s *situation) { s.passed, s.onlyScans, s.commandBegan = false, true, in(-10*time.Hour) },
			step{checkAgain, longestScanPause, fromScratch},
		},
		"records about to expire": {
			func(s *situation) {
				s.passed, s.onlyScans, s.commandBegan, s.expectedPass = false, true, in(-10*time.Hour), in(time.Minute)
			},
			step{checkAgain, time.Minute, fromScratch},
		},
	} {
		s := situation{
			now: now, deadline: in(time.Hour), commandBegan: now, roundBegan: now,
			passed: true, passingSince: now, effort: fromScratch, scanDue: in(9 * time.Second),
		}
		c.change(&s)
		if got := next(s); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
