package stockfleet

import (
	"errors"
	"time"

	"example.com/routegate/internal/simfleet"
)

// ErrGone is the error of starting a sandbox on a publisher that has died or been replaced.
var ErrGone = errors.New("the publisher has died or been replaced")

// Start puts a VM in the map, and then writes its route. If the write fails,
// the sandbox runs without a route: nothing is tried again.
func (p *Publisher) Start(vm VM) error {
	if err := p.Enter(vm); err != nil {
		return err
	}
	return p.WriteRoute(vm, 0)
}

// Stop takes a VM out of the map, and then deletes its route. If the delete
// fails, the route stays: nothing is tried again.
func (p *Publisher) Stop(vm VM) error {
	_, err := p.Delete(vm)
	return err
}

// Enter is the first half of Start. By itself it is a start whose write was lost.
func (p *Publisher) Enter(vm VM) error { return p.enter(vm.entry(0)) }

// Leave is the first half of Stop. By itself it is a stop whose delete was
// lost. A later VM of the same sandbox stays in the map.
func (p *Publisher) Leave(vm VM) { p.Endpoint.Leave(vm.entry(0)) }

// End lists a VM as ended, as later releases do. Its route is deleted unless its disk is kept.
func (p *Publisher) End(vm VM, diskKept bool) error {
	entry := vm.entry(0)
	entry.Ended, entry.DiskKept = true, diskKept
	if err := p.enter(entry); err != nil || diskKept {
		return err
	}
	_, err := p.DeleteRoute(vm)
	return err
}

// Runs reports whether the VM is running here, whatever a probe or Redis would say.
func (p *Publisher) Runs(vm VM) bool {
	held, ok := p.Endpoint.Sandbox(vm.Sandbox)
	return ok && !held.Ended && held.Execution == vm.Execution && held.Lifecycle == vm.Lifecycle
}

func (p *Publisher) enter(entry simfleet.Sandbox) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.gone {
		return ErrGone
	}
	p.Endpoint.Enter(entry)
	return nil
}

// killSandboxes empties the map for good, and deletes no route.
func (p *Publisher) killSandboxes() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.gone = true
	for _, sandbox := range p.Endpoint.Sandboxes() {
		p.Endpoint.Leave(sandbox)
	}
}

// entry is the VM in a publisher's map, if its route was written age ago.
func (vm VM) entry(age time.Duration) simfleet.Sandbox {
	return simfleet.Sandbox{ID: vm.Sandbox, Execution: vm.Execution, Lifecycle: vm.Lifecycle, Started: time.Now().Add(-age - vm.RanFor).UTC()}
}
