package finding

// Causes that lie with a script.
const (
	ScriptMissing   Code = "script-missing"
	ScriptBroken    Code = "script-broken"
	ScriptUnsafe    Code = "script-unsafe"
	ScriptUnproven  Code = "script-unproven"
	ScriptEvictions Code = "script-evictions"
)
