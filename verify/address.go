package verify

import (
	"cmp"
	"net/netip"
	"slices"

	"example.com/routegate/internal/hostlist"
	"example.com/routegate/verify/probe"
)

// address is one address at which a publisher may run: the sum of its sightings, and what came back.
type address struct {
	// addr holds an IP, or a name that did not resolve: then ip is invalid and unresolved says why.
	addr       hostlist.Addr
	ip         netip.Addr
	unresolved string
	// names are the ways in which it was written. Each is asked, since a
	// server may route by name.
	names     []hostlist.Addr
	claim     claim
	origin    origin
	ask       askWhen
	sources   []string
	workloads []string
	// otherIPs are further addresses of its host.
	otherIPs []netip.Addr
	// targets are how it was asked, and replies what came back.
	targets []probe.Target
	replies []probe.Reply
}

func compareAddresses(a, b *address) int {
	return cmp.Or(a.ip.Compare(b.ip), compareAddrs(a.addr, b.addr))
}

func compareAddrs(a, b hostlist.Addr) int {
	return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Port, b.Port))
}

// spellings are all the addresses that mean this address.
func (at *address) spellings() []hostlist.Addr { return with(slices.Clip(at.names), at.addr) }

func (at *address) dialable() bool { return at.ip.IsValid() && at.addr.Port != 0 }

func (at *address) namedInstance() bool {
	return slices.ContainsFunc(at.replies, func(r probe.Reply) bool { return r.Answer.Instance != "" })
}

func (at *address) answered() bool {
	return slices.ContainsFunc(at.replies, func(r probe.Reply) bool { return r.Outcome == probe.Answered })
}

// failure is the failed reply that says most about the address.
func (at *address) failure() (worst probe.Reply, failed bool) {
	for _, reply := range at.replies {
		if reply.Outcome != probe.Answered && (!failed || reply.Outcome > worst.Outcome) {
			worst, failed = reply, true
		}
	}
	return worst, failed
}

// refuses reports whether every try met a closed port.
func (at *address) refuses() bool {
	return len(at.replies) > 0 && !slices.ContainsFunc(at.replies, func(r probe.Reply) bool { return !r.Refused() })
}

func (at *address) ips() []netip.Addr {
	if !at.ip.IsValid() {
		return nil
	}
	return append([]netip.Addr{at.ip}, at.otherIPs...)
}

// location is where a sighting points. It has no addresses if the sighting has no usable address.
type location struct {
	addresses []*address
	// vague is set when the port is unknown and the inventory lists several on the host.
	vague bool
}

// oneHost reports whether the addresses can be addresses of a single machine, as
// its IPv4 and its IPv6 address are.
func oneHost(addresses []*address) bool {
	byFamily := map[bool]netip.Addr{}
	for _, at := range addresses {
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

// unreadable reports whether something there gave garbage.
func (at *address) unreadable() bool {
	failure, _ := at.failure()
	return failure.Outcome == probe.Garbled
}
