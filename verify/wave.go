package verify

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"example.com/routegate/internal/hostlist"
)

// filter is one value of --only: a network or an address.
type filter struct {
	text    string
	network netip.Prefix
	addr    hostlist.Addr
}

func parseFilters(texts []string) ([]filter, error) {
	var filters []filter
	for _, text := range texts {
		f := filter{text: strings.TrimSpace(text)}
		var err error
		f.network, err = netip.ParsePrefix(f.text)
		if err != nil {
			f.addr, err = hostlist.ParseAddr(text)
		}
		if err != nil {
			return nil, fmt.Errorf("--only takes an address, or a CIDR such as 127.0.0.0/24: %w", err)
		}
		filters = with(filters, f)
	}
	return filters, nil
}

// wave is the part of the fleet that a round checks: all of it, without filters.
type wave struct {
	filters  []filter
	networks []filter
	byHost   map[string][]filter
	// byIP is set when some filter is an IP or a network.
	byIP bool
}

func newWave(filters []filter, hostsOf func(string) []string) wave {
	w := wave{filters: filters, byHost: map[string][]filter{}}
	for _, f := range filters {
		if f.network.IsValid() {
			w.networks, w.byIP = append(w.networks, f), true
			continue
		}
		_, err := netip.ParseAddr(f.addr.Host)
		w.byIP = w.byIP || err == nil
		for _, host := range hostsOf(f.addr.Host) {
			w.byHost[host] = append(w.byHost[host], f)
		}
	}
	return w
}

func (w wave) whole() bool { return len(w.filters) == 0 }

// naming gives the filters that match an address.
func (w wave) naming(at *address) []filter {
	var filters []filter
	for _, f := range w.networks {
		if f.network.Contains(at.ip.WithZone("")) {
			filters = append(filters, f)
		}
	}
	for _, f := range w.byHost[at.addr.Host] {
		if f.addr.Port == 0 || at.addr.Port == 0 || f.addr.Port == at.addr.Port {
			filters = append(filters, f)
		}
	}
	return filters
}

// has keeps a name that did not resolve, since it may lie in the wave.
func (w wave) has(at *address) bool {
	mayLieInside := w.byIP && !at.ip.IsValid()
	return w.whole() || mayLieInside || len(w.naming(at)) > 0
}

// part gives the addresses of a location that are in the wave, and whether the
// round concerns the location at all. A vague one may belong to another wave.
func (w wave) part(where location) (location, bool) {
	if w.whole() {
		return where, true
	}
	addresses := slices.DeleteFunc(slices.Clone(where.addresses), func(at *address) bool { return !w.has(at) })
	return location{addresses, where.vague}, len(addresses) > 0 && (!where.vague || len(addresses) == len(where.addresses))
}
