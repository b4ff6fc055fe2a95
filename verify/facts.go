package verify

import (
	"slices"
	"time"

	"example.com/routegate/internal/route"
	"example.com/routegate/plans"
	"example.com/routegate/verify/probe"
)

// This file works out the facts that the tables go by.

const (
	// clockSlack is how far a publisher's clock may be behind, where its start is compared with a write.
	clockSlack = 5 * time.Minute
	// writeSlack is how far off the time of a write may be, which is worked out from a TTL.
	writeSlack = time.Second
	// switchTime is how long a publisher may take to follow the opening of the gate.
	switchTime = 10 * time.Second
)

// answers reports whether an address answers every time, and once for each workload that is listed there.
func (p *population) answers(at *address) bool {
	_, failed := at.failure()
	sometimes := failed && at.answered()
	return len(p.answering[at]) >= max(len(at.workloads), 1) && !sometimes
}

func (j *judging) addressFacts(at *address) addressFacts {
	failure, _ := at.failure()
	absent, h := j.absent[at], j.hosts.at(at.ips())
	remembered, wasNotCurrent := j.Earlier.notCurrent[at.addr]
	wasNotCurrent = wasNotCurrent && j.began.Sub(remembered.heard) < QuietTime

	garbled := failure.Outcome == probe.Garbled
	mayBePublisher := at.claim == listed || failure.MayBePublisher || len(j.answering[at]) > 0 || wasNotCurrent
	last := j.lastAt(at)
	var lastLife time.Time
	if last != nil {
		lastLife = last.lastLife()
	}
	writes := slices.ContainsFunc(absent, func(i *instance) bool { return j.recent(i.lastLife()) })
	// A publisher that sends heartbeats registers soon after it connects.
	connectedSince := h.lastConnect.After(lastLife.Add(switchTime)) && j.began.Sub(h.lastConnect) > switchTime
	newcomer := !j.dials() && at.claim == listed && len(h.reporting) == 0 && connectedSince
	lacksPort := j.dials() && at.claim == listed && at.ip.IsValid() && at.addr.Port == 0 && len(j.answering[at]) == 0
	return addressFacts{
		unreadable:    lacksPort || failure.Outcome == probe.Unchecked || (garbled && mayBePublisher),
		answers:       j.answers(at),
		listed:        at.claim == listed,
		named:         at.claim >= named || len(absent) > 0,
		wasNotCurrent: wasNotCurrent,
		refuses:       at.refuses() || garbled,
		quiet:         !h.sendsCommands(j.began) && !writes && h.refusedAt.IsZero(),
		waived:        len(j.waivers.forAddress(at, len(j.answering[at]))) > 0,
		lastHadFix:    last != nil && last.hasFix(j.requirement),
		unasked:       at.unresolved != "" || newcomer,
		gateHasPlan:   j.GateHasPlan,
	}
}

// lastAt is the instance that used an address last, or nil.
func (j *judging) lastAt(at *address) *instance {
	if len(j.answering[at]) > 0 {
		return j.answering[at][0]
	}
	var last *instance
	for _, i := range j.absent[at] {
		if last == nil || i.lastLife().After(last.lastLife()) {
			last = i
		}
	}
	return last
}

func (j *judging) instanceFacts(i *instance) instanceFacts {
	_, standing := i.worstReport(j.requirement)
	facts := instanceFacts{reports: i.live(), standing: standing, unreadable: i.heartbeat != nil && i.heartbeat.Err != nil}
	if facts.reports {
		facts.wrongWrites = !j.waitsForGate(i) && j.wroteLegacy(i)
		return facts
	}
	successor, _ := j.successorOf(i)
	facts.active = j.recent(i.lastLife())
	facts.refused = !j.hosts.at(i.ips()).refusedAt.IsZero()
	facts.succeeded = successor != nil
	facts.waived = len(j.waivers.forInstance(i)) > 0 && j.tried(i)
	facts.hostSends = j.hosts.at(i.ips()).sendsCommands(j.began)
	facts.hasFix = i.hasFix(j.requirement)
	return facts
}

