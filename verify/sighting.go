package verify

import (
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/hostlist"
	"example.com/routegate/internal/route"
	"example.com/routegate/plans"
)

// The kinds of evidence besides the inventory, as reports name them.
const (
	sourceEarlier     = "an earlier round"
	sourceHeartbeat   = "heartbeat"
	sourceRecords     = "records"
	sourceWaivers     = "waivers"
	sourceRefusals    = "refusals"
	sourceConnections = "connections"
)

// sighting is one hint that a publisher exists. It says where to look, and whether to ask there.
type sighting struct {
	source string
	// addr has no host if the sighting has no usable address.
	addr hostlist.Addr
	// wholeHost is set if it concerns every port of the host.
	wholeHost bool
	origin    origin
	ask       askWhen
	claim     claim
	// names are those to ask it by, if they differ from addr.
	names []hostlist.Addr

	// What it says of the publisher, if anything.
	instance, workload string
	otherIPs           []netip.Addr
	heartbeat          *gate.Heartbeat
	owner              *route.Owner

	// where is filled in by collect.
	where location
}

// claim is how firmly a sighting says that a publisher is at its address. Each constant adds to the one before.
type claim int

const (
	// connected is any client of Redis.
	connected claim = iota
	// pointed is an address that a record, a heartbeat or a refused delete gives.
	pointed
	// named is an address from a waiver or an earlier round.
	named
	listed
)

// sightings gathers every kind of evidence. The inventory comes first and whole
// hosts come last, because each is matched with the addresses before it.
func sightings(r rules, s survey) []sighting {
	return slices.Concat(
		fromInventory(s.listings),
		fromEarlierRound(s.Earlier),
		fromHeartbeats(s.Heartbeats),
		fromRecords(s.Owners),
		fromWaivers(r.plan.Waivers, s.Evidence, s.began),
		fromRefusals(s.Refusals),
		fromConnections(s),
	)
}

func fromInventory(listings []listing) []sighting {
	var found []sighting
	for _, l := range listings {
		for _, member := range l.members {
			found = append(found, sighting{
				source: l.source, addr: member.Addr, workload: member.Workload, otherIPs: member.OtherIPs,
				origin: operator, ask: askAlways, claim: listed,
			})
		}
	}
	return found
}

func fromEarlierRound(earlier Memory) []sighting {
	var found []sighting
	for _, addr := range slices.SortedFunc(maps.Keys(earlier.notCurrent), compareAddrs) {
		known := earlier.notCurrent[addr]
		found = append(found, sighting{source: sourceEarlier, addr: addr, names: known.names, origin: known.origin, ask: askAlways, claim: named})
	}
	return found
}

func fromHeartbeats(heartbeats []gate.Heartbeat) []sighting {
	var found []sighting
	for _, h := range heartbeats {
		s := sighting{source: sourceHeartbeat, addr: addrInRedis(h.Addr), instance: h.Instance, ask: askIfMissing, claim: pointed, heartbeat: &h}
		if h.Live {
			s.ask = askNever
		}
		found = append(found, s)
	}
	return found
}

// beating reports whether a sighting is a live and readable heartbeat.
func (s sighting) beating() bool {
	return s.heartbeat != nil && s.heartbeat.Live && s.heartbeat.Err == nil
}

func fromRecords(owners map[route.Owner]route.Holdings) []sighting {
	var found []sighting
	for _, o := range slices.SortedFunc(maps.Keys(owners), route.CompareOwners) {
		if o != (route.Owner{}) {
			found = append(found, sighting{source: sourceRecords, addr: addrInRedis(o.IP), instance: o.ID, ask: askIfMissing, claim: pointed, owner: &o})
		}
	}
	return found
}

// uuid is the form of instance and allocation IDs, which is a valid host name too.
var uuid = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

// fromWaivers has each waived address asked: a waiver never stands in for asking.
func fromWaivers(waivers []plans.Waiver, e Evidence, now time.Time) []sighting {
	instances := map[string]bool{}
	for o := range e.Owners {
		if o.ID != o.IP {
			instances[strings.ToLower(o.ID)] = true
		}
	}
	for _, h := range e.Heartbeats {
		instances[strings.ToLower(h.Instance)] = h.Instance != addrInRedis(h.Addr).Host && h.Instance != h.Addr
	}
	var found []sighting
	for _, w := range waivers {
		namesInstance := instances[strings.ToLower(w.Publisher)] || uuid.MatchString(w.Publisher)
		if namesInstance || now.After(w.Until) {
			continue
		}
		addr := addrInRedis(w.Publisher)
		found = append(found, sighting{source: sourceWaivers, addr: addr, wholeHost: addr.Port == 0, origin: operator, ask: askAlways, claim: named})
	}
	return found
}

func fromRefusals(refusals []Refusal) []sighting {
	var found []sighting
	for _, refusal := range refusals {
		found = append(found, sighting{
			source: sourceRefusals, addr: addrOf(refusal.IP), wholeHost: true, origin: peerOfRedis, ask: askAlways, claim: pointed,
		})
	}
	return found
}

func fromConnections(s survey) []sighting {
	if !s.searchesClients {
		return nil
	}
	var found []sighting
	for _, client := range s.Clients {
		seen := sighting{source: sourceConnections, addr: addrOf(client.IP), wholeHost: true, origin: peerOfRedis, claim: connected}
		if s.asks(client) {
			seen.ask = askAlways
		}
		found = append(found, seen)
	}
	return found
}

const (
	// askAgainFrom is the shortest time between two askings of a host that was no publisher.
	askAgainFrom = 5 * time.Second
	// startupTime is how long after connecting to Redis a publisher may open its port.
	startupTime = 30 * time.Second
)

// asks reports whether a connected host is asked in this round. One that was no publisher
// is asked once a minute, and sooner if a process may have started there.
func (s survey) asks(client Client) bool {
	since := s.began.Sub(s.Earlier.otherClients[client.IP])
	mayHaveStarted := client.NewestAge-startupTime < since
	return s.AskEveryClient || since >= QuietTime || (mayHaveStarted && since >= askAgainFrom)
}

// addrInRedis reads an address that a publisher wrote, and gives no host if it is unusable.
func addrInRedis(text string) hostlist.Addr {
	addr, err := hostlist.ParseAddr(text)
	// 0.0.0.0 is what a publisher listens on. Dialled, it would be this machine.
	if err != nil || addr.Host == "0.0.0.0" || addr.Host == "::" {
		return hostlist.Addr{}
	}
	return addr
}

func addrOf(ip netip.Addr) hostlist.Addr { return hostlist.Addr{Host: ip.Unmap().String()} }
