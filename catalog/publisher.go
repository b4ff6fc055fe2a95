package catalog

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/redis/go-redis/v9"
	"go.opentelemetry.io/otel/metric"

	"example.com/routegate/internal/gate"
	"example.com/routegate/lua"
)

// ErrClosed means that the publisher was called after Close.
var ErrClosed = errors.New("the publisher is closed")

// Config describes one publisher process.
type Config struct {
	// Instance is new at every process start. It is the records' orchestrator_id.
	Instance string
	// Addr is host or host:port, as an inventory would name this publisher. Its
	// host is the records' orchestrator_ip.
	Addr string

	// FollowGate makes the publisher send heartbeats, and write legacy records
	// while the gate is closed. Without it every record is lifecycle-bearing.
	FollowGate bool
	// Version and Commit go into the heartbeats. FollowGate needs at least one.
	Version, Commit string

	// Prefix defaults to DefaultPrefix, and Timeout to DefaultTimeout.
	Prefix  string
	Timeout time.Duration
	// MeterProvider receives the counters. Without one nothing is counted.
	MeterProvider metric.MeterProvider
}

func (c Config) check() error {
	switch {
	case c.Instance == "" || !utf8.ValidString(c.Instance):
		return errors.New("set Config.Instance to text that is new at every process start")
	case c.host() == "":
		return errors.New("set Config.Addr to the host, or host:port, at which others reach this publisher")
	case c.FollowGate && c.Version == "" && c.Commit == "":
		return errors.New("set Config.Version or Config.Commit: the gate cannot open for a build that has neither")
	case c.Timeout < 0:
		return errors.New("set Config.Timeout to a positive duration, or leave it zero for the default")
	}
	return nil
}

func (c Config) host() string {
	host, _, err := net.SplitHostPort(c.Addr)
	if err == nil {
		return host
	}
	return strings.Trim(c.Addr, "[]")
}

const (
	pollInterval  = 500 * time.Millisecond
	sweepInterval = time.Minute
)

// Publisher writes a route when a sandbox's VM starts and deletes it when the
// VM stops. It is safe for concurrent use.
type Publisher struct {
	store          *Store
	instance, host string
	metrics        metrics
	follower       *gate.Follower // nil without FollowGate
	ledger         ledger
	// settle is how long a write that Redis never answered is given to land.
	settle time.Duration

	stopBackground context.CancelFunc
	background     sync.WaitGroup
}

// NewPublisher returns a publisher that runs until Close; ctx covers only this call.
//
// With FollowGate it registers and reads the gate first, and fails if it cannot
// do both. If the gate is open and this build does not meet its requirement,
// the error is a *RequirementError.
func NewPublisher(ctx context.Context, client redis.Cmdable, c Config) (*Publisher, error) {
	return newPublisher(ctx, client, c, pollInterval)
}

func newPublisher(ctx context.Context, client redis.Cmdable, c Config, pollEvery time.Duration) (*Publisher, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	counters, err := newMetrics(c.MeterProvider)
	if err != nil {
		return nil, fmt.Errorf("create the publisher's counters: %w", err)
	}
	p := &Publisher{
		store:    NewStore(client, WithPrefix(c.Prefix), WithTimeout(c.Timeout)),
		instance: c.Instance,
		host:     c.host(),
		metrics:  counters,
		ledger:   ledger{lifecycles: map[lifecycleKey]*lifecycle{}},
	}
	p.settle = 2 * p.store.limit.Timeout
	if c.FollowGate {
		p.follower = gate.NewFollower(p.store.client, p.store.limit, c.Instance, c.Addr, c.build())
		if err := p.follower.Register(ctx); err != nil {
			return nil, fmt.Errorf("register the publisher: %w", err)
		}
	}

	ctx, p.stopBackground = context.WithCancel(context.Background())
	p.every(ctx, sweepInterval, func() { p.sweep(ctx, time.Now()) })
	if c.FollowGate {
		// A heartbeat is never cancelled, or it could land after Close has removed the entry.
		p.every(ctx, pollEvery, func() { p.poll(context.Background()) })
	}
	return p, nil
}

// build is what the publisher reports about itself in its heartbeats.
func (c Config) build() gate.Build {
	scripts := map[lua.Contract]string{lua.OwnerDelete: ownerDelete.SHA, lua.ExactDelete: exactDelete.SHA}
	return gate.Build{Version: c.Version, Commit: c.Commit, Scripts: scripts, Rules: gate.Rules}
}

func (p *Publisher) every(ctx context.Context, interval time.Duration, work func()) {
	p.background.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
			case <-ticker.C:
			}
			if ctx.Err() != nil {
				return
			}
			work()
		}
	})
}

func (p *Publisher) poll(ctx context.Context) {
	p.metrics.polls.count(ctx, resultOK, p.follower.Poll(ctx))
}

// Gate returns the state that new routes are written under, and what was wrong
// at the last poll, if anything. It does not call Redis. Without FollowGate the
// state is enabled, at epoch 0.
func (p *Publisher) Gate() (GateState, error) {
	if p.follower == nil {
		return GateState{Enabled: true}, nil
	}
	return p.follower.Status()
}

// Close waits for the calls in flight, refuses later ones and then removes the
// heartbeat, so that no delete follows it. Routes that were not stopped stay
// until they expire. Close can be repeated after an error.
func (p *Publisher) Close() error {
	p.ledger.close()
	p.stopBackground()
	p.background.Wait()
	if p.follower == nil {
		return nil
	}
	return p.follower.Deregister(context.Background())
}
