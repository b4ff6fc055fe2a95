package verify

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"example.com/routegate/internal/hostlist"
	"example.com/routegate/verify/probe"
)

// endpoint is one address at which a publisher may run: the sum of its sightings, and what came back.
type endpoint struct {
	// addr holds an IP, or a name that did not resolve: then ip is invalid and unresolved says why.
	addr       hostlist.Addr
	ip         netip.Addr
	unresolved string
	// names are the ways in which it was written. Each is asked, since a
	// server may route by name.
	names     []hostlist.Addr
	listed    bool
	origin    origin
	ask       askWhen
	certainty certainty
	sources   []string
	workloads []string
	replies   []probe.Reply
	// lastCommand is when its host last sent a command to Redis.
	lastCommand time.Time
}

func compareEndpoints(a, b *endpoint) int {
	return cmp.Or(a.ip.Compare(b.ip), compareAddrs(a.addr, b.addr))
}

func compareAddrs(a, b hostlist.Addr) int {
	return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Port, b.Port))
}

// spellings are all the addresses that mean this endpoint.
func (at *endpoint) spellings() []hostlist.Addr { return with(slices.Clip(at.names), at.addr) }

func (at *endpoint) dialable() bool { return at.ip.IsValid() && at.addr.Port != 0 }

func (at *endpoint) answered() bool {
	return slices.ContainsFunc(at.replies, func(r probe.Reply) bool { return r.Outcome == probe.Answered })
}

// failure is the failed reply that says most about the endpoint.
func (at *endpoint) failure() (worst probe.Reply, failed bool) {
	for _, reply := range at.replies {
		if reply.Outcome != probe.Answered && (!failed || reply.Outcome > worst.Outcome) {
			worst, failed = reply, true
		}
	}
	return worst, failed
}

// location is where a sighting points. It has no endpoints if the sighting has no usable address.
type location struct {
	endpoints []*endpoint
	// vague is set when the port is unknown and the inventory lists several on the host.
	vague bool
}

// certain gives the endpoints, unless they are only candidates.
func (l location) certain() []*endpoint {
	if l.vague {
		return nil
	}
	return l.endpoints
}

// oneHost reports whether the endpoints can be addresses of a single machine, as
// its IPv4 and its IPv6 address are.
func oneHost(endpoints []*endpoint) bool {
	byFamily := map[bool]netip.Addr{}
	for _, at := range endpoints {
		if other, ok := byFamily[at.ip.Is4()]; ok && other != at.ip {
			return false
		}
		byFamily[at.ip.Is4()] = at.ip
	}
	return true
}

// with adds an item to a short list that lacks it.
func with[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
