package verify

import (
	"net/netip"
	"slices"
	"time"

	"example.com/routegate/internal/route"
)

// host is what Redis has seen of one IP, and the processes there.
type host struct {
	processes []*process
	// client and refusal are nil if Redis has none.
	client                 *Client
	refusal                *Refusal
	lastCommand, refusedAt time.Time
	// allCurrent is cleared when a process there is judged outdated or unknown.
	allCurrent bool
}

// hostsIn has every IP of a process, a connection or a refusal.
func hostsIn(s survey, processes []*process) map[netip.Addr]*host {
	hosts := map[netip.Addr]*host{}
	at := func(ip netip.Addr) *host {
		if hosts[ip] == nil {
			hosts[ip] = new(host)
		}
		return hosts[ip]
	}
	for ip, there := range byIP(processes) {
		h := at(ip)
		h.processes = there
		h.allCurrent = h.answers()
	}
	for _, seen := range s.sightings {
		ip, err := netip.ParseAddr(seen.addr.Host)
		if err != nil {
			continue
		}
		h := at(ip)
		h.lastCommand = route.Later(h.lastCommand, seen.lastCommand)
		if seen.client != nil {
			h.client = seen.client
		}
		if seen.refusal != nil {
			h.refusal, h.refusedAt = seen.refusal, seen.lastCommand
		}
	}
	return hosts
}

func (h *host) answers() bool {
	return slices.ContainsFunc(h.processes, func(p *process) bool { return p.live })
}

// started is when the newest publisher there started: by its own word, or else
// by the host's newest connection. It is zero if neither is known.
func (h *host) started(now time.Time) time.Time {
	var started time.Time
	for _, p := range h.processes {
		started = route.Later(started, p.started)
	}
	if started.IsZero() && h.client != nil {
		return now.Add(-h.client.NewestAge)
	}
	return started
}
