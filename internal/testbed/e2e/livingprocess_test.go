//go:build chaos

package e2e_test

import (
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/simfleet"
	"example.com/routegate/internal/testbed/stockfleet"
)

// livingProcess is a stock or a library publisher.
type livingProcess interface {
	Start(stockfleet.VM) error
	Stop(stockfleet.VM) error
	// Freeze leaves its connections open and silent, until Reconnect.
	Freeze()
	Reconnect()
	// Die is a crash, and quit an orderly end.
	Die()
	quit() error
}

// startProcess starts a fixed build on a host whose clock is slow by some time.
func (f *livingFleet) startProcess(ip string, slow time.Duration) livingProcess {
	if f.library {
		return f.startLibraryProcess(ip)
	}
	p := f.stock.Publisher(ip, stockfleet.Fixed)
	p.Endpoint.Update(func(info *simfleet.Info) { info.Started = info.Started.Add(-slow) })
	return stockProcess{p}
}

type stockProcess struct{ *stockfleet.Publisher }

func (p stockProcess) quit() error {
	p.Die()
	return nil
}

// libraryProcess follows the gate, and is known by its heartbeats alone.
type libraryProcess struct {
	fleet     *livingFleet
	publisher *catalog.Publisher
	client    *redis.Client
	frozen    atomic.Bool
}

func (f *livingFleet) startLibraryProcess(ip string) *libraryProcess {
	p := &libraryProcess{fleet: f}
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(ip)}}
	p.client = redis.NewClient(&redis.Options{Addr: f.server.Addr, Dialer: dialer.DialContext, Limiter: p, ContextTimeoutEnabled: true})
	var err error
	p.publisher, err = catalog.NewPublisher(f.t.Context(), p.client, catalog.Config{
		Instance: stockfleet.NewID(), Addr: ip, Version: newVersion, FollowGate: true, Timeout: time.Minute,
	})
	check(f.t, err)
	f.t.Cleanup(p.Die)
	return p
}

func (p *libraryProcess) Start(vm stockfleet.VM) error {
	return p.publisher.Start(p.fleet.t.Context(), catalog.Sandbox{
		ID: vm.Sandbox, ExecutionID: vm.Execution, LifecycleID: vm.Lifecycle,
		StartedAt: time.Now().Add(-vm.RanFor), MaxLength: time.Duration(vm.MaxHours) * time.Hour,
	})
}

func (p *libraryProcess) Stop(vm stockfleet.VM) error {
	_, err := p.publisher.Stop(p.fleet.t.Context(), vm.Sandbox, vm.Lifecycle)
	return err
}

func (p *libraryProcess) Freeze()    { p.frozen.Store(true) }
func (p *libraryProcess) Reconnect() { p.frozen.Store(false) }

// Allow keeps a frozen process from sending commands. With ReportResult it makes a redis.Limiter.
func (p *libraryProcess) Allow() error {
	if p.frozen.Load() {
		return errors.New("the process is frozen")
	}
	return nil
}

func (*libraryProcess) ReportResult(error) {}

func (p *libraryProcess) Die() {
	_ = p.client.Close()    // it may have died before
	_ = p.publisher.Close() // without its client it cannot remove the heartbeat
}

func (p *libraryProcess) quit() error { return errors.Join(p.publisher.Close(), p.client.Close()) }

// podList stands in for the Kubernetes API's list of pods.
type podList struct {
	mu sync.Mutex
	// hostIPs has each pod by its name. A pod with no IP is Pending.
	hostIPs map[string]string
}

func (l *podList) set(name, hostIP string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hostIPs[name] = hostIP
}

func (l *podList) remove(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.hostIPs, name)
}

func (l *podList) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	type fields = map[string]string
	list := struct {
		Kind  string              `json:"kind"`
		Items []map[string]fields `json:"items"`
	}{Kind: "PodList"}
	l.mu.Lock()
	for name, ip := range l.hostIPs {
		phase := "Running"
		if ip == "" {
			phase = "Pending"
		}
		list.Items = append(list.Items, map[string]fields{"metadata": {"namespace": "e2b", "name": name}, "status": {"phase": phase, "hostIP": ip}})
	}
	l.mu.Unlock()
	_ = json.NewEncoder(w).Encode(list) // the command may have ended
}
