package verify

import (
	"net/netip"
	"slices"
	"time"

	"example.com/routegate/internal/prose"
	"example.com/routegate/internal/route"
)

// host is what Redis and the probes have seen of one machine.
type host struct {
	// reporting are the instances there that answer.
	reporting []*instance
	// lastCommand and lastConnect are zero if it has no connection to Redis.
	lastCommand, lastConnect time.Time
	// refusedAt is zero unless the fence has refused it within QuietTime.
	refusedAt time.Time
	// lacksAnswer is set if the inventory lists more there than has answered.
	lacksAnswer bool
}

// hosts has every IP of an instance, a connection or a refusal.
type hosts map[netip.Addr]host

func hostsOf(p *population) hosts {
	all := hosts{}
	note := func(ip netip.Addr, seen host) { all[ip.Unmap()] = all[ip.Unmap()].plus(seen) }
	for _, i := range p.instances {
		for _, ip := range i.ips() {
			if i.live() {
				note(ip, host{reporting: []*instance{i}})
			}
		}
	}
	for _, at := range p.addresses {
		if at.claim == listed && at.ip.IsValid() && !p.answers(at) {
			note(at.ip, host{lacksAnswer: true})
		}
	}
	for _, client := range p.Clients {
		note(client.IP, host{lastCommand: p.began.Add(-client.Idle), lastConnect: p.began.Add(-client.NewestAge)})
	}
	for _, refusal := range p.Refusals {
		note(refusal.IP, host{refusedAt: refusal.At})
	}
	return all
}

func (h host) plus(other host) host {
	return host{
		reporting:   slices.Concat(h.reporting, other.reporting),
		lastCommand: route.Later(h.lastCommand, other.lastCommand), lastConnect: route.Later(h.lastConnect, other.lastConnect),
		refusedAt: route.Later(h.refusedAt, other.refusedAt), lacksAnswer: h.lacksAnswer || other.lacksAnswer,
	}
}

// at is the machine that has the given IPs.
func (all hosts) at(ips []netip.Addr) host {
	var h host
	for _, ip := range ips {
		h = h.plus(all[ip])
	}
	return h
}

// sendsCommands leaves out a host where a publisher reports, since the commands may all be that one's.
func (h host) sendsCommands(now time.Time) bool {
	return len(h.reporting) == 0 && now.Sub(h.lastCommand) < QuietTime
}

// life words the strongest sign of life at the host, or is empty.
func (h host) life(now time.Time) string {
	switch {
	case len(h.reporting) > 0:
		return "another publisher answers at its host"
	case !h.refusedAt.IsZero():
		return "the fence refused a delete from its host " + prose.Span(now.Sub(h.refusedAt)) + " ago"
	case !h.lastCommand.IsZero():
		return "its host is connected to Redis, and sent a command " + prose.Span(now.Sub(h.lastCommand)) + " ago"
	}
	return ""
}

// behindNAT reports whether publishers answer, and Redis lists none of their hosts among its clients.
func (all hosts) behindNAT() bool {
	reports := false
	for _, h := range all {
		if len(h.reporting) > 0 && !h.lastCommand.IsZero() {
			return false
		}
		reports = reports || len(h.reporting) > 0
	}
	return reports
}

// hasRemote reports whether a publisher answers on another machine than this.
func (all hosts) hasRemote() bool {
	for ip, h := range all {
		if !ip.IsLoopback() && slices.ContainsFunc(h.reporting, func(i *instance) bool { return i.probed }) {
			return true
		}
	}
	return false
}

// refusedHost is a host whose deletes the fence has refused for their script.
type refusedHost struct {
	Refusal
	cause refusalCause
}

type refusalCause int

const (
	// refusalExplained: an old build runs there, or did when it happened.
	refusalExplained refusalCause = iota
	// refusalPending: the script may be about to be pinned.
	refusalPending
	// refusalOfCurrent: only current publishers ran there when it happened.
	refusalOfCurrent
	// refusalUnattributed: it cannot be told who sent it.
	refusalUnattributed
)

func (j *judging) refusedHosts() []refusedHost {
	var refused []refusedHost
	for _, refusal := range j.Refusals {
		if j.wave.has(&address{addr: addrOf(refusal.IP), ip: refusal.IP}) {
			refused = append(refused, refusedHost{refusal, j.causeOfRefusal(j.hosts[refusal.IP])})
		}
	}
	return refused
}

func (j *judging) causeOfRefusal(h host) refusalCause {
	var started time.Time
	for _, i := range h.reporting {
		if j.states[i] != Current {
			return refusalExplained
		}
		started = route.Later(started, i.answer.Started)
	}
	if started.IsZero() {
		started = h.lastConnect
	}
	switch {
	case j.PinsPending:
		return refusalPending
	case len(h.reporting) == 0 || started.IsZero():
		return refusalUnattributed
	case h.refusedAt.Before(started):
		return refusalExplained
	}
	return refusalOfCurrent
}
