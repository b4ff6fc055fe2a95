package heal

import (
	"cmp"
	"context"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"example.com/routegate/verify"
	"example.com/routegate/verify/probe"
)

const (
	// A host is asked every askEvery, as E2B's API does. A record that a late delete may have struck cuts that to askAtMostEvery.
	askEvery       = 20 * time.Second
	askAtMostEvery = time.Second
	// missingAfter is how long a sandbox must be listed with no record to count as missing.
	missingAfter = 5 * time.Second
)

// host is one publisher instance. Healer.mu guards its fields.
type host struct {
	instance, addr string
	wake           chan struct{}
	// roster is the last in which it answered, at heardAt.
	roster  verify.Roster
	heardAt time.Time
	// stop is nil while it has no goroutine.
	stop context.CancelFunc
	// askedAt is when it was last asked, and dueAt when it is asked next unless something is urgent.
	askedAt, dueAt time.Time

	// problem says why its last list could not be had.
	problem string
	// unrouted has its sandboxes that had no right record at comparedAt, and missing those of them that had none the time before either.
	unrouted   map[string]bool
	missing    []string
	comparedAt time.Time
}

// askHosts keeps one goroutine on each instance that has answered in the last minute.
func (h *Healer) askHosts(ctx context.Context, relist Relist) {
	var running sync.WaitGroup
	defer running.Wait()
	for ctx.Err() == nil {
		h.mu.Lock()
		now := time.Now()
		for instance, addr := range h.roster.Probed() {
			if h.hosts[instance] == nil {
				// The first lists are spread out, and the later ones stay so.
				h.hosts[instance] = &host{instance: instance, addr: addr, wake: make(chan struct{}, 1), dueAt: now.Add(rand.N(askEvery))}
			}
			h.hosts[instance].roster, h.hosts[instance].heardAt = h.roster, now
		}
		for instance, one := range h.hosts {
			// A host that is busy may miss a round's probe, and that must not hold up its repairs.
			gone := now.Sub(one.heardAt) > verify.QuietTime
			if gone {
				delete(h.hosts, instance)
			}
			switch {
			case gone && one.stop != nil:
				one.stop()
			case !gone && one.stop == nil:
				life, stop := context.WithCancel(ctx)
				one.stop = stop
				running.Go(func() { h.keepAsking(life, one, relist) })
			}
		}
		h.mu.Unlock()
		select {
		case <-ctx.Done():
		case <-h.newRoster:
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, one := range h.hosts {
		one.stop = nil
	}
}

func (h *Healer) keepAsking(ctx context.Context, one *host, relist Relist) {
	for ctx.Err() == nil {
		roster, askedAt, pause := h.claimTurn(one)
		if pause > 0 {
			select {
			case <-ctx.Done():
			case <-one.wake:
			case <-time.After(pause):
			}
			continue
		}
		list, answered := relist(ctx, roster, []string{one.instance})[one.instance]
		putBacks, takeBacks := h.weigh(one, list, answered, askedAt)
		h.putBack(ctx, putBacks)
		h.takeBack(ctx, takeBacks)
	}
}

// claimTurn returns how long the host has to be left alone. If that is no time, it counts as asked now.
func (h *Healer) claimTurn(one *host) (roster verify.Roster, now time.Time, pause time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now, due := time.Now(), one.dueAt
	for e := range h.records.open[one.instance] {
		if e.urgent() {
			due = one.askedAt.Add(askAtMostEvery)
			break
		}
	}
	if now.Before(due) {
		return roster, now, due.Sub(now)
	}
	one.askedAt, one.dueAt = now, now.Add(askEvery)
	return one.roster, now, 0
}

// weigh applies a list to the host's open entries, and returns those that call for a write.
func (h *Healer) weigh(one *host, list verify.List, answered bool, askedAt time.Time) (putBacks, takeBacks []*entry) {
	running := make(map[string]probe.Sandbox, len(list.Sandboxes))
	for _, s := range list.Sandboxes {
		running[s.ID] = s
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	// The round reports a publisher that does not answer at all.
	if one.problem = ""; answered && !list.Usable() {
		one.problem = cmp.Or(list.Problem, "it has no call for that")
	}
	if !list.Usable() {
		one.missing = nil
		return nil, nil
	}
	for e := range h.records.open[one.instance] {
		s, listed := running[strings.TrimPrefix(e.key, h.prefix)]
		switch e.decide(listed && s.Execution == e.execution, s.Ended, askedAt) {
		case forget:
			h.records.forget(e, askedAt)
		case putBack:
			putBacks = append(putBacks, e)
		case confirm:
			e.confirmed = true
		case takeBack:
			takeBacks = append(takeBacks, e)
		case wait:
		}
	}
	if askedAt.Sub(one.comparedAt) >= missingAfter {
		h.noteMissing(one, list, askedAt)
	}
	return putBacks, takeBacks
}

// noteMissing finds the listed sandboxes for which no record is remembered, or only one that leads elsewhere. That means nothing unless every record is.
func (h *Healer) noteMissing(one *host, list verify.List, now time.Time) {
	seesAll := h.covered && now.Sub(h.records.overflowedAt) > waitsFor
	for _, f := range h.nodes {
		seesAll = seesAll && f.synced
	}
	if !seesAll {
		return
	}
	unrouted := map[string]bool{}
	one.missing = nil
	for _, s := range list.Sandboxes {
		e := h.records.byKey[h.prefix+s.ID]
		if e != nil && e.owner.ID == one.instance && e.execution == s.Execution {
			e.listedAt = now
			continue
		}
		// During a move, two hosts list one sandbox, and its route is right for the other.
		rightForAnother := e != nil && e.goneAt.IsZero() && e.owner.ID != one.instance && now.Sub(e.listedAt) < 2*askEvery
		if s.Ended || rightForAnother {
			continue
		}
		unrouted[s.ID] = true
		if one.unrouted[s.ID] {
			one.missing = append(one.missing, s.ID)
		}
	}
	one.unrouted, one.comparedAt = unrouted, now
}
