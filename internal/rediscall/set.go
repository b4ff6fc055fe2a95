package rediscall

import (
	"context"

	"github.com/redis/go-redis/v9"
)

// SetIfAbsent queues a write whose reply is redis.Nil if the key exists. expiresAt is in Unix milliseconds, and 0 for never.
func SetIfAbsent(ctx context.Context, pipe redis.Pipeliner, key, value string, expiresAt int64) {
	if expiresAt == 0 {
		pipe.Do(ctx, "set", key, value, "nx")
	} else {
		pipe.Do(ctx, "set", key, value, "nx", "pxat", expiresAt)
	}
}
