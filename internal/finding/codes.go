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
)

// Causes that lie with route records.
const (
	RecordsNone            Code = "records-none"
	RecordsLegacy          Code = "records-legacy"
	RecordsUnverifiable    Code = "records-unverifiable"
	RecordsLegacyNoExpiry  Code = "records-legacy-no-expiry"
	RecordsLegacyAfterOpen Code = "records-legacy-after-open"
	RecordsWithoutOwner    Code = "records-without-owner"
	RecordsOverLimit       Code = "records-over-limit"
	RecordAbsent           Code = "record-absent"
)

// Causes that lie with a script.
const (
	ScriptMissing   Code = "script-missing"
	ScriptBroken    Code = "script-broken"
	ScriptUnsafe    Code = "script-unsafe"
	ScriptUnproven  Code = "script-unproven"
	ScriptEvictions Code = "script-evictions"
)

// Causes that lie with the gate.
const (
	GateUnreadable     Code = "gate-unreadable"
	GateNewer          Code = "gate-newer-format"
	GateRolledBack     Code = "gate-rolled-back"
	GateContended      Code = "gate-contended"
	GateUnconfirmed    Code = "gate-unconfirmed"
	GateUnreplicated   Code = "gate-unreplicated"
	GateUnacknowledged Code = "gate-unacknowledged"
	GateEvictable      Code = "gate-evictable"
	GateVanished       Code = "gate-vanished"
	GateOtherPlan      Code = "gate-other-plan"
)

// CutShort means that the timeout or a signal ended the command.
const CutShort Code = "cut-short"

// BadInput stands in a report file for a command that refused its flags or its plan.
const BadInput Code = "bad-input"
