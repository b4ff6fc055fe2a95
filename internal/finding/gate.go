package finding

// Causes that lie with the gate.
const (
	GateUnreadable       Code = "gate-unreadable"
	GateNewer            Code = "gate-newer-format"
	GateRolledBack       Code = "gate-rolled-back"
	GateContended        Code = "gate-contended"
	GateUnconfirmed      Code = "gate-unconfirmed"
	GateUnreplicated     Code = "gate-unreplicated"
	GateUnacknowledged   Code = "gate-unacknowledged"
	GateEvictable        Code = "gate-evictable"
	GateVanished         Code = "gate-vanished"
	GateOtherEnvironment Code = "gate-other-environment"
	GateOtherPlan        Code = "gate-other-plan"
)

// ScriptUnused means that no publisher seems to run the scripts that the gate would promise.
const ScriptUnused Code = "script-unused"
