package migrate

import "time"

const (
	roundPause = time.Second
	// longestScanPause bounds how late a long wait for records notices that they went early.
	longestScanPause = 5 * time.Minute
)

// action is what follows a round.
type action int

const (
	finish action = iota
	openGate
	checkAgain
)

// step is an action. With checkAgain it says when, and with what effort.
type step struct {
	action action
	pause  time.Duration
	effort effort
}

// situation is all that decides what follows a round.
type situation struct {
	now, deadline time.Time
	// commandBegan and roundBegan are when the first round and this one began.
	commandBegan, roundBegan time.Time

	passed bool
	// hopeless is set if no waiting can turn the result into a pass.
	hopeless bool
	// passingSince is the end of the first of the passing rounds in a row.
	passingSince time.Time
	stableFor    time.Duration

	// effort is that of the round, and scanDue is when the next scan is due.
	effort  effort
	scanDue time.Time
	// onlyScans is set for a command that learns nothing new without a scan.
	onlyScans bool
	// expectedPass is when enough records will have expired, and zero if that is not known.
	expectedPass time.Time

	opensGate bool
}

// next decides what follows a round. Passing rounds may go on past the deadline
// to complete stable_for, as they do when there is no --wait at all.
func next(s situation) step {
	stable := s.stableFor == 0 || s.roundBegan.Sub(s.passingSince) >= s.stableFor
	switch {
	case !s.passed && (s.hopeless || !s.now.Before(s.deadline)):
		return step{action: finish}
	case !s.passed && s.onlyScans:
		return step{action: checkAgain, pause: min(s.scanPause(), s.deadline.Sub(s.now)), effort: fromScratch}
	case !s.passed:
		return s.after(min(roundPause, s.deadline.Sub(s.now)))
	case !stable:
		left := s.stableFor - s.now.Sub(s.passingSince)
		if left > roundPause {
			return s.after(roundPause)
		}
		return step{action: checkAgain, pause: max(left, 0), effort: fromScratch}
	case s.effort != fromScratch:
		// A pass never rests on an old scan, or on a host's old answer.
		return step{action: checkAgain, effort: fromScratch}
	case s.opensGate:
		return step{action: openGate}
	}
	return step{action: finish}
}

func (s situation) after(pause time.Duration) step {
	if s.now.Add(pause).Before(s.scanDue) {
		return step{action: checkAgain, pause: pause, effort: reuseScan}
	}
	return step{action: checkAgain, pause: pause, effort: scanAgain}
}

// scanPause spaces the scans of a wait for records to expire. The pause grows with
// the time waited so far, since records also go early when their sandboxes stop,
// and it ends when the pass is expected.
func (s situation) scanPause() time.Duration {
	pause := min(s.now.Sub(s.commandBegan)/10, longestScanPause)
	if !s.expectedPass.IsZero() {
		pause = min(pause, s.expectedPass.Sub(s.now))
	}
	return max(pause, roundPause, s.scanDue.Sub(s.now))
}
