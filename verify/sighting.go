package verify

import (
	"net/netip"
	"slices"
	"time"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/hostlist"
)

// sighting is one hint that a publisher exists. Its first fields say where to
// look, whether to ask there, and what it means if nothing answers.
type sighting struct {
	// source names the kind of evidence in reports.
	source string
	// addr has no host if the sighting has no usable address.
	addr hostlist.Addr
	// wholeHost is set if it concerns every port of the host.
	wholeHost bool
	// listed is set if the inventory has it.
	listed    bool
	origin    origin
	ask       askWhen
	certainty certainty

	// What it says of the publisher, if anything.
	instance, workload string
	// names are those to ask it by, if they differ from addr.
	names []hostlist.Addr
	// lastCommand is when its host last sent a command to Redis.
	lastCommand time.Time
	heartbeat   *gate.Heartbeat
	records     *ownedRecords
	client      *Client
	refusal     *Refusal

	// where is filled in by collect.
	where location
}

// sightings gathers every kind of evidence. The inventory comes first and whole
// hosts come last, because each is matched with the addresses before it.
func sightings(r rules, s survey, e Evidence) []sighting {
	return slices.Concat(
		fromInventory(s.listings),
		fromEarlierRound(s, e.Clients),
		fromHeartbeats(e.Heartbeats),
		fromRecords(e.Owners),
		fromWaivers(r.plan.Waivers, e, s.began),
		fromRefusals(e.Refusals, s.began),
		fromConnections(s, e.Clients, e.AskEveryClient),
	)
}

// origin is who vouches for an address. A later constant is trusted more.
type origin int

const (
	// textInRedis can be written by anyone who can write to Redis.
	textInRedis origin = iota
	// peerOfRedis is an address from which Redis has accepted a connection.
	peerOfRedis
	// operator is an address from the plan or its inventory.
	operator
)

// permission is what may be sent to an address.
type permission int

const (
	noDial permission = iota
	dialWithoutToken
	dialWithToken
)

// permit is the one check between an address and a connection to it.
func permit(from origin, ip netip.Addr, ownerNetworks []netip.Prefix) permission {
	inOwnerNetworks := slices.ContainsFunc(ownerNetworks, func(n netip.Prefix) bool { return n.Contains(ip) })
	internal := ip.IsPrivate() || ip.IsLoopback()
	switch {
	case from == operator:
		return dialWithToken
	case inOwnerNetworks && !ip.IsUnspecified():
		return dialWithToken
	case from == peerOfRedis && len(ownerNetworks) == 0 && internal:
		return dialWithoutToken
	}
	return noDial
}

// askWhen says when a sighting is a reason to probe its address.
type askWhen int

const (
	askNever askWhen = iota
	// askIfMissing is for an instance that has not turned up anywhere else.
	askIfMissing
	askAlways
)

// certainty says what puts an address on the roster. Each constant adds to the one before.
type certainty int

const (
	// ifPublisher needs an answer as a publisher.
	ifPublisher certainty = iota
	// ifAlive needs any sign of life.
	ifAlive
	// unlessRefused needs only a timeout, since the process may be frozen.
	unlessRefused
	// always needs nothing.
	always
)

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
