package catalog

import (
	"context"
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
}

func honoursDeadlines(client redis.Cmdable) bool {
	switch c := client.(type) {
	case *redis.Client:
		return c.Options().ContextTimeoutEnabled && c.Options().ReadTimeout >= 0
	case *redis.ClusterClient:
		return c.Options().ContextTimeoutEnabled && c.Options().ReadTimeout >= 0
	}
	return false
}

// within returns by the timeout whatever the client's settings. A call on a
// client that ignores deadlines is left to end at that client's ReadTimeout;
// its context has expired, so it is not retried.
func within[T any](ctx context.Context, l limit, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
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
