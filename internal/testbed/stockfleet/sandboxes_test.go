package stockfleet_test

import (
	"errors"
	"net/netip"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/stockfleet"
	"example.com/routegate/plans"
	"example.com/routegate/verify/probe"
)

func ask(t *testing.T, p *stockfleet.Publisher, timeout time.Duration) probe.Reply {
	t.Helper()
	prober, err := probe.New(plans.Probe{Type: plans.ProbeGRPC, Timeout: timeout}, "")
	expect.NoError(t, err)
	return prober.Ask(t.Context(), probe.Target{Host: p.Endpoint.IP(), Addr: netip.MustParseAddrPort(p.Endpoint.Addr()), WithList: true})
}

func TestASandboxsLife(t *testing.T) {
	server := redistest.Start(t)
	p := stockfleet.New(t, server).Publisher("127.0.5.1", stockfleet.Fixed)
	vm := stockfleet.NewVM()
	check := func(when string, runs bool, listed int, routes string) {
		t.Helper()
		expect.Equal(t, "running "+when, p.Runs(vm), runs)
		expect.Equal(t, "listed "+when, len(ask(t, p, time.Minute).List.Sandboxes), listed)
		expect.Equal(t, "routes "+when, server.Do("EXISTS", vm.Key()), routes)
	}
	expect.NoError(t, p.Enter(vm))
	check("after a lost write", true, 1, "0")
	expect.NoError(t, p.Start(vm))
	check("after a start", true, 1, "1")

	earlier := vm
	vm = vm.Replacement()
	p.Write(vm, 0)
	expect.NoError(t, p.Stop(earlier))
	check("after the earlier VM's stop", true, 1, "1")
	expect.NoError(t, p.End(vm, true))
	check("with its disk kept", false, 1, "1")
	p.Leave(vm)
	check("after a lost delete", false, 0, "1")
	expect.NoError(t, p.Start(vm))
	expect.NoError(t, p.End(vm, false))
	check("once ended", false, 1, "0")
	expect.NoError(t, p.Start(vm))
	expect.NoError(t, p.Stop(vm))
	check("after a stop", false, 0, "0")
}

func TestWhatEndsSandboxes(t *testing.T) {
	server := redistest.Start(t)
	fleet := stockfleet.New(t, server)
	fleet.IdleConnections = 0
	p, vm := fleet.Publisher("127.0.5.1", stockfleet.Fixed), stockfleet.NewVM()
	expect.NoError(t, p.Start(vm))

	p.CutOff()
	expect.Equal(t, "silent while cut off", ask(t, p, 50*time.Millisecond).TimedOut(), true)
	expect.Equal(t, "running while cut off", p.Runs(vm), true)
	p.Reconnect()
	expect.Equal(t, "listed again", len(ask(t, p, time.Minute).List.Sandboxes), 1)

	successor := p.Replace(stockfleet.Fixed)
	expect.Equal(t, "running once replaced", p.Runs(vm), false)
	expect.Equal(t, "listed by the successor", len(ask(t, successor, time.Minute).List.Sandboxes), 0)
	expect.Equal(t, "routes left", server.Do("EXISTS", vm.Key()), "1")
	expect.Equal(t, "a start is refused", errors.Is(p.Start(vm), stockfleet.ErrGone), true)

	var starts errgroup.Group
	for range 20 {
		starts.Go(func() error { return successor.Start(stockfleet.NewVM()) })
	}
	successor.Die()
	_ = starts.Wait() // those that came after the death failed
	expect.Equal(t, "sandboxes of the dead", len(successor.Endpoint.Sandboxes()), 0)
}
