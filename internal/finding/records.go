package finding

// Causes that lie with route records.
const (
	RecordsNone            Code = "records-none"
	RecordsLegacy          Code = "records-legacy"
	RecordsUnverifiable    Code = "records-unverifiable"
	RecordsLegacyNoExpiry  Code = "records-legacy-no-expiry"
	RecordsLegacyAfterOpen Code = "records-legacy-after-open"
	RecordsWithoutOwner    Code = "records-without-owner"
	RecordsOrphaned        Code = "records-orphaned"
	RecordsEvicted         Code = "records-evicted"
	RecordsOverLimit       Code = "records-over-limit"
	RecordAbsent           Code = "record-absent"
)
