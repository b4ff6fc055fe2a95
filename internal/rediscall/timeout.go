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
	l.Timeout = timeout
	return l
}

// Bound returns the client to make calls on, which shares the given one's
// connections and hooks, and the limit to make them with.
func Bound(client redis.Cmdable, timeout time.Duration) (redis.Cmdable, Limit) {
	limit := Limit{Timeout: timeout}
	switch c := client.(type) {
	case *redis.Client:
		client, limit.Native = withDeadlines(c)
	case *redis.ClusterClient:
		limit.Native = c.Options().ContextTimeoutEnabled && c.Options().ReadTimeout >= 0
	}
	return client, limit
}

// withDeadlines returns a client on the same connections, and whether it gives up at a context's deadline.
func withDeadlines(client *redis.Client) (*redis.Client, bool) {
	options := client.Options()
	deadlinesForbidden := options.ReadTimeout < 0 || options.WriteTimeout < 0
	if deadlinesForbidden {
		return client, false
	}
	// WithTimeout copies the options, so the caller's client keeps its own.
	own := client.WithTimeout(options.ReadTimeout)
	own.Options().WriteTimeout, own.Options().ContextTimeoutEnabled = options.WriteTimeout, true
	return own, true
}

// Within returns by the timeout whatever the client's settings.
func Within[T any](ctx context.Context, l Limit, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, l.Timeout)
	defer cancel()
	if l.Native {
		return call(ctx)
	}
	return untilDone(ctx, call)
}

// untilDone stops waiting for a call when ctx ends. The call is left to end at
// the client's ReadTimeout; its context has expired, so it is not retried.
func untilDone[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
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
