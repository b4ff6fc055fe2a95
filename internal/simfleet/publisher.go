// Package simfleet simulates stock publishers as far as a probe can see them:
// each answers gRPC ServiceInfo and List, and HTTP /health, on one loopback port.
package simfleet

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Status is the service_status that a publisher reports.
type Status int

// The statuses, with their numbers on the wire.
const (
	Healthy Status = iota
	Draining
	Unhealthy
	Standby
	ShuttingDown
	NotReady
)

// Info is what a publisher reports, and how readily.
type Info struct {
	Instance, Version, Commit string
	Status                    Status
	// Started is left out of the answer if zero.
	Started time.Time
	// BuildsOnly makes it a template builder and not an orchestrator.
	BuildsOnly bool
	// Delay is how long each answer takes.
	Delay time.Duration
	// Hang accepts connections and never sends a byte, as a frozen process does.
	Hang bool
	// NoList makes it lack the List call, as a publisher built on the library does.
	NoList bool
	// ConfigBytes is the least size of each listed sandbox's config.
	ConfigBytes int
}

// Publisher is one simulated process. Its methods are safe for concurrent use.
type Publisher struct {
	addr netip.AddrPort
	tls  *tls.Config

	listCalls atomic.Int64

	mu        sync.Mutex
	sandboxes map[string]Sandbox
	info      Info
	stop      func() // nil while stopped
}

// Start serves on a loopback ip:port; port 0 picks a free one.
func Start(addr string, info Info) (*Publisher, error) { return StartTLS(addr, info, nil) }

// StartTLS is Start behind TLS, unless config is nil.
func StartTLS(addr string, info Info, config *tls.Config) (*Publisher, error) {
	at, err := netip.ParseAddrPort(addr)
	if err != nil || !at.Addr().IsLoopback() {
		return nil, fmt.Errorf("a simulated publisher needs a loopback ip:port, not %q", addr)
	}
	listener, err := listen(addr)
	if err != nil {
		return nil, err
	}
	p := &Publisher{addr: listener.Addr().(*net.TCPAddr).AddrPort(), info: info, sandboxes: map[string]Sandbox{}}
	if config != nil {
		p.tls = config.Clone()
		p.tls.NextProtos = []string{"h2", "http/1.1"}
	}
	p.serve(listener)
	return p, nil
}

// listen waits a little for a port in use. A child process that is being started holds copies of this one's sockets,
// so a port that was just closed can stay taken for a moment.
func listen(addr string) (net.Listener, error) {
	deadline := time.Now().Add(3 * time.Second)
	for {
		listener, err := net.Listen("tcp", addr)
		if !errors.Is(err, syscall.EADDRINUSE) || time.Now().After(deadline) {
			return listener, err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// Addr is the publisher's ip:port. It stays the same across restarts.
func (p *Publisher) Addr() string { return p.addr.String() }

// IP is what the publisher would write into a record's orchestrator_ip.
func (p *Publisher) IP() string { return p.addr.Addr().String() }

// Port is the port of Addr.
func (p *Publisher) Port() int { return int(p.addr.Port()) }

// Info returns what the publisher reports now.
func (p *Publisher) Info() Info {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.info
}

// Update changes what the publisher reports, whether or not it is running.
func (p *Publisher) Update(change func(*Info)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.info)
}

// Stop closes the port and every connection. It does nothing to a stopped publisher.
func (p *Publisher) Stop() {
	p.mu.Lock()
	stop := p.stop
	p.stop = nil
	p.mu.Unlock()
	if stop != nil {
		stop()
	}
}

// Restart stops the publisher if it runs, and serves again on the same
// address. A real restart also changes the instance ID: use Update for that.
func (p *Publisher) Restart() error {
	p.Stop()
	listener, err := listen(p.Addr())
	if err == nil {
		p.serve(listener)
	}
	return err
}
