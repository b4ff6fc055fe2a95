package stockfleet

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/simfleet"
	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/internal/testbed/stockscripts"
)

// Release is what a publisher runs.
type Release struct {
	Version, Commit string
	// Fixed releases write a lifecycle ID in every record, and pass it to their script.
	Fixed bool
	// Script deletes a route.
	Script string
	// NoList is set for a publisher that is not E2B's, and lacks the List call.
	NoList bool
}

// The releases before and after the fix.
var (
	Old   = Release{Version: "0.16.1", Commit: "1a2b3c4", Script: stockscripts.ExecutionOnly}
	Fixed = Release{Version: "0.17.0", Commit: "9f3c2ab", Fixed: true, Script: stockscripts.NewestOwner}
)

// Publisher is one orchestrator process.
type Publisher struct {
	// Endpoint answers its probes.
	Endpoint *simfleet.Publisher
	// Instance is new at every process start.
	Instance string

	fleet   *Fleet
	release Release
	// from is the address at which Redis sees it.
	from   string
	client redis.UniversalClient

	mu sync.Mutex
	// gone is set once it has died or been replaced.
	gone bool
}

// Publisher starts a process that has no sandboxes yet.
func (f *Fleet) Publisher(ip string, release Release) *Publisher {
	f.t.Helper()
	return f.PublisherBehindNAT(ip, ip, release)
}

// PublisherBehindNAT starts a process whose connections come from a gateway's address.
func (f *Fleet) PublisherBehindNAT(ip, gateway string, release Release) *Publisher {
	f.t.Helper()
	p, err := f.TryPublisher(ip, gateway, release)
	expect.NoError(f.t, err)
	return p
}

// TryPublisher is PublisherBehindNAT with an error. Without NAT, the gateway is the IP.
func (f *Fleet) TryPublisher(ip, gateway string, release Release) (*Publisher, error) {
	client, err := f.connect(gateway)
	if err != nil {
		return nil, err
	}
	p := &Publisher{Instance: NewID(), fleet: f, release: release, from: gateway, client: client}
	p.Endpoint, err = simfleet.Start(f.Addr(ip), simfleet.Info{
		Instance: p.Instance, Version: release.Version, Commit: release.Commit, Started: time.Now(),
		NoList: release.NoList, ConfigBytes: f.ConfigBytes,
	})
	if err != nil {
		_ = client.Close()
		return nil, err
	}
	f.t.Cleanup(p.Endpoint.Stop)
	return p, nil
}

// Drain changes only its status: it still answers, and still deletes.
func (p *Publisher) Drain() {
	p.Endpoint.Update(func(info *simfleet.Info) { info.Status = simfleet.Draining })
}

// Freeze leaves its connections open and its port silent. A later Write or Delete stands for its waking up.
func (p *Publisher) Freeze() {
	p.Endpoint.Update(func(info *simfleet.Info) { info.Hang = true })
}

// CutOff makes it as silent to a probe as Freeze does, while it runs its sandboxes and reaches Redis.
func (p *Publisher) CutOff() { p.Freeze() }

// Reconnect undoes CutOff or Freeze.
func (p *Publisher) Reconnect() {
	p.Endpoint.Update(func(info *simfleet.Info) { info.Hang = false })
}

// ClosePort leaves the process connected to Redis, and its sandboxes running.
// A stock publisher does this only when it has none, but others make no such promise.
func (p *Publisher) ClosePort() { p.Endpoint.Stop() }

// Die closes its port and its connections, and ends its sandboxes. Its records stay.
func (p *Publisher) Die() {
	p.ClosePort()
	p.killSandboxes()
	_ = p.client.Close() // it may have died before
}

// Replace gives its port to a new process, which first kills the sandboxes that are
// left. Their records stay. Unless the old process dies, it can go on writing and deleting.
func (p *Publisher) Replace(release Release) *Publisher {
	p.fleet.t.Helper()
	successor, err := p.TryReplace(release)
	expect.NoError(p.fleet.t, err)
	return successor
}

