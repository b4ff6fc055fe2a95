package migrate

import (
	"context"
	"math"
	"strings"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/route"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/scan"
)

// Explanation is one record, and what each delete would do to it.
type Explanation struct {
	Key  string `json:"key"`
	Node string `json:"node"`
	route.Record
	// ExpiresIn is nil for a record that never expires.
	ExpiresIn *int64   `json:"expires_in_seconds"`
	Deletes   []Effect `json:"deletes"`
}

// Effect is what a script of one contract would do to a record.
type Effect struct {
	Contract lua.Contract `json:"contract"`
	Effect   string       `json:"effect"`
}

// Explain reads the record of one sandbox, given by ID or by its whole key.
func (ro *Rollout) Explain(ctx context.Context, id string) Result {
	r := ro.result("explain")
	if !ro.checkEnvironment(ctx, r, CheckRecords) {
		return ro.finish(ctx, r)
	}
	key := ro.Plan.Records.Prefix + strings.TrimPrefix(id, ro.Plan.Records.Prefix)
	node, _ := ro.Pool.Locate(ctx, key)
	if node.Err != nil {
		r.add(CheckRecords, node.Problem(node.Err))
		return ro.finish(ctx, r)
	}
	record, ttl, err := scan.Read(ctx, node, key)
	switch {
	case err != nil:
		r.add(CheckRecords, node.Problem(err))
	case record.Class == "":
		r.add(CheckRecords, finding.Finding{
			Level: finding.Fail, Code: finding.RecordAbsent, Subject: key, Message: node.Addr + " has no record " + key,
			Hint: "Check the ID and the prefix. If its sandbox still runs, an old publisher's late delete may have removed it: run `routegate verify`.",
		})
	default:
		r.Record = &Explanation{Key: key, Node: node.Addr, Record: record, Deletes: effects(record)}
		if ttl != nil {
			r.Record.ExpiresIn = new(int64(math.Ceil(ttl.Seconds())))
		}
		r.add(CheckRecords)
	}
	return ro.finish(ctx, r)
}

func effects(record route.Record) []Effect {
	const race = "deletes it for any VM of its execution, even a replaced one"
	owner, legacy, lifecycle := "refuses it as unverifiable", "refuses it as unverifiable", "refuses it"
	if record.HasLifecycleKey {
		legacy = "refuses it: the owner is required"
	}
	switch record.Class {
	case route.Lifecycle:
		owner = "deletes it only for the VM with all three IDs"
	case route.Legacy:
		legacy = race
	}
	switch {
	case record.Reason == route.NotJSON:
		// Redis's parser accepts some of what strict JSON forbids, such as NaN.
		const unsure = "refuses it, unless Redis's laxer parser can read it"
		owner, legacy, lifecycle = unsure, unsure, unsure
	case record.Reason == route.NotForLua, record.ExecutionID == "":
	case record.LifecycleID == "":
		lifecycle = race
	default:
		lifecycle = "deletes it only for the VM with its execution and lifecycle"
	}
	return []Effect{{lua.OwnerDelete, owner}, {lua.LegacyDelete, legacy}, {lua.LifecycleDelete, lifecycle}}
}
