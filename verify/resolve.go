package verify

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net"
	"net/netip"
	"slices"

	"example.com/routegate/internal/hostlist"
)

// A lookup holds up to two sockets or a thread.
const parallelLookups = 128

// lookup is what a name resolved to, or why it did not.
type lookup struct {
	hosts   []string
	problem string
}

// resolve looks up each name once a round, so that the IP that is checked
// against owner_networks is the IP that is dialled.
func (s *survey) resolve(ctx context.Context, hosts []string) {
	var names []string
	for _, host := range hosts {
		_, known := s.lookups[host]
		if _, err := netip.ParseAddr(host); err != nil && host != "" && !known {
			names = append(names, host)
			s.lookups[host] = lookup{}
		}
	}
	if s.tooLarge = s.tooLarge || len(names) > maxSites; s.tooLarge {
		return
	}
	found := make([]lookup, len(names))
	inParallel(ctx, len(names), parallelLookups, func(i int) { found[i] = s.lookUp(ctx, names[i]) })
	for i, name := range names {
		s.lookups[name] = found[i]
	}
}

func (s *survey) lookUp(ctx context.Context, name string) lookup {
	// Its IPv6 twin is a matter for askIPv6Localhost.
	if name == "localhost" {
		return lookup{hosts: []string{"127.0.0.1"}}
	}
	ctx, cancel := context.WithTimeout(ctx, 2*s.plan.Probe.Timeout)
	defer cancel()
	ips, err := s.lookupIP(ctx, "ip", name)
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return lookup{problem: dns.Err}
	} else if err != nil {
		return lookup{problem: err.Error()}
	}
	var hosts []string
	for _, ip := range ips {
		hosts = append(hosts, ip.Unmap().String())
	}
	slices.Sort(hosts)
	return lookup{hosts: slices.Compact(hosts)}
}

// hostsOf gives a host's IPs, or the host itself when it is an IP or did not resolve.
func (s *survey) hostsOf(host string) []string {
	if hosts := s.lookups[host].hosts; len(hosts) > 0 {
		return hosts
	}
	return []string{host}
}

func (s *survey) siteAt(host string, port int) *site {
	addr := hostlist.Addr{Host: host, Port: port}
	if s.sites[addr] == nil {
		ip, _ := netip.ParseAddr(host)
		s.sites[addr] = &site{addr: addr, ip: ip}
	}
	return s.sites[addr]
}

// locate finds the sites of addresses that Redis holds, given with their sources.
func (s *survey) locate(ctx context.Context, set map[claim]bool) {
	claims := slices.SortedFunc(maps.Keys(set), func(a, b claim) int { return cmp.Compare(a.addr, b.addr) })
	names := make([]hostlist.Addr, len(claims))
	hosts := make([]string, len(claims))
	for i, c := range claims {
		// 0.0.0.0 is what a publisher listens on. Dialled, it would be this machine.
		if name, err := hostlist.ParseAddr(c.addr); err == nil && name.Host != "0.0.0.0" && name.Host != "::" {
			names[i], hosts[i] = name, name.Host
		}
	}
	s.resolve(ctx, hosts)
	for i, name := range names {
		if name.Host == "" {
			continue
		}
		name.Port = cmp.Or(name.Port, s.plan.Probe.Port)
		where := s.locationOf(name)
		for _, at := range where.sites {
			if !at.listed {
				at.names, at.sources = with(at.names, name), with(at.sources, claims[i].source)
			}
		}
		s.locations[claims[i].addr] = where
	}
}

// locationOf lets a missing port, on either side, stand for the other side's.
func (s *survey) locationOf(name hostlist.Addr) location {
	var where location
	for _, host := range s.hostsOf(name.Host) {
		before := len(where.sites)
		for _, at := range s.listedOn[host] {
			if name.Port == 0 || at.addr.Port == 0 || at.addr.Port == name.Port {
				where.sites = append(where.sites, at)
			}
		}
		switch found := len(where.sites) - before; {
		case found == 0:
			where.sites = append(where.sites, s.siteAt(host, name.Port))
		case found > 1 && name.Port == 0:
			where.vague = true
		}
	}
	return where
}
