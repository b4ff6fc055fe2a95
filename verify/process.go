package verify

import (
	"net/netip"
	"slices"
	"time"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/route"
)

// process is one publisher, or all that is unaccounted for at one address. It is
// judged by the first that it has of unknown, successor and reports.
type process struct {
	endpoints []*endpoint
	// addr is the address as Redis holds it, for a process with no endpoint.
	addr string
	// otherIPs are further addresses from which it connects to Redis.
	otherIPs []netip.Addr
	// instances are the IDs that it stands for. An owner with no ID adds "".
	instances []string
	workloads []string
	sources   []string
	records   []ownedRecords
	heartbeat *gate.Heartbeat
	// started is zero unless it said when.
	started time.Time

	// unknown says why its build is not known.
	unknown *cause
	// successor is the process that now answers at its address.
	successor *process
	reports   []report
	// live is set when a probe or a heartbeat answered, and probed when a probe did.
	live, probed bool
	// anonymous is set when the probe's answer had no instance ID.
	anonymous bool
	// wholeAddress is set when it stands for whatever runs at an address, and not only for its instances.
	wholeAddress bool
	// surplus is how many of the workloads gave no answer, where others did.
	surplus int
}

// report is what a process said of itself, in one answer or heartbeat.
type report struct {
	build  gate.Build
	status string
}

func (p *process) seenIn(source string) { p.sources = with(p.sources, source) }

func (p *process) occupy(at *endpoint) *process {
	p.endpoints = append(p.endpoints, at)
	p.workloads = append(p.workloads, slices.Sorted(slices.Values(at.workloads))...)
	for _, source := range at.sources {
		p.seenIn(source)
	}
	return p
}

func (p *process) ips() []netip.Addr {
	ips := slices.Clone(p.otherIPs)
	for _, at := range p.endpoints {
		if at.ip.IsValid() {
			ips = with(ips, at.ip)
		}
	}
	return ips
}

// owned adds up its records.
func (p *process) owned() Owner {
	var sum Owner
	for _, r := range p.records {
		sum.Records += r.owner.Records
		sum.NeverExpire += r.owner.NeverExpire
		sum.LastWrite = route.Later(sum.LastWrite, r.owner.LastWrite)
	}
	return sum
}

// silent reports whether all that is known of its build comes from a heartbeat that has stopped.
func (p *process) silent() bool { return p.heartbeat != nil && !p.live && p.unknown == nil }

// lastWrite is the time of its last record or heartbeat, and zero if neither tells.
func (p *process) lastWrite() time.Time {
	if p.heartbeat == nil {
		return p.owned().LastWrite
	}
	return route.Later(p.owned().LastWrite, p.heartbeat.Seen)
}

func byIP(processes []*process) map[netip.Addr][]*process {
	found := map[netip.Addr][]*process{}
	for _, p := range processes {
		for _, ip := range p.ips() {
			found[ip] = append(found[ip], p)
		}
	}
	return found
}
