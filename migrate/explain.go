package migrate

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/route"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/audit"
	"example.com/routegate/migrate/clients"
	"example.com/routegate/migrate/pin"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/migrate/spool"
	"example.com/routegate/verify"
)

// explainPauses give one further look: a person is waiting.
var explainPauses = auditPauses[:1]

// Explanation is one sandbox's route, and what is known of the sandbox.
type Explanation struct {
	Key  string `json:"key"`
	Node string `json:"node"`
	// Record has no class if there is none.
	route.Record
	// WrittenAt is zero if the record does not tell. ExpiresIn is nil for one that never expires.
	WrittenAt time.Time `json:"written_at,omitzero"`
	ExpiresIn *int64    `json:"expires_in_seconds"`
	Deletes   []Effect  `json:"deletes"`

	// The rest needs a plan. Route is empty if there is no record, and no publisher lists the sandbox.
	Route audit.State `json:"route,omitempty"`
	// RunsOn is the address of a publisher that lists the sandbox.
	RunsOn     string       `json:"runs_on,omitempty"`
	OwnerState verify.State `json:"owner_state,omitempty"`
	// Probe says what came of asking the owner's address.
	Probe string `json:"probe,omitempty"`
}

// Effect is what a script of one contract would do to a record.
type Effect struct {
	Contract lua.Contract `json:"contract"`
	Effect   string       `json:"effect"`
}

// Explain reads the record of one sandbox, given by ID or by its whole key. With a Verifier it asks
// whether the route is right. cannotProbe says why there is no Verifier although there is a plan.
func (ro *Rollout) Explain(ctx context.Context, id string, cannotProbe error) Result {
	r := ro.result("explain")
	if !ro.isOurs(ctx, r) {
		return ro.finish(ctx, r)
	}
	id = strings.TrimPrefix(id, ro.Plan.Records.Prefix)
	key := ro.Plan.Records.Prefix + id
	node, _ := ro.Pool.Locate(ctx, key)
	record, err := scan.Record{}, node.Err
	if err == nil {
		record, err = scan.Read(ctx, node, key)
	}
	if err != nil {
		r.add(CheckRecords, shards.Faults{node.Fault(err)}.Findings()...)
		return ro.finish(ctx, r)
	}

	e := &Explanation{Key: key, Node: node.Addr, Record: record.Record, WrittenAt: record.Written.UTC(), Deletes: ro.effects(record.Record)}
	if !record.Expires.IsZero() {
		e.ExpiresIn = new(int64(math.Ceil(max(time.Until(record.Expires), 0).Seconds())))
	}
	r.add(CheckRecords)
	switch {
	case cannotProbe != nil:
		r.add(CheckRoutes, finding.Finding{
			Level: finding.Unknown, Code: finding.PublisherUnchecked, Subject: id,
			Message: "no host was asked: " + cannotProbe.Error(), Hint: "Put that right to see whether the sandbox runs.",
		})
	case ro.Verifier != nil:
		ro.explainRoute(ctx, r, e, id, node, record)
	}
	if record.Gone() && e.Route == "" {
		hint := "Check the ID and the prefix. With a plan, explain asks the hosts whether the sandbox runs."
		if ro.Verifier != nil {
			hint = "It may run on a host that gave no list, if a warning names one. Otherwise check the ID: the sandbox may have ended or be paused."
		}
		r.add(CheckRecords, finding.Finding{
			Level: finding.Fail, Code: finding.RecordAbsent, Subject: key, Message: node.Addr + " has no record " + key, Hint: hint,
		})
	}
	if !record.Gone() || e.Route != "" {
		r.Record = e
	}
	return ro.finish(ctx, r)
}

func (ro *Rollout) explainRoute(ctx context.Context, r *Result, e *Explanation, id string, node shards.Node, record scan.Record) {
	found := ro.auditOne(ctx, r, id, node, record)
	if found == nil {
		return
	}
	e.Route, e.RunsOn = found.Verdict(), found.RunsOn(id)
	if e.Route == "" && (!record.Gone() || found.Running > 0) {
		e.Route = audit.NotKnown // it changed while it was being looked at
	}
	e.OwnerState = found.Roster.Owners[record.Owner()].State
	for _, p := range found.Roster.Publishers {
		if slices.Contains(p.Owners, record.Owner()) {
			e.Probe = p.Name() + " " + p.Why()
		}
	}
	r.add(CheckRoutes, found.Explain(id, e.Route, record.Owner(), ro.Flags)...)
}

// auditOne scans only if it has to judge the owner of a record that its host does not vouch for. It returns nil if that scan is not complete.
func (ro *Rollout) auditOne(ctx context.Context, r *Result, id string, node shards.Node, record scan.Record) *audit.Result {
	var a audited
	if record.Gone() {
		connected := clients.List(ctx, ro.Pool.Discover(ctx, shards.Primaries))
		a.fleet = ro.checkFleet(ctx, verify.Evidence{AskEveryClient: true, WithLists: true}, connected)
		a.Result = ro.compare(ctx, new(spool.Spool), a.fleet.roster, id, explainPauses)
	} else {
		if found := ro.askOwner(ctx, id, node, record); found != nil && found.Right > 0 {
			return found
		}
		a = ro.audit(ctx, id, explainPauses)
		a.records.Reset()
		if r.add(CheckRecords, a.scan.Findings()...); a.fleet == nil {
			return nil
		}
	}
	r.add(CheckRoutes, slices.Concat(a.fleet.troubles.Findings(), a.Doubts())...)
	return a.Result
}

func (ro *Rollout) askOwner(ctx context.Context, id string, node shards.Node, record scan.Record) *audit.Result {
	v, hasAddress := ro.Verifier.ForHost(record.OrchestratorIP)
	one := new(spool.Spool)
	if !hasAddress || one.Add(node, []scan.Record{record}) != nil {
		return nil
	}
	roster := v.Round(ctx, verify.Evidence{Owners: map[route.Owner]route.Holdings{record.Owner(): {Records: 1}}, WithLists: true})
	return ro.compare(ctx, one, roster, id, nil)
}

// effects describes the plan's delete scripts, or without a plan those of every contract that goes by IDs.
func (ro *Rollout) effects(record route.Record) []Effect {
	contracts := []lua.Contract{lua.OwnerDelete, lua.LegacyDelete, lua.LifecycleDelete}
	effects := []Effect{}
	for _, contract := range contracts {
		pinned := slices.ContainsFunc(ro.Plan.Scripts, func(s lua.Script) bool { return s.Contract == contract })
		if record.Class != "" && (pinned || ro.Plan.Digest == "") {
			effects = append(effects, Effect{contract, pin.Effect(contract, record)})
		}
	}
	return effects
}
