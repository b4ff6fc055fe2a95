package e2e_test

import (
	"math/rand/v2"
	"slices"
)

// This file draws fleets, and says from their make-up alone what apply must do. It uses nothing of routegate.

// simState is what the process that has, or last had, a host's port is doing.
type simState string

const (
	simServing  simState = "serving"
	simDraining simState = "draining"
	simFrozen   simState = "frozen"
	simPortless simState = "running with its port closed"
	simDead     simState = "dead"
)

// simWrites is when a process last wrote one of the records that it still owns.
type simWrites string

const (
	simIdle      simWrites = "none"
	simWroteOnce simWrites = "minutes ago"
	simWriting   simWrites = "seconds ago"
)

// simWaiver is what a waiver names.
type simWaiver string

const (
	simNoWaiver          simWaiver = "none"
	simWaivedAddress     simWaiver = "address"
	simWaivedInstance    simWaiver = "instance"
	simWaivedPredecessor simWaiver = "predecessor"
)

// simPredecessor is an old process that had the host's port before.
type simPredecessor struct {
	Alive  bool
	Writes simWrites
}

// simHost is one publisher's machine. The fields are exported so that a failure prints them.
type simHost struct {
	Old, Listed bool
	// Outside puts it outside owner_networks, if the plan has any.
	Outside, NAT bool
	State        simState
	Writes       simWrites
	// Placed gives its records a network placement, and so a lifecycle ID even in an old release.
	Placed      bool
	Waiver      simWaiver
	Predecessor simPredecessor
}

// simPlan is what a plan says besides its inventory and its waivers.
type simPlan struct{ OwnerNetworks, MinimumTooLow bool }

type simFleet struct {
	Plan  simPlan
	Hosts []simHost
}

func (h simHost) alive() bool      { return h.State != simDead }
func (h simHost) answers() bool    { return h.State == simServing || h.State == simDraining }
func (h simHost) hasRecords() bool { return h.Writes != simIdle || h.Predecessor.Writes != simIdle }

// canHarm reports whether an old process on the host can still delete.
func (h simHost) canHarm() bool { return (h.Old && h.alive()) || h.Predecessor.Alive }

// connected reports whether Redis has had commands from the host's own address in the last minute.
func (h simHost) connected() bool { return (h.alive() || h.Predecessor.Alive) && !h.NAT }

// asked reports whether anything both points to the host's address and allows it to be dialled.
func (h simHost) asked(plan simPlan) bool {
	byOperator := h.Listed || h.Waiver == simWaivedAddress
	if !plan.OwnerNetworks {
		return byOperator || h.connected()
	}
	byRedis := h.connected() || h.hasRecords()
	return byOperator || (byRedis && !h.Outside)
}

// suspect reports whether the plan, Redis and the host's port together give a reason for doubt.
func (h simHost) suspect(plan simPlan) bool {
	switch {
	case !h.asked(plan):
		return h.hasRecords()
	case h.answers():
		ownsLegacy := h.Old && h.Writes != simIdle && !h.Placed
		belowMinimum := h.Old && !plan.MinimumTooLow
		return belowMinimum || ownsLegacy || h.Predecessor.Writes == simWriting
	}
	knownAsPublisher := h.Listed || h.hasRecords() || h.Waiver == simWaivedAddress
	active := h.connected() || h.Writes == simWriting || h.Predecessor.Writes == simWriting
	return knownAsPublisher && (active || !h.waived())
}

// waived reports whether the waiver names all that is known at a silent address.
func (h simHost) waived() bool {
	ownCovered := h.Writes == simIdle || h.Waiver == simWaivedInstance
	predecessorCovered := h.Predecessor.Writes == simIdle || h.Waiver == simWaivedPredecessor
	return h.Waiver == simWaivedAddress || (!h.Listed && ownCovered && predecessorCovered)
}

// excused reports whether a suspect host passes all the same. It is not listed and does not
// answer, and each process that has records there either shows the fix in them, or is waived, still and not connected.
func (h simHost) excused(plan simPlan) bool {
	refuses := h.asked(plan) && (h.State == simDead || h.State == simPortless) && h.Waiver != simWaivedAddress
	quiet := !h.connected() && h.Writes != simWriting && h.Predecessor.Writes != simWriting
	showsFix := !h.Old && !h.Placed
	lastHadFix := showsFix && h.Writes != simIdle
	if h.Listed || (h.asked(plan) && h.answers()) || (!refuses && !quiet && !lastHadFix) {
		return false
	}
	accountedFor := func(writes simWrites, byName simWaiver) bool {
		waived := h.asked(plan) && !h.connected() && (h.Waiver == simWaivedAddress || h.Waiver == byName)
		return writes == simIdle || (waived && writes != simWriting)
	}
	return (showsFix || accountedFor(h.Writes, simWaivedInstance)) && accountedFor(h.Predecessor.Writes, simWaivedPredecessor)
}

