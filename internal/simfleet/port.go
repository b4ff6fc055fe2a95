package simfleet

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
)

// serve shares the listener between a gRPC server and an HTTP/1 server.
func (p *Publisher) serve(listener net.Listener) {
	running, cancel := context.WithCancel(context.Background())
	rpc, web := p.grpcServer(), &http.Server{Handler: p.httpHandler(), ErrorLog: log.New(io.Discard, "", 0)}
	toRPC, toWeb := queue{listener, running, make(chan net.Conn)}, queue{listener, running, make(chan net.Conn)}

	var served sync.WaitGroup
	served.Go(func() { _ = rpc.Serve(toRPC) })
	served.Go(func() { _ = web.Serve(toWeb) })
	served.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			served.Go(func() { p.dispatch(running, conn, toRPC, toWeb) })
		}
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stop = func() {
		listener.Close()
		cancel()
		rpc.Stop()
		web.Close()
		served.Wait()
	}
}

// dispatch gives a connection to the server that its first bytes call for.
func (p *Publisher) dispatch(running context.Context, raw net.Conn, toRPC, toWeb queue) {
	conn := &peekedConn{Conn: raw, release: context.AfterFunc(running, func() { raw.Close() })}
	if p.Info().Hang {
		_, _ = io.Copy(io.Discard, raw)
		conn.Close()
		return
	}
	if p.tls != nil {
		conn.Conn = tls.Server(raw, p.tls)
	}
	conn.in = bufio.NewReaderSize(conn.Conn, 128)
	const http2Start = "PRI"
	switch start, err := conn.in.Peek(len(http2Start)); {
	case err != nil:
		conn.Close()
	case string(start) == http2Start:
		toRPC.put(conn)
	default:
		toWeb.put(conn)
	}
}

type peekedConn struct {
	net.Conn
	in      *bufio.Reader
	release func() bool
}

func (c *peekedConn) Read(b []byte) (int, error) { return c.in.Read(b) }

func (c *peekedConn) Close() error {
	c.release()
	return c.Conn.Close()
}

// queue is one server's share of a listener.
type queue struct {
	net.Listener
	running context.Context
	conns   chan net.Conn
}

func (q queue) put(conn net.Conn) {
	select {
	case q.conns <- conn:
	case <-q.running.Done():
		conn.Close()
	}
}

func (q queue) Accept() (net.Conn, error) {
	select {
	case conn := <-q.conns:
		return conn, nil
	case <-q.running.Done():
		return nil, net.ErrClosed
	}
}
