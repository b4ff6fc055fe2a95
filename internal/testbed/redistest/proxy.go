package redistest

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Action is what a Proxy does with bytes that a client sent.
type Action int

const (
	Forward   Action = iota // pass them on
	LoseReply               // pass them on, and hang up when the server answers
	HangUp                  // drop them and hang up
)

// Hook sees each chunk that a client sends, before the server does. It may
// block, to make something happen at exactly that point.
type Hook func(request []byte) Action

// Once returns a hook that calls act for the nth chunk that contains text, in any letter case.
func Once(text string, nth int, act func() Action) Hook {
	var seen atomic.Int64
	want := bytes.ToLower([]byte(text))
	return func(request []byte) Action {
		if bytes.Contains(bytes.ToLower(request), want) && seen.Add(1) == int64(nth) {
			return act()
		}
		return Forward
	}
}

// Proxy stands between clients and a server.
type Proxy struct {
	Addr string

	targets  atomic.Pointer[[]string]
	accepted atomic.Int64
	delay    time.Duration
	hook     atomic.Pointer[Hook]
}

// NewProxy forwards to target, adding roundTrip of latency.
func NewProxy(t testing.TB, target string, roundTrip time.Duration) *Proxy {
	t.Helper()
	p := &Proxy{delay: roundTrip}
	p.Spread(target)
	p.Addr = listen(t, p.serve)
	return p
}

// Spread sends new connections to each target in turn, as a load balancer does.
func (p *Proxy) Spread(targets ...string) {
	p.targets.Store(&targets)
	p.accepted.Store(0)
}

// listen serves each connection to a free port until the test ends, which closes stop.
func listen(t testing.TB, serve func(client net.Conn, stop <-chan struct{})) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var wg sync.WaitGroup
	stop := make(chan struct{})
	wg.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			wg.Go(func() { serve(client, stop) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		close(stop)
		wg.Wait()
	})
	return listener.Addr().String()
}

// SetHook replaces the hook; nil removes it.
func (p *Proxy) SetHook(hook Hook) { p.hook.Store(&hook) }

func (p *Proxy) serve(client net.Conn, stop <-chan struct{}) {
	defer client.Close()
	targets, turn := *p.targets.Load(), int(p.accepted.Add(1)-1)
	server, err := net.Dial("tcp", targets[turn%len(targets)])
	if err != nil {
		return
	}
	var lose atomic.Bool
	var wg sync.WaitGroup
	ended := make(chan struct{}, 2)
	wg.Go(func() {
		relay(client, server, p.delay, func(request []byte) bool {
			action := Forward
			if hook := p.hook.Load(); hook != nil && *hook != nil {
				action = (*hook)(request)
			}
			if action == LoseReply {
				lose.Store(true)
			}
			return action != HangUp
		})
		ended <- struct{}{}
	})
	wg.Go(func() {
		relay(server, client, 0, func([]byte) bool { return !lose.Load() })
		ended <- struct{}{}
	})
	select {
	case <-ended:
	case <-stop:
	}
	client.Close()
	server.Close()
	wg.Wait()
}

// relay copies chunks that admit accepts. Each is held for delay without holding up the next.
func relay(from, to net.Conn, delay time.Duration, admit func([]byte) bool) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	queue := make(chan chunk, 4096)
	var wg sync.WaitGroup
	wg.Go(func() {
		for c := range queue {
			time.Sleep(time.Until(c.due))
			_, _ = to.Write(c.data)
		}
	})
	defer wg.Wait()
	defer close(queue)
	buf := make([]byte, 256<<10)
	for {
		n, err := from.Read(buf)
		if err != nil || !admit(buf[:n]) {
			return
		}
		queue <- chunk{bytes.Clone(buf[:n]), time.Now().Add(delay)}
	}
}
