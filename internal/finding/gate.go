package finding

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