// tried reports whether each address of an instance was asked, if it can be, and gave no garbage.
func (j *judging) tried(i *instance) bool {
	return !slices.ContainsFunc(i.addresses, func(at *address) bool {
		failure, _ := at.failure()
		return failure.Outcome != probe.Silent || (j.dials() && at.dialable() && len(at.replies) == 0)
	})
}

// heirOf returns the successor whose list speaks for an instance's sandboxes, or nil. Only a stock publisher
// ends its predecessor's before it answers. Routes are deleted on its word, so no slow clock is allowed for.
func (j *judging) heirOf(i *instance) *instance {
	next, _ := j.successorOf(i)
	if j.states[i] != Replaced || i.heartbeat != nil || next.heartbeat != nil || i.livedAfter(next.answer.Started, writeSlack) {
		return nil
	}
	return next
}

// successorOf returns the one later instance as which an instance's address always answers.
// If others answer there and none is sure to be that, doubt says why.
func (j *judging) successorOf(i *instance) (successor *instance, doubt string) {
	var others []*instance
	for _, at := range i.addresses {
		if !at.answered() || len(j.answering[at]) == 0 {
			return nil, ""
		}
		for _, other := range j.answering[at] {
			others = with(others, other)
		}
	}
	if len(others) == 0 {
		return nil, ""
	}
	next := others[0]
	switch {
	case len(others) > 1:
		return nil, "its host answers as several other instances"
	case next.anonymous:
		return nil, "the answer at its address has no instance ID"
	case next.answer.BuildsOnly:
		return nil, "the instance at its address only builds templates"
	case slices.ContainsFunc(i.addresses, func(at *address) bool { return !j.answers(at) }), j.hosts.at(i.ips()).lacksAnswer:
		return nil, "its host has a port or workload that did not always answer"
	case i.addresses[0].ip.IsLoopback() && j.hasRemoteHosts:
		return nil, "it gives a loopback address, which may mean any machine"
	case !oneHost(next.addresses):
		return nil, "the instance at its address answers at other hosts too"
	case i.livedAfter(next.answer.Started, clockSlack), i.livedAfter(next.held.FirstWrite, writeSlack):
		return nil, "the instance at its address was already running when it last wrote"
	}
	return next, ""
}

// waitsForGate reports whether a fixed build of an instance writes legacy records while the gate is closed.
func (r rules) waitsForGate(i *instance) bool {
	return i.heartbeat != nil || r.plan.LifecycleWrites != plans.OnUpgrade
}

// isAuthor reports whether an owner's legacy records speak for an instance as it is now.
// Without a matching ID, older ones may be from an earlier process at its address.
func (j *judging) isAuthor(i *instance, o route.Owner) bool {
	return (i.live() && o.ID != "" && o.ID == i.id) || j.recent(j.Owners[o].LastLegacyWrite)
}

func (j *judging) wroteLegacy(i *instance) bool {
	return slices.ContainsFunc(i.owners, func(o route.Owner) bool {
		held := j.Owners[o]
		return (held.Legacy > 0 || !held.LastLegacyWrite.IsZero()) && j.isAuthor(i, o)
	})
}

func (s survey) afterOpening(write time.Time, allowance time.Duration) bool {
	return !s.OpenSince.IsZero() && write.After(s.OpenSince.Add(allowance))
}

// legacyAfterOpen reports whether an instance wrote a legacy record under the open gate, and has not switched since.
func (j *judging) legacyAfterOpen(i *instance) bool {
	var lastLegacy time.Time
	for _, o := range i.owners {
		held := j.Owners[o]
		switched := held.LastFixWrite.After(held.LastLegacyWrite)
		if j.isAuthor(i, o) && !switched {
			lastLegacy = route.Later(lastLegacy, held.LastLegacyWrite)
		}
	}
	var allowance time.Duration
	if j.waitsForGate(i) {
		allowance = switchTime
	}
	// Every heartbeat repeats the acknowledgement, so it counts only once the writes have stopped.
	acknowledged := i.heartbeat != nil && i.heartbeat.Live && i.heartbeat.Enabled && j.writesKnownAt().Sub(lastLegacy) >= switchTime
	return j.afterOpening(lastLegacy, allowance) && !acknowledged
}
