// Package audit compares the routes in Redis with what the hosts say they are running.
//
// A list and a record are never read at the same instant, so a route counts as wrong only if it stays so over several looks.
package audit

import (
	"example.com/routegate/internal/route"
	"example.com/routegate/verify"
)

// State is what a route comes to.
type State string

// The states.
const (
	Right State = "right"
	// Missing is a running sandbox with no record, and Elsewhere one whose record is for another host or execution.
	Missing   State = "missing"
	Elsewhere State = "elsewhere"
	// Confirmed is an orphan by the word of its host. Presumed is one whose owner is replaced or waived, with no list to confirm it.
	Confirmed State = "confirmed"
	Presumed  State = "presumed"
	// NotKnown is a record whose owner is silent, or failed to give its list.
	NotKnown State = "unknown"
	// Unchecked is a record whose owner runs, and has no list to give or was not asked for it.
	Unchecked State = "unchecked"
)

// Orphan reports whether the state is that of a record whose sandbox is gone.
func (s State) Orphan() bool { return s == Confirmed || s == Presumed }

// facts are all that decides about one record.
type facts struct {
	// ownerLists: its owner lists that sandbox and execution.
	ownerLists bool
	// listed: some publisher lists its sandbox or its execution. needsRoute: one lists the sandbox as not ended.
	listed, needsRoute bool
	// ownerGaveList is also set if the owner was replaced by a stock publisher that gave one.
	ownerGaveList bool
	// ownerGone: it is replaced or waived, or the record names none.
	ownerGone, ownerless bool
	// ownerRuns: it reports, and no list of it failed.
	ownerRuns bool
}

// judge answers one question: is this sandbox running? The first row that fits decides.
func judge(f facts) State {
	ruledOut := f.ownerGaveList || f.ownerGone
	switch {
	case f.ownerLists:
		return Right
	case f.needsRoute && ruledOut:
		return Elsewhere
	case f.ownerless, f.listed && ruledOut:
		return Unchecked
	case f.ownerGaveList:
		return Confirmed
	case f.ownerGone:
		return Presumed
	case f.ownerRuns:
		return Unchecked
	}
	return NotKnown
}

// ownerFacts fills in what follows from the owner alone. lister is the list that speaks for it, or "".
func ownerFacts(o route.Owner, roster verify.Roster, fleetWritesHere bool) (f facts, lister string) {
	if o == (route.Owner{}) {
		return facts{ownerGone: true, ownerless: true}, ""
	}
	standing := roster.Owners[o]
	own := roster.Lists[standing.Lister]
	switch {
	case standing.ByAddress:
		// An answer with no instance ID cannot vouch for a record that has one.
		return facts{ownerRuns: o.ID == ""}, standing.Lister
	case standing.Reports:
		return facts{ownerGaveList: own.Usable(), ownerRuns: own.Problem == ""}, standing.Lister
	}
	f.ownerGone = standing.State == verify.Replaced || standing.State == verify.Waived
	// Another fleet on the same addresses would seem to have replaced every owner.
	if roster.Lists[standing.Successor].Usable() && fleetWritesHere {
		f.ownerGaveList, lister = true, standing.Successor
	}
	return f, lister
}
