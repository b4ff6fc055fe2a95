package migrate

import (
	"slices"

	"example.com/routegate/migrate/feed"
)

// effect is the most that a command may change in Redis.
type effect int

const (
	readOnly effect = iota
	// repairs loads the scripts, and restores a fence that an open gate should have.
	repairs
	// applies also raises the fence and changes the gate, once every check has passed.
	applies
)

// mode is what a command checks and may change. It is the same in every round.
type mode struct {
	command string
	checks  []Check
	effect  effect
	// feed follows the writes between rounds. It is nil for a command that makes one round.
	feed *feed.Feed
	// apply is set for apply, with or without --dry-run.
	apply *ApplyOptions
}

var everyCheck = []Check{CheckGate, CheckRecords, CheckScripts, CheckPublishers}

func (m mode) makes(check Check) bool { return slices.Contains(m.checks, check) }

func (m mode) afterRollback() bool { return m.apply != nil && m.apply.AfterRollback }

func (m mode) downgrades() bool { return m.apply != nil && m.apply.Downgrade }
