package finding

// Causes that lie with a script.
const (
	ScriptMissing   Code = "script-missing"   // a node lacks it
	ScriptBroken    Code = "script-broken"    // it does not compile, or breaks its contract
	ScriptUnsafe    Code = "script-unsafe"    // trying it could harm a live node
	ScriptUnproven  Code = "script-unproven"  // only a server can prove it, and the run was read-only
	ScriptEvictions Code = "script-evictions" // a node has evicted scripts
)
