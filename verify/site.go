package verify

import (
	"cmp"
	"net/netip"
	"slices"

	"example.com/routegate/internal/hostlist"
	"example.com/routegate/verify/probe"
)

// The sources that are not inventory entries.
const (
	sourceRecords   = "records"
	sourceHeartbeat = "heartbeat"
	sourceEarlier   = "an earlier round"
)

// site is one address at which a publisher may run, and what came back from it.
type site struct {
	// addr holds an IP, or a name that did not resolve: then ip is invalid.
	addr hostlist.Addr
	ip   netip.Addr
	// names are the ways in which it was written. Each is asked, since a
	// server may route by name.
	names []hostlist.Addr
	// listed is set when the inventory names it. Otherwise only Redis does.
	listed bool
	// straggler is what the round before knew of it, if anything. awaited is set while its silence proves nothing.
	straggler *straggler
	awaited   bool
	sources   []string
	workloads []string
	replies   []probe.Reply
}

func compareSites(a, b *site) int { return cmp.Or(a.ip.Compare(b.ip), compareAddrs(a.addr, b.addr)) }

func compareAddrs(a, b hostlist.Addr) int {
	return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Port, b.Port))
}

// spellings are all the addresses that mean this site.
func (s *site) spellings() []hostlist.Addr { return with(slices.Clip(s.names), s.addr) }

func (s *site) answered() bool {
	return slices.ContainsFunc(s.replies, func(r probe.Reply) bool { return r.Outcome == probe.Answered })
}

// failure is the failed reply that says most about the site.
func (s *site) failure() (worst probe.Reply, failed bool) {
	for _, reply := range s.replies {
		if reply.Outcome != probe.Answered && (!failed || reply.Outcome > worst.Outcome) {
			worst, failed = reply, true
		}
	}
	return worst, failed
}

// location is where an address from a record or a heartbeat points. It has no
// sites when the text is no address.
type location struct {
	sites []*site
	// vague is set when the port is unknown and the inventory lists several on the host.
	vague bool
}

// certain gives the sites, unless they are only candidates.
func (l location) certain() []*site {
	if l.vague {
		return nil
	}
	return l.sites
}

// oneHost reports whether the sites can be addresses of a single machine, as
// its IPv4 and its IPv6 address are.
func oneHost(sites []*site) bool {
	byFamily := map[bool]netip.Addr{}
	for _, s := range sites {
		if other, ok := byFamily[s.ip.Is4()]; ok && other != s.ip {
			return false
		}
		byFamily[s.ip.Is4()] = s.ip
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
