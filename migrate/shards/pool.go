// Package shards finds the nodes of a Redis deployment from any one address.
//
// It keeps one plain client per node and reads the topology from the servers
// themselves. go-redis's cluster client is avoided on purpose: it skips dead
// and idle nodes and still reports success.
package shards

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"example.com/routegate/internal/connect"
	"example.com/routegate/internal/rediscall"
)

const (
	// greetTimeout bounds connecting to a node and reading its state.
	greetTimeout = 3 * time.Second
	// replyTimeout bounds every later round trip.
	replyTimeout = 5 * time.Second
)

// ClientName marks routegate's connections in CLIENT LIST.
const ClientName = "routegate"

// go-redis logs failed dials to stderr; here they become findings.
func init() { logging.Disable() }

// Pool holds the clients of one deployment. It is safe for concurrent use.
type Pool struct {
	conn connect.Redis
	life context.Context
	end  context.CancelFunc

	mu      sync.Mutex
	clients map[endpoint]*redis.Client
	latest  []Listed
}

type endpoint struct {
	addr     string // as announced
	hostname string // a second name that a cluster node may announce
	sentinel bool
}

// Open contacts nothing. Every connection closes when ctx ends, which is the
// only way to interrupt a read that go-redis has begun.
func Open(ctx context.Context, conn connect.Redis) *Pool {
	life, end := context.WithCancel(ctx)
	p := &Pool{conn: conn, life: life, end: end, clients: map[endpoint]*redis.Client{}}
	context.AfterFunc(life, p.Reset)
	return p
}

// Connection returns what the pool was opened with.
func (p *Pool) Connection() connect.Redis { return p.conn }

// Close ends every connection.
func (p *Pool) Close() {
	p.end()
	p.Reset()
}

// Reset drops the clients, so that nodes which have left are forgotten and the
// rest are dialled afresh. Nodes found earlier must not be used again.
func (p *Pool) Reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, client := range p.clients {
		_ = client.Close()
	}
	clear(p.clients)
}

// node returns a node that has not been read yet.
func (p *Pool) node(e endpoint, role Role) Node {
	return Node{Addr: e.addr, Role: role, Client: p.client(e), pool: p, sentinel: e.sentinel}
}

// reachable is the address at which an announced one is dialled.
func (p *Pool) reachable(addr string) string {
	if mapped, ok := p.conn.AddressMap[addr]; ok {
		return mapped
	}
	return addr
}

func (p *Pool) client(e endpoint) *redis.Client {
	p.mu.Lock()
	defer p.mu.Unlock()
	if client, ok := p.clients[e]; ok {
		return client
	}
	opts := &redis.Options{
		Addr:     p.reachable(e.addr),
		Dialer:   func(ctx context.Context, _, addr string) (net.Conn, error) { return p.dial(ctx, addr, e) },
		Username: p.conn.Username, Password: string(p.conn.Password), DB: p.conn.DB,
		// A retry after a lost reply would run a write twice, or resume a cursor on another process.
		MaxRetries: -1, DialerRetries: 1,
		DialTimeout: greetTimeout, ReadTimeout: replyTimeout, ContextTimeoutEnabled: true,
		Protocol: 2, DisableIdentity: true, PipelinePoolSize: -1, PoolSize: 16,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
		OnConnect:                spareIdleTimes,
	}
	if e.sentinel {
		opts.Username, opts.Password, opts.DB = p.conn.SentinelUsername, string(p.conn.SentinelPassword), 0
		opts.OnConnect = nil
	}
	p.clients[e] = redis.NewClient(opts)
	return p.clients[e]
}

// spareIdleTimes keeps reads from refreshing a record's LRU age, on servers that allow it.
func spareIdleTimes(ctx context.Context, conn *redis.Conn) error {
	pipe := conn.Pipeline()
	pipe.Do(ctx, "HELLO", "2", "SETNAME", ClientName)
	pipe.Do(ctx, "CLIENT", "NO-TOUCH", "ON")
	_, err := pipe.Exec(ctx)
	if rediscall.Refused(err) {
		return nil
	}
	return err
}

// dial connects, with TLS if it is configured. Managed services differ in what
// a node's certificate names: the node, or only the host that the operator
// gave. Each is tried, and every try is fully verified.
func (p *Pool) dial(ctx context.Context, addr string, e endpoint) (net.Conn, error) {
	if err := p.life.Err(); err != nil {
		return nil, err
	}
	if p.conn.TLS == nil {
		return new(net.Dialer).DialContext(ctx, "tcp", addr)
	}
	names := []string{p.conn.TLS.ServerName, hostOf(p.conn.Addr), hostOf(e.addr), e.hostname}
	if p.conn.TLS.ServerName != "" && e.addr == p.conn.Addr {
		names = names[:1]
	}
	var err error
	tried := map[string]bool{"": true}
	for _, name := range names {
		if tried[name] {
			continue
		}
		tried[name] = true
		config := p.conn.TLS.Clone()
		config.ServerName = name
		var conn net.Conn
		conn, err = (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", addr)
		if _, wrongName := errors.AsType[x509.HostnameError](err); !wrongName {
			return conn, err
		}
	}
	return nil, err
}

func hostOf(addr string) string {
	host, _, _ := net.SplitHostPort(addr)
	return host
}
