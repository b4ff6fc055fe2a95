package catalog

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// DefaultTimeout bounds each Redis call of a Store or a Publisher.
const DefaultTimeout = time.Second

// limit bounds calls on one client.
type limit struct {
	timeout time.Duration
	// native is set when the client itself gives up at a context's deadline.
	native bool
	shared atomic.Pointer[expiry]
}

// expiry is a deadline shared by the calls that begin at about the same time.
// It spares the hot path a timer for each call.
type expiry struct {
	at   time.Time
	done chan struct{}
}

// bound adds the timeout to ctx, and at most a sixty-fourth of it more.
func (l *limit) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if ctx.Done() != nil {
		return context.WithTimeout(ctx, l.timeout)
	}
	e := l.shared.Load()
	if e == nil || time.Until(e.at) < l.timeout {
		wait := max(l.timeout, l.timeout+l.timeout/64) // the sum may overflow
		done := make(chan struct{})
		e = &expiry{time.Now().Add(wait), done}
		time.AfterFunc(wait, func() { close(done) })
		l.shared.Store(e)
	}
	return expiring{ctx, e}, func() {}
}

// expiring has the values of a context that cannot be cancelled.
type expiring struct {
	context.Context
	*expiry
}

func (c expiring) Deadline() (time.Time, bool) { return c.at, true }
func (c expiring) Done() <-chan struct{}       { return c.done }

func (c expiring) Err() error {
	select {
	case <-c.done:
		return context.DeadlineExceeded
	default:
		return nil
	}
}

func (l *limit) withTimeout(timeout time.Duration) *limit {
	return &limit{timeout: timeout, native: l.native}
}

// withDeadlines returns a client on the same connections, and whether it gives up at a context's deadline.
func withDeadlines(client redis.Cmdable) (redis.Cmdable, bool) {
	switch c := client.(type) {
	case *redis.Client:
		if options := c.Options(); options.ReadTimeout >= 0 && options.WriteTimeout >= 0 {
			// WithTimeout copies the options, so the caller's client keeps its own.
			own := c.WithTimeout(options.ReadTimeout)
			own.Options().WriteTimeout, own.Options().ContextTimeoutEnabled = options.WriteTimeout, true
			return own, true
		}
	case *redis.ClusterClient:
		return c, c.Options().ContextTimeoutEnabled && c.Options().ReadTimeout >= 0
	}
	return client, false
}

// within returns by the timeout whatever the client's settings. A call on a
// client that ignores deadlines is left to end at that client's ReadTimeout;
// its context has expired, so it is not retried.
func within[T any](ctx context.Context, l *limit, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := l.bound(ctx)
	defer cancel()
	if l.native {
		return call(ctx)
	}

	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := call(ctx)
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}
