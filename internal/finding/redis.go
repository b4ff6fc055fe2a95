package finding

// Causes that lie with a Redis node.
const (
	RedisUnreachable Code = "redis-unreachable"
	RedisTLS         Code = "redis-tls"
	RedisAuth        Code = "redis-auth"
	RedisDenied      Code = "redis-denied"
	RedisUnavailable Code = "redis-unavailable"
	RedisOutOfMemory Code = "redis-out-of-memory"
	RedisUnsettled   Code = "redis-unsettled"
	RedisMismatch    Code = "redis-mismatch"
	RedisError       Code = "redis-error"
	RedisUnseen      Code = "redis-unseen"
)
