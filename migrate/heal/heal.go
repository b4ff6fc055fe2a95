// Package heal puts back the routes of running sandboxes.
//
// It remembers each record as it is written. When one goes before its expiry, and its own instance
// still lists the sandbox and execution, it writes the same bytes with the same expiry, if the key is
// still absent. It then asks again, and takes its write back once the sandbox is no longer listed.
//
// Each Redis node and each host has a goroutine of its own, so that one which hangs delays no other.
package heal

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"example.com/routegate/internal/route"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/verify"
)

// Healer keeps its records from one call of Run to the next. It is safe for concurrent use.
type Healer struct {
	prefix string
	// report is told of each repair.
	report func(Repair)

	mu      sync.Mutex
	records *records
	// nodes are the primaries that are followed, by address. covered is set if they hold every slot.
	nodes   map[string]*follower
	covered bool
	// faults has the last error of each node that keeps it from being healed, and polled why one is only scanned.
	faults    map[string]fault
	polled    map[string]shards.Fault
	hosts     map[string]*host
	roster    verify.Roster
	newRoster chan struct{}

	healed, takenBack int
}

// fault is over once it is older than faultLasts: whatever failed and is still needed has been tried again by then.
type fault struct {
	shards.Fault
	at time.Time
}

const faultLasts = 2 * askEvery

// Repair is one change to a route.
type Repair struct {
	At        time.Time
	SandboxID string
	Owner     route.Owner
	// TakenBack is set if the healer removed its own write.
	TakenBack bool
	// Missed is how long the route was seen to be gone.
	Missed time.Duration
	// Sender is the owner whose record this one had overwritten, and so the likely sender of a late delete. It may be nil.
	Sender *route.Owner
}

// New contacts nothing.
func New(prefix string, report func(Repair)) *Healer {
	return &Healer{
		prefix: prefix, report: report, records: newRecords(), newRoster: make(chan struct{}, 1),
		nodes: map[string]*follower{}, hosts: map[string]*host{}, faults: map[string]fault{}, polled: map[string]shards.Fault{},
	}
}

// Relist asks one instance of a roster what it runs.
type Relist func(ctx context.Context, roster verify.Roster, instances []string) verify.Lists

// Run returns when ctx ends.
func (h *Healer) Run(ctx context.Context, pool *shards.Pool, relist Relist) {
	var running sync.WaitGroup
	running.Go(func() { h.followNodes(ctx, pool) })
	running.Go(func() { h.askHosts(ctx, relist) })
	running.Wait()
}

// SetRoster says which publishers answer, and where.
func (h *Healer) SetRoster(roster verify.Roster) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.roster = roster
	h.records.sweep(time.Now())
	signal(h.newRoster)
}

// signal leaves one signal in a channel that has room for one.
func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// Summary is what a healer has done since it started, and what it cannot do now.
type Summary struct {
	Healed    int `json:"healed"`
	TakenBack int `json:"taken_back"`
	// Remembered counts the records that could be put back.
	Remembered int `json:"remembered"`
	// Missing counts the running sandboxes with no route that it could put back.
	Missing int `json:"missing"`

	// missing has those sandboxes, and unlisted why a list could not be had, by the host's address.
	missing  map[string][]string
	unlisted map[string]string
	faults   shards.Faults
	polled   *shards.Fault
	full     bool
}

// Summary is a snapshot.
func (h *Healer) Summary() Summary {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := Summary{
		Healed: h.healed, TakenBack: h.takenBack, Remembered: len(h.records.byKey),
		missing: map[string][]string{}, unlisted: map[string]string{},
		full: time.Since(h.records.overflowedAt) < verify.QuietTime,
	}
	for _, f := range h.faults {
		if time.Since(f.at) < faultLasts {
			s.faults = append(s.faults, f.Fault)
		}
	}
	for _, addr := range slices.Sorted(maps.Keys(h.polled)) {
		s.polled = new(h.polled[addr])
	}
	for _, host := range h.hosts {
		if host.problem != "" {
			s.unlisted[host.addr] = host.problem
		}
		for _, id := range host.missing {
			s.missing[host.addr], s.Missing = append(s.missing[host.addr], id), s.Missing+1
		}
	}
	return s
}
