// Package probe asks one address which build it runs. It dials the IP that it
// is given and nothing else: no proxy, no name lookup and no redirect can put
// another server in the publisher's place.
package probe

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
	"unicode"

	"example.com/routegate/internal/connect"
	"example.com/routegate/internal/secret"
	"example.com/routegate/plans"
)

// Limits on what a publisher may send.
const (
	MaxReplyBytes = 256 << 10
	MaxFieldBytes = 256
)

// Target is one address to ask.
type Target struct {
	// Host is the name or IP by which the address was listed. The certificate must name it.
	Host string
	Addr netip.AddrPort
	// NoToken keeps the plan's token from a host that the operator has not vouched for.
	NoToken bool
	// OneTimeout spares the second try if the first ran into the timeout.
	OneTimeout bool
}

func (t Target) authority() string {
	return net.JoinHostPort(t.Host, strconv.Itoa(int(t.Addr.Port())))
}

// Answer is what a publisher says of itself. A fact that it left out is empty.
type Answer struct {
	Instance, Version, Commit, Status string
	// Started is when its process started, by its own clock.
	Started time.Time
	// BuildsOnly is set for a node that only builds templates, and so publishes no routes.
	BuildsOnly bool
}

// Outcome is how far a probe got. A later constant says more of the address than an earlier one.
type Outcome int

const (
	// Silent means that nothing listens, or that not one byte came in time.
	Silent Outcome = iota
	// Unchecked means that the fault is on this side, so nothing is known.
	Unchecked
	// Garbled means that something is alive there but gave no readable answer.
	Garbled
	// Answered means that Reply.Answer holds its answer.
	Answered
)

// Reply is the result of asking one target.
type Reply struct {
	Outcome Outcome
	Answer  Answer
	// Problem gives the cause of any other outcome, and may hold foreign text.
	// It is empty when the timeout passed in silence.
	Problem string
}

// TimedOut reports whether the timeout passed in silence, as it does with a frozen process.
func (r Reply) TimedOut() bool { return r.Outcome == Silent && r.Problem == "" }

// Abandoned is the reply of a probe that the caller's context ended, or kept from starting.
func Abandoned() Reply { return Reply{Outcome: Unchecked, Problem: "the round ended first"} }

// protocol asks over a connection that is already open, and gives up when that is closed.
type protocol interface {
	ask(ctx context.Context, conn net.Conn, target Target) (Answer, error)
}

// Prober asks publishers. It is safe for concurrent use, and each call holds one socket at most.
type Prober struct {
	protocol protocol
	timeout  time.Duration
}

// New makes the gRPC or HTTP prober that a plan describes, reading its certificates.
func New(plan plans.Probe, token secret.Value) (*Prober, error) {
	if strings.ContainsFunc(string(token), func(r rune) bool { return r < ' ' || r >= unicode.MaxASCII }) {
		return nil, errors.New("the token has a line break or another character that a header cannot carry: keep only the token in its variable or file")
	}
	var creds credentials
	if token != "" {
		creds.authorization = "Bearer " + token
	}
	if plan.TLS != nil {
		config, err := connect.TLSConfig(plan.TLS)
		if err != nil {
			return nil, err
		}
		if plan.TLS.SpiffeID != "" {
			requireSpiffeID(config, plan.TLS.SpiffeID)
		}
		creds.tls = config
	}
	switch plan.Type {
	case plans.ProbeHTTP:
		return &Prober{httpProtocol{creds, plan}, plan.Timeout}, nil
	case plans.ProbeGRPC:
		return &Prober{grpcProtocol{creds}, plan.Timeout}, nil
	default:
		return nil, fmt.Errorf("a probe of type %q cannot ask an address: use grpc or http", plan.Type)
	}
}

type credentials struct {
	tls           *tls.Config // nil for plaintext
	authorization secret.Value
}

func (c credentials) tlsFor(target Target) *tls.Config {
	config := c.tls.Clone()
	if config.ServerName == "" {
		config.ServerName = target.Host
	}
	return config
}

// Ask tries a target twice at most. A sign of life in either try is kept, so
// that a waiver cannot cover the publisher.
func (p *Prober) Ask(ctx context.Context, target Target) Reply {
	first := p.try(ctx, target)
	if first.Outcome == Answered || (target.OneTimeout && first.TimedOut()) {
		return first
	}
	if second := p.try(ctx, target); second.Outcome > first.Outcome {
		return second
	}
	return first
}

func (p *Prober) try(round context.Context, target Target) Reply {
	ctx, cancel := context.WithTimeout(round, p.timeout)
	defer cancel()
	conn := new(watchedConn)
	answer, err := p.exchange(ctx, conn, target)
	// A peer that was told the deadline can act on it before our own timer fires.
	deadline, _ := ctx.Deadline()
	late := !time.Now().Before(deadline)
	roundDeadline, _ := round.Deadline()

	switch {
	case err == nil:
		return Reply{Outcome: Answered, Answer: answer}
	case round.Err() != nil || late && deadline.Equal(roundDeadline):
		return Abandoned()
	case late && conn.heard.Load():
		return Reply{Outcome: Garbled, Problem: fmt.Sprintf("it began to answer but did not finish in %s", p.timeout)}
	case late:
		return Reply{Outcome: Silent}
	case conn.Conn != nil || errors.Is(err, syscall.ECONNRESET):
		return Reply{Outcome: Garbled, Problem: err.Error()}
	}
	for _, absent := range []syscall.Errno{syscall.ECONNREFUSED, syscall.EHOSTUNREACH, syscall.ENETUNREACH, syscall.EHOSTDOWN, syscall.ETIMEDOUT} {
		if errors.Is(err, absent) {
			return Reply{Outcome: Silent, Problem: absent.Error()}
		}
	}
	return Reply{Outcome: Unchecked, Problem: err.Error()}
}

func (p *Prober) exchange(ctx context.Context, conn *watchedConn, target Target) (answer Answer, err error) {
	dialer := net.Dialer{KeepAlive: -1}
	if conn.Conn, err = dialer.DialContext(ctx, "tcp", target.Addr.String()); err != nil {
		return Answer{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	answer, err = p.protocol.ask(ctx, conn, target)
	if max(len(answer.Instance), len(answer.Version), len(answer.Commit), len(answer.Status)) > MaxFieldBytes {
		return Answer{}, fmt.Errorf("a field is longer than %d bytes", MaxFieldBytes)
	}
	return answer, err
}

// watchedConn notes whether the peer ever sent a byte.
type watchedConn struct {
	net.Conn
	heard atomic.Bool
}

func (c *watchedConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	if n > 0 {
		c.heard.Store(true)
	}
	return n, err
}
