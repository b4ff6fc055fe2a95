package migrate

import (
	"context"
	"math"
	"strings"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/route"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/spool"
	"example.com/routegate/verify"
)

// Explanation is one record, and what each delete would do to it.
type Explanation struct {
	Key  string `json:"key"`
	Node string `json:"node"`
	route.Record
	// OwnerState is empty without a plan, and for a record that names no owner.
	OwnerState verify.State `json:"owner_state,omitempty"`
	// ExpiresIn is nil for a record that never expires.
	ExpiresIn *int64   `json:"expires_in_seconds"`
	Deletes   []Effect `json:"deletes"`
}

// Effect is what a script of one contract would do to a record.
type Effect struct {
	Contract lua.Contract `json:"contract"`
	Effect   string       `json:"effect"`
}

// Explain reads the record of one sandbox, given by ID or by its whole key. With a Verifier it
// judges the owner too. cannotProbe says why there is no Verifier although there is a plan.
func (ro *Rollout) Explain(ctx context.Context, id string, cannotProbe error) Result {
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
		ro.explainOwner(ctx, r, cannotProbe)
	}
	return ro.finish(ctx, r)
}

// explainOwner only ever warns: the record is explained even if its owner cannot be judged.
func (ro *Rollout) explainOwner(ctx context.Context, r *Result, cannotProbe error) {
	owner := ownerOf(&r.Record.Record)
	switch {
	case owner == spool.Owner{}:
	case cannotProbe != nil:
		r.Record.OwnerState = verify.Unknown
		r.add(CheckRecords, finding.Finding{
			Level: finding.Warn, Code: finding.PublisherUnchecked, Subject: ownerName(owner),
			Message: "the owner was not asked: " + cannotProbe.Error(), Hint: "Put that right to see its state.",
		})
	case ro.Verifier != nil:
		// An owner that answers needs no scan. Whether a silent one is gone depends on all of its records.
		alone := scan.Census{Complete: true, Counts: scan.Counts{Total: 1}}
		alone.Owners = []scan.Owner{{ID: owner.ID, IP: owner.IP, Counts: alone.Counts}}
		check := ro.checkOwners(ctx, r.Command, memory{scan: lastScan{census: alone}})
		if check.isGone(owner) {
			check = ro.checkOwners(ctx, r.Command, memory{})
		}
		r.Record.OwnerState = check.state(owner)
		r.add(CheckRecords, asWarnings(check.doubts)...)
	}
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
	case record.Reason.OverLimit():
		const unjudged = "may or may not delete it: the record is too large to judge"
		owner, legacy, lifecycle = unjudged, unjudged, unjudged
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
