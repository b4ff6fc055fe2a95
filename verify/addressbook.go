package verify

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"example.com/routegate/internal/hostlist"
)

// addressBook turns sightings into addresses, so that one address is asked once however often it was sighted.
type addressBook struct {
	lookups             lookups
	probePort, hostPort int
	byAddr              map[hostlist.Addr]*address
	byHost              map[string][]*address
	// listed counts the addresses that the inventory has.
	listed int
}

func newAddressBook(l lookups, probePort, hostPort int) *addressBook {
	return &addressBook{
		lookups: l, probePort: probePort, hostPort: hostPort,
		byAddr: map[hostlist.Addr]*address{}, byHost: map[string][]*address{},
	}
}

func (b *addressBook) all() []*address {
	return slices.SortedFunc(maps.Values(b.byAddr), compareAddresses)
}

func (b *addressBook) at(host string, port int) *address {
	addr := hostlist.Addr{Host: host, Port: port}
	if b.byAddr[addr] == nil {
		ip, _ := netip.ParseAddr(host)
		b.byAddr[addr] = &address{addr: addr, ip: ip}
		b.byHost[host] = append(b.byHost[host], b.byAddr[addr])
	}
	return b.byAddr[addr]
}

// enter adds a sighting to each address that it can mean, and returns them.
func (b *addressBook) enter(s sighting) location {
	var where location
	if s.addr.Host == "" {
		return where
	}
	for _, host := range b.lookups.hostsOf(s.addr.Host) {
		matches := b.match(s, host)
		where.addresses = append(where.addresses, matches...)
		where.vague = where.vague || len(matches) > 1
	}
	for _, at := range where.addresses {
		b.note(at, s)
	}
	return where
}

// match gives the addresses on one host that a sighting can mean.
func (b *addressBook) match(s sighting, host string) []*address {
	port := cmp.Or(s.addr.Port, b.probePort)
	if s.claim == listed {
		return []*address{b.at(host, port)}
	}
	onHost := b.byHost[host]
	if s.wholeHost {
		// The inventory comes first, so a listed host starts with a listed address.
		unlisted := len(onHost) == 0 || (onHost[0].claim != listed && b.hostPort != 0)
		// Whichever ports are listed, a connection may be that of another publisher on the usual one.
		if unlisted || (s.claim == connected && b.hostPort != 0) {
			b.at(host, b.hostPort)
		}
		return b.byHost[host]
	}
	var listedThere []*address
	for _, at := range onHost {
		// A missing port, on either side, stands for the other side's.
		samePort := port == 0 || at.addr.Port == 0 || at.addr.Port == port
		if at.claim == listed && samePort {
			listedThere = append(listedThere, at)
		}
	}
	if len(listedThere) > 0 {
		return listedThere
	}
	return []*address{b.at(host, port)}
}

func (b *addressBook) note(at *address, s sighting) {
	if s.claim == listed && at.claim != listed {
		b.listed++
	}
	at.unresolved = cmp.Or(at.unresolved, b.lookups[s.addr.Host].problem)
	at.claim = max(at.claim, s.claim)
	for _, ip := range s.otherIPs {
		at.otherIPs = with(at.otherIPs, ip)
	}
	// A connection vouches for a host, and not for a port that text in Redis gives it.
	otherPort := s.wholeHost && s.origin == peerOfRedis && at.addr.Port != b.hostPort
	if !otherPort {
		at.origin, at.ask = max(at.origin, s.origin), max(at.ask, s.ask)
	}
	if s.workload != "" {
		at.workloads = with(at.workloads, s.workload)
	}
	if at.claim != listed || s.claim == listed {
		at.sources = with(at.sources, s.source)
	}

	// A certificate has the name that the inventory or the publisher gives, so no other is added.
	hasBetterName := s.claim != listed && (at.claim == listed || (s.wholeHost && len(at.names) > 0))
	if hasBetterName {
		return
	}
	names := s.names
	if len(names) == 0 {
		names = []hostlist.Addr{{Host: s.addr.Host, Port: at.addr.Port}}
	}
	for _, name := range names {
		if i, found := slices.BinarySearchFunc(at.names, name, compareAddrs); !found {
			at.names = slices.Insert(at.names, i, name)
		}
	}
}
