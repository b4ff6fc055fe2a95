// Package probe asks one address which build it runs, and which sandboxes. It
// dials the IP that it is given and nothing else: no proxy, no name lookup and
// no redirect can put another server in the publisher's place.
package probe

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
	"unicode"

	"example.com/routegate/internal/secret"
	"example.com/routegate/plans"
	"example.com/routegate/plans/connect"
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
	// MayBeOther is set for a host that may be any service. Its timeout is not repeated,
	// and under TLS an unreadable answer is looked into: see Reply.MayBePublisher.
	MayBeOther bool
	// WithList also asks what it runs, after its answer and on the same connection.
	WithList bool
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
	// MayBePublisher is set if only TLS kept a target from being read: its
	// handshake failed, or it answers as a publisher without TLS.
	MayBePublisher bool
	// List is set if Target.WithList was, and the outcome is Answered.
	List *List

	// hungUp is set if the other side ended the connection before its answer was whole.
	hungUp bool
}

// errOtherService is the error of a server that does not know what a probe asks for.
var errOtherService = errors.New("it is another service")

var errReplyTooLarge = fmt.Errorf("the reply is larger than %d KiB", MaxReplyBytes>>10)

// TimedOut reports whether the timeout passed in silence, as it does with a frozen process.
func (r Reply) TimedOut() bool { return r.Outcome == Silent && r.Problem == "" }

// Refused reports whether the port was closed.
func (r Reply) Refused() bool {
	return r.Outcome == Silent && r.Problem == syscall.ECONNREFUSED.Error()
}

// Abandoned is the reply of a probe that the caller's context ended, or kept from starting.
func Abandoned() Reply { return Reply{Outcome: Unchecked, Problem: "the round ended first"} }

// protocol asks over a connection that is already open, and gives up when that fails.
type protocol interface {
	ask(ctx context.Context, conn net.Conn, target Target) (Answer, lister, error)
}

// Prober asks publishers. It is safe for concurrent use, and each call holds one socket at most.
type Prober struct {
	protocol protocol
	timeout  time.Duration
	// plain is the same prober without TLS or a token, and nil unless the plan has TLS.
	plain *Prober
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
	prober, err := newProber(plan, creds)
	if err == nil && creds.tls != nil {
		prober.plain, err = newProber(plan, credentials{})
	}
	return prober, err
}

func newProber(plan plans.Probe, creds credentials) (*Prober, error) {
	switch plan.Type {
	case plans.ProbeHTTP:
		return &Prober{protocol: httpProtocol{creds, plan}, timeout: plan.Timeout}, nil
	case plans.ProbeGRPC:
		return &Prober{protocol: grpcProtocol{creds, plan.Timeout}, timeout: plan.Timeout}, nil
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
// that a waiver cannot cover the publisher. But one that hangs up and then refuses has just stopped.
func (p *Prober) Ask(ctx context.Context, target Target) Reply {
	first := p.try(ctx, target)
	if first.Outcome == Answered || (target.MayBeOther && first.TimedOut()) {
		return first
	}
	reply := first
	if second := p.try(ctx, target); second.Outcome > first.Outcome || (first.hungUp && second.Refused()) {
		reply = second
	}
	if target.MayBeOther && reply.Outcome == Garbled && p.plain != nil {
		// Only newer releases can require TLS. The answer is not trusted: it only keeps the host from being ignored.
		target.WithList = false
		answer := p.plain.try(ctx, target).Answer
		if answer.Version+answer.Commit != "" && !answer.BuildsOnly {
			reply.MayBePublisher, reply.Problem = true, "it answers as a publisher, but only without TLS"
		}
	}
	return reply
}

func (p *Prober) try(round context.Context, target Target) Reply {
	ctx, cancel := context.WithTimeout(round, p.timeout)
	defer cancel()
	conn := new(watchedConn)
	answer, list, err := p.exchange(round, ctx, conn, target)
	// The connection can act on the deadline before the context does.
	deadline, _ := ctx.Deadline()
	late := !time.Now().Before(deadline)
	roundDeadline, _ := round.Deadline()

	switch {
	case err == nil:
		return Reply{Outcome: Answered, Answer: answer, List: list}
	case round.Err() != nil || (late && deadline.Equal(roundDeadline)):
		return Abandoned()
	case late && conn.heard.Load():
		return Reply{Outcome: Garbled, Problem: fmt.Sprintf("it began to answer but did not finish in %s", p.timeout)}
	case late:
		return Reply{Outcome: Silent}
	case conn.Conn != nil || errors.Is(err, syscall.ECONNRESET):
		return Reply{
			Outcome: Garbled, Problem: err.Error(), MayBePublisher: conn.spokeTLS.Load() && !errors.Is(err, errOtherService),
			hungUp: errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE),
		}
	}
	for _, absent := range []syscall.Errno{syscall.ECONNREFUSED, syscall.EHOSTUNREACH, syscall.ENETUNREACH, syscall.EHOSTDOWN, syscall.ETIMEDOUT} {
		if errors.Is(err, absent) {
			return Reply{Outcome: Silent, Problem: absent.Error()}
		}
	}
	return Reply{Outcome: Unchecked, Problem: err.Error()}
}

// exchange gets the answer by the deadline of ctx. The list has its own time, within the round.
func (p *Prober) exchange(round, ctx context.Context, conn *watchedConn, target Target) (_ Answer, _ *List, err error) {
	dialer := net.Dialer{KeepAlive: -1}
	if conn.Conn, err = dialer.DialContext(ctx, "tcp", target.Addr.String()); err != nil {
		return Answer{}, nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(round, func() { conn.Close() })()
	deadline, _ := ctx.Deadline()
	if err := conn.SetDeadline(deadline); err != nil {
		return Answer{}, nil, err
	}

	answer, fetch, err := p.protocol.ask(ctx, conn, target)
	switch {
	case err != nil:
		return Answer{}, nil, err
	case max(len(answer.Instance), len(answer.Version), len(answer.Commit), len(answer.Status)) > MaxFieldBytes:
		return Answer{}, nil, fmt.Errorf("a field is longer than %d bytes", MaxFieldBytes)
	case !target.WithList:
		return answer, nil, nil
	case answer.BuildsOnly:
		return answer, new(noList()), nil
	}
	list := fetch()
	if list.Problem != "" && round.Err() != nil {
		list.Problem = Abandoned().Problem
	}
	return answer, &list, nil
}

// watchedConn notes whether the peer ever sent a byte, and whether its first began a TLS handshake.
type watchedConn struct {
	net.Conn
	heard, spokeTLS atomic.Bool
}

func (c *watchedConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	const tlsHandshake = 0x16
	if n > 0 && !c.heard.Swap(true) {
		c.spokeTLS.Store(b[0] == tlsHandshake)
	}
	return n, err
}
