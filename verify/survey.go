package verify

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"example.com/routegate/internal/hostlist"
	"example.com/routegate/verify/inventory"
)

// maxSites bounds the addresses of one round, from all sources together.
const maxSites = hostlist.MaxAddrs

// survey is everything that one round saw.
type survey struct {
	*Verifier
	Evidence
	listings []listing // one for each source
	lookups  map[string]lookup
	wave     wave
	sites    map[hostlist.Addr]*site
	listedOn map[string][]*site
	// locations are keyed by an address as Redis holds it.
	locations map[string]location
	// tooLarge and cutShort say why the survey stopped early.
	tooLarge, cutShort bool
	asked              int
}

type listing struct {
	source  string
	members []inventory.Member
	err     error
}

// claim is an address that Redis holds.
type claim struct{ addr, source string }

func (v *Verifier) survey(ctx context.Context, e Evidence) *survey {
	s := &survey{
		Verifier: v, Evidence: e, listings: make([]listing, len(v.sources)),
		lookups: map[string]lookup{}, sites: map[hostlist.Addr]*site{},
		listedOn: map[string][]*site{}, locations: map[string]location{},
	}
	// Every source is called even when ctx has ended, so that each has its error.
	inParallel(context.WithoutCancel(ctx), len(v.sources), len(v.sources), func(i int) {
		members, err := v.sources[i].List(ctx, v.mask)
		s.listings[i] = listing{v.sources[i].Name, members, err}
	})
	s.placeMembers(ctx)
	s.placeStragglers(time.Now())
	s.ask(ctx, slices.Collect(maps.Values(s.sites)))
	s.askIPv6Localhost(ctx)
	s.followEvidence(ctx)
	s.cutShort = ctx.Err() != nil
	return s
}

func (s *survey) placeMembers(ctx context.Context) {
	var hosts []string
	for _, l := range s.listings {
		for _, m := range l.members {
			hosts = append(hosts, m.Addr.Host)
		}
	}
	for _, t := range s.only {
		hosts = append(hosts, t.addr.Host)
	}
	s.resolve(ctx, hosts)
	s.wave = newWave(s.only, s.hostsOf)

	for _, l := range s.listings {
		for _, m := range l.members {
			if m.Addr.Host == "" {
				continue
			}
			m.Addr.Port = cmp.Or(m.Addr.Port, s.plan.Probe.Port)
			for _, host := range s.hostsOf(m.Addr.Host) {
				at := s.siteAt(host, m.Addr.Port)
				if !at.listed {
					at.listed, s.listedOn[host] = true, append(s.listedOn[host], at)
				}
				at.names, at.sources = append(at.names, m.Addr), with(at.sources, l.source)
				if m.Workload != "" {
					at.workloads = append(at.workloads, m.Workload)
				}
			}
		}
	}
	for _, at := range s.sites {
		slices.SortFunc(at.names, compareAddrs)
		slices.Sort(at.workloads)
		at.names, at.workloads = slices.Compact(at.names), slices.Compact(at.workloads)
	}
	s.tooLarge = s.tooLarge || len(s.sites) > maxSites
}

// followEvidence asks at the addresses of the owners and the silent heartbeats
// that the inventory has not accounted for.
func (s *survey) followEvidence(ctx context.Context) {
	if s.tooLarge {
		return
	}
	claims := map[claim]bool{}
	lost := map[string]bool{}
	known := s.instances()
	for _, h := range s.Heartbeats {
		claims[claim{h.Addr, sourceHeartbeat}] = true
		if !h.Live && !known[h.Instance] {
			lost[h.Addr] = true
		}
		known[h.Instance] = true
	}
	for _, o := range s.Owners {
		if o.ID == "" || !known[o.ID] {
			lost[o.IP] = true
		}
		// A record's address can put a known instance into a wave.
		if lost[o.IP] || !s.wave.whole() {
			claims[claim{o.IP, sourceRecords}] = true
		}
	}
	s.locate(ctx, claims)
	s.ask(ctx, s.sitesOf(lost, func(at *site) bool { return !at.listed && at.straggler == nil }))

	// An owner is about to count as gone on the word of its address. A second
	// connection shows up a load balancer that takes turns.
	maps.Copy(known, s.instances())
	clear(lost)
	for _, o := range s.Owners {
		if o.ID != "" && !known[o.ID] {
			lost[o.IP] = true
		}
	}
	s.ask(ctx, s.sitesOf(lost, func(at *site) bool { return len(at.replies) > 0 && at.replies[0].Answer.Instance != "" }))
}

// sitesOf picks from the sites of located addresses, each site once.
func (s *survey) sitesOf(addrs map[string]bool, pick func(*site) bool) []*site {
	sites := map[*site]bool{}
	for addr := range addrs {
		for _, at := range s.locations[addr].sites {
			if pick(at) {
				sites[at] = true
			}
		}
	}
	return slices.Collect(maps.Keys(sites))
}

// instances are those that have answered a probe so far.
func (s *survey) instances() map[string]bool {
	seen := map[string]bool{}
	for _, at := range s.sites {
		for _, reply := range at.replies {
			seen[reply.Answer.Instance] = true
		}
	}
	return seen
}
