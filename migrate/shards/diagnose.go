package shards

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"regexp"
	"strings"
	"syscall"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/rediscall"
	"example.com/routegate/internal/secret"
)

// trouble is an error that knows its cause. what follows the node's name.
type trouble struct {
	cause      Cause
	what, hint string
}

func (t *trouble) Error() string { return t.what }

const settleHint = "Run this again once the failover or resharding has ended."

func unsettled(what string) *trouble      { return &trouble{Unsettled, what, settleHint} }
func mismatch(what, hint string) *trouble { return &trouble{Mismatch, what, hint} }

// refusals maps what servers say to causes. A script's error wraps the refusal
// of a command inside it, so the patterns are not anchored.
var refusals = []struct {
	pattern *regexp.Regexp
	trouble
}{
	{regexp.MustCompile(`\b(WRONGPASS|NOAUTH)\b|^failed to authenticate`), trouble{BadLogin, "rejected the login",
		"Check redis.username and the password (redis.password_env, password_file or REDIS_PASSWORD)."}},
	{regexp.MustCompile(`\bNOPERM\b|ACL failure|user executing the script`), trouble{Denied, "denied a permission",
		"Grant it on that node; docs/redis.md lists the least ACL."}},
	{regexp.MustCompile(`\bOOM\b`), trouble{OutOfMemory, "is out of memory", "Free some memory or raise maxmemory, and run this again."}},
	{regexp.MustCompile(`\b(LOADING|BUSY|CLUSTERDOWN|MASTERDOWN|MISCONF|NOREPLICAS)\b`), trouble{Unavailable, "is not serving",
		"Run this again once the node has recovered."}},
	{regexp.MustCompile(`^(MOVED \d|ASK \d|TRYAGAIN|NOSCRIPT)|\bREADONLY\b`), trouble{Unsettled, "changed meanwhile", settleHint}},
}

// NodeFault reports whether err is the node's or the network's doing, and not a command's own.
func NodeFault(err error) bool { return !rediscall.Refused(err) || refusal(err) != nil }

func refusal(err error) *trouble {
	for _, r := range refusals {
		if r.pattern.MatchString(err.Error()) {
			return &trouble{r.cause, r.what + ": " + strings.TrimPrefix(err.Error(), "failed to authenticate: "), r.hint}
		}
	}
	return nil
}

// Fault explains an error that a node gave: what it is, and what to do next.
func (n Node) Fault(err error) Fault {
	conn := n.pool.conn
	t := n.diagnose(err)
	name := "Redis " + n.Addr
	if n.endpoint.sentinel {
		name = "Sentinel " + n.Addr
	}
	if via := n.pool.reachable(n.Addr); via != n.Addr {
		name += " (at " + via + ")"
	}
	what := secret.Scrub(t.what, conn.Password, conn.SentinelPassword)
	// A server that does not know a command quotes its arguments, cut short.
	what, _, _ = strings.Cut(what, ", with args beginning with")
	return Fault{Node: n.Addr, Cause: t.cause, Optional: conn.ReplicasOptional && n.standsBy(), What: what, Hint: t.hint, name: name}
}

// standsBy reports whether the node is a replica, or a slotless primary that has
// died, which comes back as a replica. A node that answers as a primary is neither.
func (n Node) standsBy() bool {
	if n.info.isPrimary() {
		return n.readEndpoint
	}
	return n.Role == Replica || (n.table == nil && !n.Serves())
}

func (n Node) diagnose(err error) trouble {
	t := *n.troubleOf(err)
	notWhereListed := t.cause == Unreachable || t.cause == Mismatch || t.cause == Unsettled
	if notWhereListed && n.hint != "" {
		t.hint = n.hint
	}
	if t.cause == BadLogin {
		t.hint = cmp.Or(n.pool.conn.LoginHint(), n.sentinelLoginHint(), t.hint)
	}
	// A plaintext port either fails the handshake or waits in silence for the end of a command.
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	mayBePlaintext := notTLS || timedOut(err) || hungUp(err)
	if mayBePlaintext && n.pool.conn.TLS != nil && !n.pool.isSeed(n.Addr) {
		t.hint += " " + plaintextHint
	}
	return t
}

// sentinelLoginHint says which password goes where, if the two may have been mixed up.
func (n Node) sentinelLoginHint() string {
	const whereEachGoes = "With master_name, the password before the @ in a URL goes to Sentinel, as does the one under redis.sentinel. " +
		"Redis's goes in REDIS_PASSWORD, redis.password_env or the URL's ?password=."
	conn := n.pool.conn
	switch {
	case n.endpoint.sentinel:
		return "Sentinel has its own login: check username and password_env under redis.sentinel. " + whereEachGoes
	case conn.SentinelPassword != "" && conn.Password == "":
		return "The only password given went to Sentinel, and Redis got none. " + whereEachGoes
	}
	return ""
}

const plaintextHint = "If it announces its plaintext port, set tls-replication yes on it (in a cluster, tls-cluster yes), " +
	"or map that port to its TLS port in redis.address_map."

func (n Node) troubleOf(err error) *trouble {
	if t, ok := errors.AsType[*trouble](err); ok {
		return t
	}
	if t := tlsTrouble(err); t != nil {
		return t
	}
	if closedHere(err) && n.pool.life.Err() == nil {
		// Another discovery found the node gone or replaced, and closed its client.
		return unsettled("went away or was replaced while it was in use")
	}
	if what := networkTrouble(err); what != "" {
		return &trouble{Unreachable, what, n.reachHint(err)}
	}
	if t := refusal(err); t != nil {
		return t
	}
	return &trouble{OtherError, "gave an error: " + err.Error(), "Check the address, the database number and the node's log."}
}

func tlsTrouble(err error) *trouble {
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &trouble{BadTLS, "has a certificate that cannot be verified: " + bad.Err.Error(),
			"Give its CA in redis.tls.ca_file or REDIS_TLS_CA_BASE64, and its name in redis.tls.server_name."}
	}
	if _, text, ok := strings.Cut(err.Error(), "tls: "); ok {
		return &trouble{BadTLS, "failed the TLS handshake: " + text,
			"Check that it speaks TLS, and give redis.tls.cert_file and key_file if it wants a client certificate."}
	}
	return nil
}

// networkTrouble words a failure to get an answer. It leaves out local ports,
// so that one fault reads the same every time.
func networkTrouble(err error) string {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "has a name that does not resolve"
	}
	switch {
	case errors.Is(err, context.Canceled), closedHere(err):
		return "had not answered when the command was stopped"
	case timedOut(err):
		return "did not answer in time"
	case hungUp(err):
		return "closed the connection"
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return "cannot be reached: " + errno.Error()
	}
	return ""
}

func closedHere(err error) bool {
	return errors.Is(err, redis.ErrClosed) || errors.Is(err, net.ErrClosed)
}

func timedOut(err error) bool {
	return errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded)
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

func (n Node) reachHint(err error) string {
	switch {
	case n.pool.isSeed(n.Addr) && hungUp(err):
		return "If it is a proxy such as twemproxy, which hangs up on HELLO and INFO, give a Redis node's own address. " +
			"Otherwise check that the server runs, and whether it expects TLS (rediss://) or a client certificate."
	case n.pool.isSeed(n.Addr):
		return "Check the address, that the server runs, and whether it expects TLS (rediss://) or a client certificate."
	case n.Serves():
		return "Bring it back. If its announced address cannot be reached from here, map it in the plan's redis.address_map."
	default:
		return "Bring it back, map its announced address in the plan's redis.address_map, or set redis.replicas to optional."
	}
}
