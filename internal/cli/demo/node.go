package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/simfleet"
)

const (
	oldVersion = "0.16.1"
	newVersion = "0.17.0"
)

// unsafeDelete is how an old publisher cleans up: by execution ID alone.
const unsafeDelete = `
local stored = redis.call('GET', KEYS[1])
if not stored then return 'absent' end
if cjson.decode(stored).execution_id ~= ARGV[1] then return 'superseded' end
redis.call('DEL', KEYS[1])
return 'deleted'`

// node is one publisher's host. It runs the old release until it is upgraded,
// and from then on the catalog library.
type node struct {
	client    *redis.Client
	endpoint  *simfleet.Publisher
	publisher *catalog.Publisher
}

func newID() string { return strings.ToLower(rand.Text()[:8]) }

func startNode(client *redis.Client) (*node, error) {
	endpoint, err := simfleet.Start("127.0.0.1:0", simfleet.Info{Instance: newID(), Version: oldVersion})
	return &node{client: client, endpoint: endpoint}, err
}

func (n *node) upgrade(ctx context.Context) (err error) {
	instance := newID()
	n.publisher, err = catalog.NewPublisher(ctx, n.client, catalog.Config{
		Instance: instance, Addr: n.endpoint.Addr(), FollowGate: true, Version: newVersion,
	})
	n.endpoint.Update(func(info *simfleet.Info) { info.Instance, info.Version = instance, newVersion })
	return err
}

func (n *node) awaitOpenGate(ctx context.Context) error {
	for {
		state, err := n.publisher.Gate()
		if state.Enabled || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (n *node) start(ctx context.Context, vm catalog.Sandbox) error {
	n.endpoint.Enter(listEntry(vm))
	if n.publisher != nil {
		return n.publisher.Start(ctx, vm)
	}
	return catalog.NewStore(n.client).Put(ctx, vm.ID, catalog.Record{
		OrchestratorID: n.endpoint.Info().Instance, OrchestratorIP: n.endpoint.IP(), ExecutionID: vm.ExecutionID,
		StartedAt: time.Now(), MaxLengthInHours: int64(vm.MaxLength.Hours()),
	}, vm.MaxLength)
}

func (n *node) stop(ctx context.Context, vm catalog.Sandbox) (catalog.Outcome, error) {
	n.endpoint.Leave(listEntry(vm))
	if n.publisher != nil {
		return n.publisher.Stop(ctx, vm.ID, vm.LifecycleID)
	}
	outcome, err := n.client.Eval(ctx, unsafeDelete, []string{catalog.DefaultPrefix + vm.ID}, vm.ExecutionID).Text()
	return catalog.Outcome(outcome), err
}

// listEntry is a VM as its host lists it.
func listEntry(vm catalog.Sandbox) simfleet.Sandbox {
	return simfleet.Sandbox{ID: vm.ID, Execution: vm.ExecutionID, Lifecycle: vm.LifecycleID}
}

// fill starts some sandboxes, and returns their VMs.
func (n *node) fill(ctx context.Context, count int) ([]catalog.Sandbox, error) {
	var vms []catalog.Sandbox
	var errs []error
	for i := range count {
		vm := newVM([]time.Duration{time.Hour, 24 * time.Hour}[i%2])
		vms, errs = append(vms, vm), append(errs, n.start(ctx, vm))
	}
	return vms, errors.Join(errs...)
}

func newVM(maxLength time.Duration) catalog.Sandbox {
	return catalog.Sandbox{ID: "i" + strings.ToLower(rand.Text()[:20]), ExecutionID: newID(), LifecycleID: newID(), MaxLength: maxLength}
}

func (n *node) close() {
	if n.publisher != nil {
		_ = n.publisher.Close()
	}
	n.endpoint.Stop()
}
