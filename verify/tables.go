package verify

import "example.com/routegate/internal/gate"

// This file answers one question: can a build without the fix still run? In each table, the first row that fits decides.

// instancesDecide is the result for an address that adds nothing to what its instances show.
const instancesDecide State = ""

// addressFacts are all that decides about one ip:port.
type addressFacts struct {
	// unreadable: a publisher may be there, and gave garbage or could not be asked.
	unreadable bool
	// answers: once for each workload that is listed there.
	answers bool
	// listed: by the inventory. named: by that, a waiver, an earlier round, or an instance that does not report.
	listed, named bool
	// wasNotCurrent: it answered in the last minute, and not as a current publisher.
	wasNotCurrent bool
	// refuses: nothing listens there, or another service does.
	refuses bool
	// quiet: its host has sent nothing for a minute, apart from what publishers that report may have sent.
	quiet  bool
	waived bool
	// lastHadFix: the instance that used it last is known to have the fix.
	lastHadFix bool
	// unasked: something may run there that the probe cannot ask, because the name does not
	// resolve, or because only heartbeats are read and its host has connected to Redis since.
	unasked bool
	// gateHasPlan: the gate is open with this plan's requirement.
	gateHasPlan bool
}

func judgeAddress(a addressFacts) State {
	gone, down := a.refuses && a.quiet, a.refuses || a.quiet
	// A waiver says that a publisher was there and has ended, which commands from its host put in doubt.
	vacated := a.quiet || (a.refuses && !a.waived)
	switch {
	case a.unreadable:
		return Unknown
	case a.answers, !a.named:
		return instancesDecide
	case a.wasNotCurrent && !gone:
		return Unknown
	case !a.listed && (vacated || a.lastHadFix):
		return instancesDecide
	case a.waived && a.quiet:
		return Waived
	case a.gateHasPlan && (down || a.lastHadFix) && !a.unasked:
		return Silent
	}
	return Unknown
}

// instanceFacts are all that decides about one orchestrator_id.
type instanceFacts struct {
	// reports: by probe or live heartbeat. standing is then that of the worst build that it reports.
	reports  bool
	standing gate.Standing
	// wrongWrites: it writes legacy records, although a fixed build of its kind never does.
	wrongWrites bool
	// unreadable: its heartbeat cannot be read.
	unreadable bool
	// active: it wrote a record or a heartbeat in the last minute.
	active bool
	// refused: in the last minute, the fence refused a delete of its host for its script.
	refused bool
	// succeeded: its address always answers as one later instance.
	succeeded bool
	// waived: a waiver names it, and its address was tried.
	waived bool
	// hostSends: its host has sent Redis a command in the last minute, and no publisher reports there.
	hostSends bool
	// hasFix: its last heartbeat was current, or it has none and wrote a lifecycle ID without a placement.
	hasFix bool
}

func judgeInstance(i instanceFacts) State {
	still := !i.active && !i.refused
	switch {
	case i.reports && i.standing == gate.Outdated:
		return Outdated
	case i.unreadable, i.reports && (i.standing != gate.Current || i.wrongWrites):
		return Unknown
	case i.reports:
		return Current
	case still && i.succeeded:
		return Replaced
	case still && i.waived && !i.hostSends:
		return Waived
	case i.hasFix && !i.refused:
		return Silent
	}
	return Unknown
}