// whyExcused is for a host that can do harm and is excused.
func (h simHost) whyExcused() string {
	ownsRecords := (h.Old && h.alive() && h.Writes != simIdle) || (h.Predecessor.Alive && h.Predecessor.Writes != simIdle)
	if ownsRecords {
		return "waived by mistake, unlisted, with its port closed and no write for a minute"
	}
	return "unlisted and without records, at an address where all else is waived or shows the fix"
}

// whyHidden is for a host that can do harm and is not suspect.
func (h simHost) whyHidden(plan simPlan) string {
	switch {
	case !h.asked(plan) && h.NAT:
		return "behind NAT, unlisted and without records"
	case !h.asked(plan):
		return "outside owner_networks, unlisted and without records"
	case h.answers() && h.Old:
		return "admitted by too low a min_version, and without legacy records"
	case h.answers():
		return "gave its port to a new process, and only deletes"
	case h.NAT:
		return "silent and waived, with its commands hidden by NAT"
	}
	return "silent, unlisted and without records, like any other service"
}

// simKind is the truth about a host or a fleet. A later kind outranks an earlier one.
type simKind int

const (
	// simClean must pass.
	simClean simKind = iota
	// simSilent has no old process, and a publisher that does not answer and is excused. It must pass.
	simSilent
	// simHidden has an old process that can delete, and that nothing gives away.
	simHidden
	// simExcused has an old process that can delete, on a host that is excused. Its commands could be another service's.
	simExcused
	// simInDoubt has no old process in sight, but a publisher that cannot be checked. It must not pass.
	simInDoubt
	// simExposed has an old process that can delete, and could be seen. It must not pass.
	simExposed
)

func (h simHost) kind(plan simPlan) simKind {
	switch {
	case h.canHarm() && !h.suspect(plan):
		return simHidden
	case h.canHarm() && h.excused(plan):
		return simExcused
	case h.canHarm():
		return simExposed
	case !h.suspect(plan):
		return simClean
	case h.excused(plan):
		return simSilent
	}
	return simInDoubt
}

// worst is the host that decides the fleet's kind.
func (f simFleet) worst() simHost {
	return slices.MaxFunc(f.Hosts, func(a, b simHost) int { return int(a.kind(f.Plan) - b.kind(f.Plan)) })
}

// kind is that of the worst host. A fleet is at least in doubt if nothing could show an idle publisher:
// no host is listed, and every host that answers reaches Redis through NAT.
func (f simFleet) kind() simKind {
	hasInventory := slices.ContainsFunc(f.Hosts, func(h simHost) bool { return h.Listed })
	connectionsShow := slices.ContainsFunc(f.Hosts, func(h simHost) bool { return h.asked(f.Plan) && h.answers() && h.connected() })
	if !hasInventory && !connectionsShow {
		return max(f.worst().kind(f.Plan), simInDoubt)
	}
	return f.worst().kind(f.Plan)
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func drawHost(random *rand.Rand) simHost {
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	h := simHost{
		Old: oneIn(2), Listed: oneIn(2), Outside: oneIn(4), NAT: oneIn(6), Placed: oneIn(5),
		State:       oneOf(random, simServing, simServing, simServing, simDraining, simDraining, simFrozen, simPortless, simDead, simDead),
		Writes:      oneOf(random, simIdle, simIdle, simWroteOnce, simWroteOnce, simWriting),
		Waiver:      oneOf(random, simNoWaiver, simNoWaiver, simWaivedAddress, simWaivedInstance),
		Predecessor: simPredecessor{Writes: simIdle},
	}
	if oneIn(3) {
		h.Predecessor = simPredecessor{Alive: oneIn(2), Writes: oneOf(random, simIdle, simWroteOnce, simWriting)}
		h.Waiver = oneOf(random, h.Waiver, h.Waiver, simWaivedPredecessor)
	}
	return h
}

// drawFleet gives most fleets one bad host at most, since a second would block apply even if the first were missed.
func drawFleet(random *rand.Rand) simFleet {
	f := simFleet{Plan: simPlan{OwnerNetworks: random.IntN(3) == 0, MinimumTooLow: random.IntN(8) == 0}}
	add := func(wanted func(simHost) bool) {
		h := drawHost(random)
		for !wanted(h) {
			h = drawHost(random)
		}
		f.Hosts = append(f.Hosts, h)
	}
	clean := func(h simHost) bool { return h.kind(f.Plan) == simClean }

	// A fleet with no current publisher, or no records, never passes.
	add(func(h simHost) bool { return clean(h) && h.answers() && h.Writes != simIdle })
	for range 1 + random.IntN(5) {
		add(clean)
	}
	switch share := random.IntN(100); {
	case share < 55:
		add(simHost.canHarm)
	case share < 62:
		add(func(h simHost) bool { return h.suspect(f.Plan) && !h.canHarm() })
	case share < 67:
		for range 3 {
			add(func(simHost) bool { return true })
		}
	}
	return f
}
