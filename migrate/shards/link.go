package shards

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// ClientName marks routegate's connections in CLIENT LIST.
const ClientName = "routegate"

// connectionLifetime makes a long-running command notice that a host name now leads to another server.
const connectionLifetime = 5 * time.Minute

const oneProcessHint = "After a restart or failover, run this again. If the address is a load balancer or a Kubernetes Service " +
	"for several servers, give the primary's own address, or one that leads only to it."

var errOtherProcess = &trouble{Unsettled, "answered as one process and then as another", oneProcessHint}

// link is a client whose connections all reach one process: the one that its
// first connection reached. Any other is closed before a command is sent on it.
type link struct {
	client *redis.Client
	closed atomic.Bool
	// visited is when discovery last asked for the link. Pool.mu guards it.
	visited time.Time

	// reading lets one discovery at a time use the link, so that one connection is
	// enough. A cluster's discovery endpoint would send a second to another node.
	reading sync.Mutex
	// These are what the latest reading found, if wasRead is set. reading guards them.
	wasRead, clustered, tooFull bool
	evictedKeys                 int64
	// hadRoom is set once a reading has found room on the node. Until then it is sent nothing but HELLO and INFO.
	hadRoom atomic.Bool
	// sampled is when the address was last found to stand for no second primary, or nil.
	sampled atomic.Pointer[time.Time]

	mu        sync.Mutex
	process   process
	roundTrip time.Duration
}

func (p *Pool) newLink(e endpoint) *link {
	l := &link{}
	opts := &redis.Options{
		Addr:     p.reachable(e.addr),
		Dialer:   func(ctx context.Context, _, addr string) (net.Conn, error) { return p.dial(ctx, addr, e) },
		Username: p.conn.Username, Password: string(p.conn.Password), DB: p.conn.DB,
		// A retry after a lost reply would run a write twice.
		MaxRetries: -1, DialerRetries: 1,
		DialTimeout: greetTimeout, ReadTimeout: replyTimeout, ContextTimeoutEnabled: true,
		ConnMaxLifetime: connectionLifetime,
		Protocol:        2, DisableIdentity: true, PipelinePoolSize: -1, PoolSize: 16,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
		OnConnect:                l.greet,
	}
	if e.sentinel {
		opts.Username, opts.Password, opts.DB = p.conn.SentinelUsername, string(p.conn.SentinelPassword), 0
		opts.OnConnect = nil // any Sentinel will do
	}
	// Without this, a user that has no password would run as the default user.
	opts.AuthEmptyPassword = opts.Username != "default"
	l.client = redis.NewClient(opts)
	return l
}

// greet prepares a new connection and checks where it leads, in one round trip.
func (l *link) greet(ctx context.Context, conn *redis.Conn) error {
	pipe := conn.Pipeline()
	// HELLO, unlike CLIENT SETNAME, needs no permission.
	pipe.Do(ctx, "HELLO", "2", "SETNAME", ClientName)
	if l.hadRoom.Load() {
		queueNoTouch(ctx, pipe)
	}
	server, replication := pipe.Info(ctx, "server"), pipe.Info(ctx, "replication")
	start := time.Now()
	_, _ = pipe.Exec(ctx)
	roundTrip := time.Since(start)

	if err := cmp.Or(server.Err(), replication.Err()); err != nil {
		return asConnectionError(err)
	}
	return l.admit(parseInfo(server.Val(), replication.Val()).process(), roundTrip)
}

// queueNoTouch keeps a connection's reads from refreshing a record's LRU age. It may be refused.
func queueNoTouch(ctx context.Context, pipe redis.Pipeliner) {
	pipe.Do(ctx, "CLIENT", "NO-TOUCH", "ON")
}

// asConnectionError keeps a refusal of the greeting from being taken for the
// answer to the command that needed the connection.
func asConnectionError(err error) error {
	if refusal, ok := errors.AsType[redis.Error](err); ok {
		return errors.New(refusal.Error())
	}
	return err
}

func (l *link) admit(found process, roundTrip time.Duration) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.process == (process{}) {
		l.process, l.roundTrip = found, roundTrip
	}
	if found != l.process {
		return errOtherProcess
	}
	l.roundTrip = min(l.roundTrip, roundTrip)
	return nil
}

// bound returns the link's process and its quickest greeting, or zero values before the first connection.
func (l *link) bound() (process, time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.process, l.roundTrip
}

func (l *link) close() {
	l.closed.Store(true)
	_ = l.client.Close()
}
