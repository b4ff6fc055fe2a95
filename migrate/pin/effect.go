package pin

import (
	"example.com/routegate/internal/route"
	"example.com/routegate/lua"
)

// Effect says what a script of a contract that goes by IDs would do to a record. It completes "the script ...".
func Effect(contract lua.Contract, record route.Record) string {
	const race = "deletes it for any VM of its execution, even a replaced one"
	switch {
	case record.Reason.OverLimit():
		return "may or may not delete it: the record is too large to judge"
	case record.Reason == route.NotJSON:
		// Redis's parser accepts some of what strict JSON forbids, such as NaN.
		return "refuses it, unless Redis's laxer parser can read it"

	case contract == lua.OwnerDelete && record.Class == route.Lifecycle:
		return "deletes it only for the VM with all three IDs"
	case contract == lua.LegacyDelete && record.Class == route.Legacy:
		return race
	case contract == lua.LegacyDelete && record.HasLifecycleKey:
		return "refuses it: the owner is required"
	case contract != lua.LifecycleDelete:
		return "refuses it as unverifiable"

	case record.Reason == route.NotForLua, record.ExecutionID == "":
		return "refuses it"
	case record.LifecycleID == "":
		return race
	}
	return "deletes it only for the VM with its execution and lifecycle"
}
