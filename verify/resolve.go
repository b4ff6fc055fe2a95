package verify

import (
	"context"
	"errors"
	"maps"
	"net"
	"net/netip"
	"slices"

	"golang.org/x/sync/errgroup"

	"example.com/routegate/internal/hostlist"
)

// A lookup holds up to two sockets or a thread.
const parallelLookups = 128

// lookup is what a name resolved to, or why it did not.
type lookup struct {
	ips     []string
	problem string
}

// lookups are keyed by the name as it is dialled.
type lookups map[string]lookup

// hostsOf gives a host's IPs, or the host itself when it is an IP or did not resolve.
func (l lookups) hostsOf(host string) []string {
	if ips := l[host].ips; len(ips) > 0 {
		return ips
	}
	return []string{hostlist.Addr{Host: host}.Key().Host}
}

// namesIn lists the distinct hosts that are not IPs.
func namesIn(sightings []sighting, only []filter) []string {
	hosts := map[string]bool{}
	for _, s := range sightings {
		hosts[s.addr.Host] = true
	}
	for _, f := range only {
		hosts[f.addr.Host] = true
	}
	return slices.DeleteFunc(slices.Collect(maps.Keys(hosts)), func(host string) bool {
		_, err := netip.ParseAddr(host)
		return host == "" || err == nil
	})
}

// resolve looks up each name once a round, so that the IP that is checked
// against owner_networks is the IP that is dialled.
func (v *Verifier) resolve(ctx context.Context, names []string) lookups {
	found := make([]lookup, len(names))
	var group errgroup.Group
	group.SetLimit(parallelLookups)
	for i := 0; i < len(names) && ctx.Err() == nil; i++ {
		group.Go(func() error {
			found[i] = v.lookUp(ctx, names[i])
			return nil
		})
	}
	_ = group.Wait() // each lookup holds its own failure
	byName := lookups{}
	for i, name := range names {
		byName[name] = found[i]
	}
	return byName
}

func (v *Verifier) lookUp(ctx context.Context, name string) lookup {
	// Its IPv6 twin is a matter for askIPv6Localhost.
	if name == "localhost" || name == "localhost." {
		return lookup{ips: []string{"127.0.0.1"}}
	}
	ctx, cancel := context.WithTimeout(ctx, 2*v.rules.plan.Probe.Timeout)
	defer cancel()
	addrs, err := v.lookupIP(ctx, "ip", name)
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return lookup{problem: dns.Err}
	}
	if err != nil {
		return lookup{problem: err.Error()}
	}
	var ips []string
	for _, ip := range addrs {
		ips = append(ips, ip.Unmap().String())
	}
	slices.Sort(ips)
	return lookup{ips: slices.Compact(ips)}
}