// TryReplace is Replace with an error.
func (p *Publisher) TryReplace(release Release) (*Publisher, error) {
	p.ClosePort()
	p.killSandboxes()
	return p.fleet.TryPublisher(p.Endpoint.IP(), p.from, release)
}

// VM is one life of a sandbox.
type VM struct {
	Sandbox, Execution, Lifecycle string
	// MaxHours is its maximum length, and so its record's TTL. With 0 the record never expires.
	MaxHours int
	// Placed gives it a network placement.
	Placed bool
	// RanFor is how long before the write of its record the sandbox started.
	RanFor time.Duration
}

// NewVM is the first VM of a new sandbox, with a maximum length of 24 hours.
func NewVM() VM {
	return VM{Sandbox: "i" + strings.ToLower(rand.Text()[:20]), Execution: NewID(), Lifecycle: NewID(), MaxHours: 24}
}

// Replacement is the sandbox's next VM, which keeps the execution ID.
func (vm VM) Replacement() VM {
	vm.Lifecycle = NewID()
	return vm
}

// Key is the key of its route.
func (vm VM) Key() string { return catalog.DefaultPrefix + vm.Sandbox }

// NewID is a random UUID.
func NewID() string {
	var b [16]byte
	rand.Read(b[:])
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

type record struct {
	Owner     string          `json:"orchestrator_id"`
	IP        string          `json:"orchestrator_ip"`
	Execution string          `json:"execution_id"`
	Lifecycle string          `json:"lifecycle_id,omitempty"`
	StartedAt time.Time       `json:"sandbox_started_at"`
	MaxHours  int             `json:"sandbox_max_length_in_hours"`
	Placement json.RawMessage `json:"network_placement,omitempty"`
}

// Write is Start as if it had been age ago, and fails the test if the write fails.
func (p *Publisher) Write(vm VM, age time.Duration) {
	p.fleet.t.Helper()
	_ = p.enter(vm.entry(age)) // a replaced process runs nothing, but its write can still arrive
	expect.NoError(p.fleet.t, p.WriteRoute(vm, age))
}

// WriteRoute is the second half of Start. It stores a VM's route over whatever is there, and
// leaves the record as it would be now, had the write been age ago: older, and with that much less TTL.
func (p *Publisher) WriteRoute(vm VM, age time.Duration) error {
	r := record{
		Owner: p.Instance, IP: p.Endpoint.IP(), Execution: vm.Execution,
		StartedAt: vm.entry(age).Started, MaxHours: vm.MaxHours,
	}
	if vm.Placed {
		r.Placement = json.RawMessage(`{"slot":7}`)
	}
	if p.release.Fixed || vm.Placed {
		r.Lifecycle = vm.Lifecycle
	}
	var ttl time.Duration
	if vm.MaxHours > 0 {
		ttl = time.Duration(vm.MaxHours)*time.Hour - age
	}
	value, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return p.client.Set(p.fleet.t.Context(), vm.Key(), value, ttl).Err()
}

// Delete is Stop, and also reports whether the script removed the route.
func (p *Publisher) Delete(vm VM) (bool, error) {
	p.Leave(vm)
	return p.DeleteRoute(vm)
}

// DeleteRoute is the second half of Stop. It runs the release's script: EVALSHA, and on
// NOSCRIPT, EVAL, within one second. It reports whether the script removed the route.
func (p *Publisher) DeleteRoute(vm VM) (bool, error) {
	args := []any{vm.Execution}
	if p.release.Fixed {
		args = append(args, vm.Lifecycle)
	}
	ctx, cancel := context.WithTimeout(p.fleet.t.Context(), time.Second)
	defer cancel()
	answer, err := redis.NewScript(p.release.Script).Run(ctx, p.client, []string{vm.Key()}, args...).Int()
	return answer == 1, err
}
