package verify

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"example.com/routegate/internal/hostlist"
	"example.com/routegate/verify/probe"
)

// parallelProbes leaves a process with 1,024 files room for everything else.
const parallelProbes = 512

// mayDial is the one check between an address in Redis and a connection to it.
func (s *survey) mayDial(at *site) bool {
	return at.listed || at.straggler != nil || !at.ip.IsUnspecified() &&
		slices.ContainsFunc(s.plan.OwnerNetworks, func(n netip.Prefix) bool { return n.Contains(at.ip) })
}

// ask probes those of the sites that can and may be dialled, under each of their names.
func (s *survey) ask(ctx context.Context, sites []*site) {
	type job struct {
		at   *site
		host string
	}
	var jobs []job
	for _, at := range sites {
		if s.prober != nil && at.ip.IsValid() && at.addr.Port != 0 && s.mayDial(at) && s.wave.has(at) {
			for _, name := range at.names {
				jobs = append(jobs, job{at, name.Host})
			}
		}
	}
	if s.tooLarge = s.tooLarge || len(jobs) > maxSites; s.tooLarge {
		return
	}
	replies := slices.Repeat([]probe.Reply{probe.Abandoned()}, len(jobs))
	total := s.asked + len(jobs)
	var mu sync.Mutex
	inParallel(ctx, len(jobs), parallelProbes, func(i int) {
		at := jobs[i].at
		replies[i] = s.prober.Ask(ctx, probe.Target{Host: jobs[i].host, Addr: netip.AddrPortFrom(at.ip, uint16(at.addr.Port))})
		mu.Lock()
		defer mu.Unlock()
		if s.asked++; s.progress != nil {
			s.progress(s.asked, total)
		}
	})
	for i, j := range jobs {
		j.at.replies = append(j.at.replies, replies[i])
	}
}

// askIPv6Localhost asks the other half of a listed "localhost". Both halves are
// this machine, so that one joins the roster only if it has something new to say.
func (s *survey) askIPv6Localhost(ctx context.Context) {
	for _, at := range s.listedOn["127.0.0.1"] {
		name, addr := hostlist.Addr{Host: "localhost", Port: at.addr.Port}, hostlist.Addr{Host: "::1", Port: at.addr.Port}
		if !slices.Contains(at.names, name) || s.sites[addr] != nil {
			continue
		}
		twin := &site{addr: addr, ip: netip.IPv6Loopback(), names: []hostlist.Addr{name}, listed: true, sources: at.sources}
		s.ask(ctx, []*site{twin})
		if len(twin.replies) > 0 && twin.replies[0].Outcome >= probe.Garbled && !slices.Contains(at.replies, twin.replies[0]) {
			s.sites[addr] = twin
		}
	}
}

// inParallel calls work for 0 to n-1, and starts no more calls once ctx ends.
// A worker takes the next number when it is free, so a hung host holds up only itself.
func inParallel(ctx context.Context, n, workers int, work func(i int)) {
	var next atomic.Int64
	var running sync.WaitGroup
	for range min(n, workers) {
		running.Go(func() {
			for i := int(next.Add(1)) - 1; i < n && ctx.Err() == nil; i = int(next.Add(1)) - 1 {
				work(i)
			}
		})
	}
	running.Wait()
}
