package verify

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"example.com/routegate/internal/hostlist"
	"example.com/routegate/internal/route"
)

// addressBook turns sightings into endpoints, so that one address is asked once however often it was sighted.
type addressBook struct {
	lookups             lookups
	probePort, hostPort int
	byAddr              map[hostlist.Addr]*endpoint
	byHost              map[string][]*endpoint
	// listed counts the endpoints that the inventory has.
	listed int
}

func newAddressBook(l lookups, probePort, hostPort int) *addressBook {
	return &addressBook{
		lookups: l, probePort: probePort, hostPort: hostPort,
		byAddr: map[hostlist.Addr]*endpoint{}, byHost: map[string][]*endpoint{},
	}
}

func (b *addressBook) all() []*endpoint {
	return slices.SortedFunc(maps.Values(b.byAddr), compareEndpoints)
}

func (b *addressBook) at(host string, port int) *endpoint {
	addr := hostlist.Addr{Host: host, Port: port}
	if b.byAddr[addr] == nil {
		ip, _ := netip.ParseAddr(host)
		b.byAddr[addr] = &endpoint{addr: addr, ip: ip}
		b.byHost[host] = append(b.byHost[host], b.byAddr[addr])
	}
	return b.byAddr[addr]
}

// enter adds a sighting to each endpoint that it can mean, and returns them.
func (b *addressBook) enter(s sighting) location {
	var where location
	if s.addr.Host == "" {
		return where
	}
	for _, host := range b.lookups.hostsOf(s.addr.Host) {
		matches := b.match(s, host)
		where.endpoints = append(where.endpoints, matches...)
		where.vague = where.vague || len(matches) > 1
	}
	for _, at := range where.endpoints {
		b.note(at, s)
	}
	return where
}

// match gives the endpoints on one host that a sighting can mean.
func (b *addressBook) match(s sighting, host string) []*endpoint {
	port := cmp.Or(s.addr.Port, b.probePort)
	if s.listed {
		return []*endpoint{b.at(host, port)}
	}
	onHost := b.byHost[host]
	if s.wholeHost {
		// The inventory comes first, so a listed host starts with a listed endpoint.
		unlisted := len(onHost) == 0 || (!onHost[0].listed && b.hostPort != 0)
		// Whichever ports are listed, a connection may be that of another publisher on the usual one.
		if unlisted || (s.client != nil && b.hostPort != 0) {
			b.at(host, b.hostPort)
		}
		return b.byHost[host]
	}
	var listed []*endpoint
	for _, at := range onHost {
		// A missing port, on either side, stands for the other side's.
		samePort := port == 0 || at.addr.Port == 0 || at.addr.Port == port
		if at.listed && samePort {
			listed = append(listed, at)
		}
	}
	if len(listed) > 0 {
		return listed
	}
	return []*endpoint{b.at(host, port)}
}

func (b *addressBook) note(at *endpoint, s sighting) {
	if s.listed && !at.listed {
		at.listed = true
		b.listed++
	}
	at.unresolved = cmp.Or(at.unresolved, b.lookups[s.addr.Host].problem)
	at.certainty = max(at.certainty, s.certainty)
	at.lastCommand = route.Later(at.lastCommand, s.lastCommand)
	// A connection vouches for a host, and not for a port that text in Redis gives it.
	otherPort := s.wholeHost && s.origin == peerOfRedis && at.addr.Port != b.hostPort
	if !otherPort {
		at.origin, at.ask = max(at.origin, s.origin), max(at.ask, s.ask)
	}
	if s.workload != "" {
		at.workloads = with(at.workloads, s.workload)
	}
	if !at.listed || s.certainty == always {
		at.sources = with(at.sources, s.source)
	}

	// A certificate has the name that the inventory or the publisher gives, so no other is added.
	hasBetterName := !s.listed && (at.listed || (s.wholeHost && len(at.names) > 0))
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
