// Package rediscall makes Redis calls on a client that someone else owns: within
// a timeout whatever the client's settings, and with scripts run by SHA only.
package rediscall

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// Limit bounds calls on one client.
type Limit struct {
	Timeout time.Duration
	// Native is set when the client itself gives up at a context's deadline.
	Native bool
}

// WithTimeout returns a limit for the same client.
func (l Limit) WithTimeout(timeout time.Duration) Limit {
	return Limit{Timeout: timeout, Native: l.Native}
}

// WithDeadlines returns a client on the same connections, and whether it gives up at a context's deadline.
func WithDeadlines(client redis.Cmdable) (redis.Cmdable, bool) {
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

// Within returns by the timeout whatever the client's settings. A call on a
// client that ignores deadlines is left to end at that client's ReadTimeout;
// its context has expired, so it is not retried.
func Within[T any](ctx context.Context, l Limit, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, l.Timeout)
	defer cancel()
	if l.Native {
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
