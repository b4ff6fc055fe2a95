package finding

// Causes that lie with the fence.
const (
	FenceMissing    Code = "fence-missing"
	FenceStale      Code = "fence-stale"
	FenceImpossible Code = "fence-impossible"
	FenceLeft       Code = "fence-left"
	FenceRecord     Code = "fence-record"
	FenceLogUnseen  Code = "fence-log-unseen"
)
