package verify

import (
	"cmp"
	"slices"
	"strings"

	"example.com/routegate/internal/gate"
	"example.com/routegate/verify/probe"
)

// problem is why a publisher is not simply current, or why the roster may lack one. It explains a state, and decides nothing.
type problem struct {
	kind problemKind
	// subject is set for a problem that is not one publisher's. It and detail may hold foreign text.
	subject, detail string
}

type problemKind int

const (
	none problemKind = iota

	noAnswer
	garbage
	noHeartbeat
	unresolved
	notDialled
	noPort
	unchecked
	noAddressYet
	noUsableAddress
	sharedAddress
	hostStillSends
	justStopped

	outdated
	undecided
	writesLegacy
	badHeartbeat
	stoppedNotCurrent
	stillWrites
	ambiguous
	replaced
	waived
	silent

	tooLarge
	cutShort
	sourceFailed
	sourceEmpty
	noInventory
	wrongPrefix
	nobody
	noMatch
	noPortToSearch
	noInstanceField
	behindNAT
)

func (j *judging) addressProblem(at *address, state State, waivers []*waiver) problem {
	facts := j.addressFacts(at)
	why := j.whyNoAnswer(at)
	switch {
	case state == Waived:
		return problem{kind: waived, detail: waivers[0].planned.Reason}
	case state == Silent:
		return problem{kind: silent, detail: why.short()}
	case facts.unreadable:
		return why
	case facts.wasNotCurrent:
		return problem{kind: justStopped, detail: why.short()}
	case facts.waived:
		return problem{kind: hostStillSends}
	}
	return why
}

func (j *judging) whyNoAnswer(at *address) problem {
	reply, failed := at.failure()
	switch {
	case at.addr.Host == "":
		return problem{kind: noAddressYet}
	case failed && reply.Outcome == probe.Garbled:
		return problem{kind: garbage, detail: reply.Problem}
	case failed && reply.Outcome == probe.Unchecked:
		return problem{kind: unchecked, detail: reply.Problem}
	case len(j.answering[at]) > 0 && len(j.answering[at]) < len(at.workloads):
		return problem{kind: sharedAddress, detail: strings.Join(slices.Sorted(slices.Values(at.workloads)), ", ")}
	case failed:
		return problem{kind: noAnswer, detail: cmp.Or(reply.Problem, "nothing came in "+j.plan.Probe.Timeout.String())}
	case !j.dials():
		return problem{kind: noHeartbeat}
	case at.unresolved != "":
		return problem{kind: unresolved, detail: at.unresolved}
	case at.ip.IsValid() && permit(at.origin, at.ip, j.plan.OwnerNetworks) == noDial:
		return problem{kind: notDialled}
	case at.addr.Port == 0:
		return problem{kind: noPort}
	}
	return problem{kind: unchecked, detail: probe.Abandoned().Problem}
}

func (j *judging) instanceProblem(i *instance, state State, waivers []*waiver) problem {
	if state == Current {
		return problem{}
	}
	facts := j.instanceFacts(i)
	worst, _ := i.worstReport(j.requirement)
	// The reason quotes a cut version, so the secrets go first.
	worst.build.Version, worst.build.Commit = j.mask.name(worst.build.Version), j.mask.name(worst.build.Commit)
	_, reason := j.requirement.Judge(worst.build)
	successor, doubt := j.successorOf(i)

	switch {
	case state == Outdated:
		return problem{kind: outdated, detail: reason}
	case facts.unreadable:
		return problem{kind: badHeartbeat, detail: i.heartbeat.Err.Error()}
	case facts.reports && facts.standing != gate.Current:
		return problem{kind: undecided, detail: reason}
	case facts.reports:
		return problem{kind: writesLegacy}
	case state == Replaced:
		return problem{kind: replaced, detail: "its address now answers as " + successor.id}
	case state == Waived:
		return problem{kind: waived, detail: waivers[0].planned.Reason}
	case state == Silent:
		return problem{kind: silent, detail: j.whyAbsent(i, successor, doubt).short()}
	case facts.refused, facts.waived && facts.hostSends && !facts.active:
		return problem{kind: hostStillSends}
	case facts.active && (facts.succeeded || facts.waived || doubt != "" || j.tried(i)):
		return problem{kind: stillWrites}
	case i.heartbeat != nil && facts.standing == gate.Outdated:
		return problem{kind: stoppedNotCurrent, detail: "it last ran " + reason}
	case i.heartbeat != nil:
		return problem{kind: stoppedNotCurrent, detail: reason}
	}
	return j.whyAbsent(i, successor, doubt)
}

func (j *judging) whyAbsent(i *instance, successor *instance, doubt string) problem {
	if successor != nil {
		return problem{kind: ambiguous, detail: "its address now answers as " + successor.id}
	}
	if doubt != "" {
		return problem{kind: ambiguous, detail: doubt}
	}
	for _, at := range i.addresses {
		if !at.answered() {
			return j.whyNoAnswer(at)
		}
	}
	if len(i.addresses) > 0 {
		return problem{kind: ambiguous, detail: "what answers at its address is no publisher"}
	}
	return problem{kind: noUsableAddress}
}
