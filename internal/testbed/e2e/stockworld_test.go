package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/stockfleet"
)

// longAgo is the age of a record that shows no recent write.
const longAgo = 10 * time.Minute

// stockWorld is a world whose publishers connect to Redis, and whose plan pins their fixed script.
type stockWorld struct {
	*world
	stock *stockfleet.Fleet
	// probeKeys follow the type and the port of the gRPC probe, unless probe replaces it whole.
	probeKeys, probe string
	waivers          []string
}

// insideHost is in 127.0.5.0/24, which is what a plan's owner_networks says. outsideHost is not.
func insideHost(i int) string  { return fmt.Sprint("127.0.5.", i+1) }
func outsideHost(i int) string { return fmt.Sprint("127.0.6.", i+1) }

func withStockFleet(w *world) *stockWorld {
	w.scripts = "scripts:\n" + pinOfFile(w.t, scriptWithFix)
	return &stockWorld{world: w, stock: stockfleet.New(w.t, w.server)}
}

// upgraded is a standalone server with one listed publisher, which is current and owns a record.
func upgraded(t testing.TB) (*stockWorld, *stockfleet.Publisher) {
	w := withStockFleet(standalone(t))
	w.probeKeys = ", timeout: 10s"
	p := w.stock.Publisher(insideHost(0), stockfleet.Fixed)
	p.Write(stockfleet.NewVM(), longAgo)
	w.list(p)
	return w, p
}

func (w *stockWorld) list(p *stockfleet.Publisher) { w.fleet = append(w.fleet, p.Endpoint) }

func (w *stockWorld) waive(publisher string) {
	until := time.Now().AddDate(0, 0, 7).Format(time.DateOnly)
	w.waivers = append(w.waivers, fmt.Sprintf("{publisher: %q, reason: said to be gone, until: %s}", publisher, until))
}

func (w *stockWorld) start(args ...string) *running {
	probe := w.probe
	if probe == "" {
		probe = fmt.Sprintf("{type: grpc, port: %d%s}", w.stock.Port, w.probeKeys)
	}
	planned := *w.world
	planned.publisherKeys = slices.Concat(w.publisherKeys, []string{"probe: " + probe, "waivers: [" + strings.Join(w.waivers, ", ") + "]"})
	return planned.start(args...)
}

func (w *stockWorld) run(args ...string) outcome { return w.start(args...).wait() }

// stopSandbox tries until the delete gets through: a publisher gives it one second, which a busy machine can take.
func stopSandbox(t testing.TB, p *stockfleet.Publisher, vm stockfleet.VM) {
	testbed.Eventually(t, "a delete", func() bool { return p.Stop(vm) == nil })
}

// keepDeleting starts and stops sandboxes until stop is called, so that a fence's trial ends early.
func keepDeleting(t testing.TB, p *stockfleet.Publisher) (stop func()) {
	const alive = 10
	var vms []stockfleet.VM
	// What times out here is deleted by stop, and a refusal fails the trial.
	stopRepeating := repeatUntilStopped(t, 50*time.Millisecond, func() {
		vms = append(vms, stockfleet.NewVM())
		_ = p.Start(vms[len(vms)-1])
		if len(vms) > alive {
			_ = p.Stop(vms[len(vms)-1-alive])
		}
	})
	return func() {
		stopRepeating()
		for _, vm := range vms {
			stopSandbox(t, p, vm)
		}
	}
}

// judges requires a publisher in a state, found by at least these sources.
func (o outcome) judges(p *stockfleet.Publisher, state string, sources ...string) outcome {
	o.t.Helper()
	for _, row := range o.Publishers {
		lacksSource := slices.ContainsFunc(sources, func(source string) bool { return !slices.Contains(row.Sources, source) })
		if row.Instance == p.Instance && row.State == state && !lacksSource {
			return o
		}
	}
	o.fail("want %s to be %s, with the sources %q", p.Instance, state, sources)
	return o
}
