package pin

import (
	"context"

	"example.com/routegate/lua"
	"example.com/routegate/migrate/pin/offline"
)

// Identify works out, offline, which contract a script keeps. It reports false
// if the script breaks them all, or if only a server could tell between several.
func Identify(source string) (lua.Contract, bool) {
	var possible []lua.Contract
	for _, contract := range lua.Contracts() {
		result := screen(lua.Script{Contract: contract, Source: source})
		if result.unsafe {
			return "", false
		}
		if !result.rejected() {
			possible = append(possible, contract)
		}
	}
	if len(possible) != 1 {
		return "", false
	}
	return possible[0], true
}

// DeletesByExecutionAlone reports whether a script is like E2B's before the fix:
// it compares the execution ID, and deletes whatever the record's lifecycle is.
func DeletesByExecutionAlone(source string) bool {
	// Such a script breaks every contract, so any would do here.
	return screen(lua.Script{Contract: lua.LifecycleDelete, Source: source}).byExecutionAlone
}

// deletesByExecutionAlone goes by effect only, whatever the script answers.
func deletesByExecutionAlone(ctx context.Context, program offline.Program) bool {
	args := []string{scratchIDs[executionField], scratchIDs[lifecycleField], scratchIDs[orchestratorField]}
	deleted := func(r record) bool {
		key := offline.Key{Type: offline.StringKey, Value: r.String()}
		return program.Run(ctx, key, args).Key.Type == offline.NoKey
	}
	replacement := scratchRecord().with(lifecycleField, otherID).with(orchestratorField, otherID)
	return deleted(replacement) && !deleted(replacement.with(executionField, otherID))
}
