// Package simfleet simulates stock publishers as far as a probe can see them:
// each answers gRPC ServiceInfo and HTTP /health on one loopback port.
package simfleet

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"sync"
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
}

// Publisher is one simulated process. Its methods are safe for concurrent use.
type Publisher struct {
	addr netip.AddrPort
	tls  *tls.Config

	mu   sync.Mutex
	info Info
	stop func() // nil while stopped
}

// Start serves on a loopback ip:port; port 0 picks a free one.
func Start(addr string, info Info) (*Publisher, error) { return StartTLS(addr, info, nil) }

// StartTLS is Start behind TLS, unless config is nil.
func StartTLS(addr string, info Info, config *tls.Config) (*Publisher, error) {
	at, err := netip.ParseAddrPort(addr)
	if err != nil || !at.Addr().IsLoopback() {
		return nil, fmt.Errorf("a simulated publisher needs a loopback ip:port, not %q", addr)
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, err
	}
	p := &Publisher{addr: listener.Addr().(*net.TCPAddr).AddrPort(), info: info}
	if config != nil {
		p.tls = config.Clone()
		p.tls.NextProtos = []string{"h2", "http/1.1"}
	}
	p.serve(listener)
	return p, nil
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
	listener, err := net.Listen("tcp", p.Addr())
	if err == nil {
		p.serve(listener)
	}
	return err
}

func (p *Publisher) serve(listener net.Listener) {
	running, cancel := context.WithCancel(context.Background())
	listener = freezer{listener, p, running}
	if p.tls != nil {
		listener = tls.NewListener(listener, p.tls)
	}
	server := &http.Server{Handler: p.handler(), Protocols: new(http.Protocols), ErrorLog: log.New(io.Discard, "", 0)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)

	var served sync.WaitGroup
	served.Go(func() { _ = server.Serve(listener) })
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stop = func() {
		cancel()
		server.Close()
		served.Wait()
	}
}

// freezer keeps from the server the connections that arrive while the publisher hangs.
type freezer struct {
	net.Listener
	publisher *Publisher
	running   context.Context
}

func (f freezer) Accept() (net.Conn, error) {
	for {
		conn, err := f.Listener.Accept()
		if err != nil || !f.publisher.Info().Hang {
			return conn, err
		}
		go func() {
			defer conn.Close()
			defer context.AfterFunc(f.running, func() { conn.Close() })()
			_, _ = io.Copy(io.Discard, conn)
		}()
	}
}
