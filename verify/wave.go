package verify

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"example.com/routegate/internal/hostlist"
)

// term is one value of --only: a network or an address.
type term struct {
	text    string
	network netip.Prefix
	addr    hostlist.Addr
}

func parseTerms(texts []string) ([]term, error) {
	var terms []term
	for _, text := range texts {
		t := term{text: strings.TrimSpace(text)}
		var err error
		if t.network, err = netip.ParsePrefix(t.text); err != nil {
			if t.addr, err = hostlist.ParseAddr(text); err != nil {
				return nil, fmt.Errorf("--only takes an address, or a CIDR such as 127.0.0.0/24: %w", err)
			}
		}
		terms = with(terms, t)
	}
	return terms, nil
}

// wave is the part of the fleet that a round checks: all of it, without terms.
type wave struct {
	terms    []term
	networks []term
	byHost   map[string][]term
	// byIP is set when some term is an IP or a network.
	byIP bool
}

func newWave(terms []term, hostsOf func(string) []string) wave {
	w := wave{terms: terms, byHost: map[string][]term{}}
	for _, t := range terms {
		if t.network.IsValid() {
			w.networks, w.byIP = append(w.networks, t), true
			continue
		}
		_, err := netip.ParseAddr(t.addr.Host)
		w.byIP = w.byIP || err == nil
		for _, host := range hostsOf(t.addr.Host) {
			w.byHost[host] = append(w.byHost[host], t)
		}
	}
	return w
}

func (w wave) whole() bool { return len(w.terms) == 0 }

// naming gives the terms that match a site.
func (w wave) naming(s *site) []term {
	var terms []term
	for _, t := range w.networks {
		if t.network.Contains(s.ip.WithZone("")) {
			terms = append(terms, t)
		}
	}
	for _, t := range w.byHost[s.addr.Host] {
		if t.addr.Port == 0 || s.addr.Port == 0 || t.addr.Port == s.addr.Port {
			terms = append(terms, t)
		}
	}
	return terms
}

// has keeps a name that did not resolve, since it may lie in the wave.
func (w wave) has(s *site) bool {
	return w.whole() || w.byIP && !s.ip.IsValid() || len(w.naming(s)) > 0
}

// part gives the sites of a location that are in the wave, and whether the
// round concerns the location at all. A vague one may belong to another wave.
func (w wave) part(where location) (location, bool) {
	if w.whole() {
		return where, true
	}
	sites := slices.DeleteFunc(slices.Clone(where.sites), func(s *site) bool { return !w.has(s) })
	return location{sites, where.vague}, len(sites) > 0 && (!where.vague || len(sites) == len(where.sites))
}
