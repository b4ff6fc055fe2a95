package migrate

import (
	"slices"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/migrate/audit"
	"example.com/routegate/migrate/fence"
	"example.com/routegate/migrate/gatekeeper"
	"example.com/routegate/migrate/heal"
	"example.com/routegate/migrate/pin"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/verify"
)

// Check names one of the things that a command judges.
type Check string

// The checks.
const (
	CheckPlan       Check = "plan"
	CheckRecords    Check = "records"
	CheckScripts    Check = "scripts"
	CheckPublishers Check = "publishers"
	CheckFence      Check = "fence"
	CheckGate       Check = "gate"
	CheckRoutes     Check = "routes"
	CheckPrune      Check = "prune"
	// CheckFinished appears only when a command was cut short.
	CheckFinished Check = "finished"
)

// Result is what every command reports. A section that was not computed is nil.
type Result struct {
	Schema  int    `json:"schema"`
	Command string `json:"command"`
	Plan    string `json:"plan,omitempty"`
	// Environment is the plan's.
	Environment string `json:"environment,omitempty"`
	// At is when the command, or the round of watch, began.
	At time.Time `json:"at"`
	// Redis is nil for a command that contacts nothing.
	Redis *Target `json:"redis,omitempty"`
	// Ticket is set by the commands that change something.
	Ticket *Ticket `json:"ticket,omitempty"`
	DryRun bool    `json:"dry_run,omitempty"`
	// BeforeDeploy is set if outdated publishers were expected.
	BeforeDeploy bool `json:"before_deploy,omitempty"`
	// Only is the wave that the verdict is limited to.
	Only     []string          `json:"only,omitempty"`
	Verdict  finding.Verdict   `json:"verdict"`
	Findings []finding.Finding `json:"findings"`

	Records    *scan.Census       `json:"records,omitempty"`
	Scripts    []pin.Script       `json:"scripts,omitzero"`
	Publishers []verify.Publisher `json:"publishers,omitzero"`
	// OtherClients counts the hosts connected to Redis that turned out not to be publishers.
	OtherClients int            `json:"other_clients,omitempty"`
	Gate         *Gate          `json:"gate,omitempty"`
	Fence        *fence.Section `json:"fence,omitempty"`
	Audit        *audit.Result  `json:"audit,omitempty"`
	Healing      *heal.Summary  `json:"healing,omitempty"`
	Record       *Explanation   `json:"record,omitempty"`
	Prune        *Pruning       `json:"prune,omitempty"`
	Changes      *Changes       `json:"changes,omitempty"`

	// ExpectedPass is when expiry alone will have brought the legacy records within their limit.
	ExpectedPass time.Time `json:"expected_pass_at,omitzero"`

	// WaitsUntil is the end of --wait, in a result after which the command goes on.
	WaitsUntil time.Time `json:"-"`
	// OrphansKnown is set if the hosts have spoken for every record, and every running sandbox has its route.
	OrphansKnown bool `json:"-"`
	// GateUnconfirmed is set if the gate may or may not have changed, and FenceLeft if a rollback may have left the fence up.
	GateUnconfirmed, FenceLeft bool `json:"-"`

	// Checks splits the findings by what they bear on. One finding may bear on several.
	Checks []Outcome `json:"-"`
}

// Gate is the gate's section of a result.
type Gate struct {
	gate.State
	// Changed is set if this command made the last change.
	Changed bool `json:"changed"`
	// Promise is set by a command that checks the fleet against an open gate.
	Promise Promise `json:"promise,omitempty"`
	// Pending says in words what apply would change about an open gate.
	Pending          []string                     `json:"pending,omitempty"`
	History          []gatekeeper.HistoryEntry    `json:"history,omitzero"`
	Acknowledgements []gatekeeper.Acknowledgement `json:"acknowledgements,omitzero"`
	// Foreign is set if the gate is another environment's, and Awaits if the wait for acknowledgements ran out.
	Foreign, Awaits bool `json:"-"`
}

// Promise is whether the fleet is still what an open gate requires. It can hold
// while a command fails: the plan may ask for more than the gate does.
type Promise string

// The answers.
const (
	PromiseHolds     Promise = "holds"
	PromiseBroken    Promise = "broken"
	PromiseUnchecked Promise = "unknown"
)

// gateSection is nil if the gate could not be read.
func gateSection(g gatekeeper.Check) *Gate {
	if g.Reading == nil {
		return nil
	}
	section := &Gate{State: g.State, Acknowledgements: g.Acknowledgements(), Foreign: g.Foreign}
	section.Environment = g.Environment()
	if !g.Foreign {
		section.Pending = g.Pending
	}
	if intended := g.Intended(); intended.RolledBack && !g.State.Enabled {
		section.RolledBack, section.By, section.Reason, section.ChangedAt = true, intended.By, intended.Reason, intended.ChangedAt
	}
	return section
}

// Target is the Redis that a command worked on.
type Target struct {
	Addr string `json:"addr"`
	DB   int    `json:"db"`
	// Source says where the address came from: "--redis", "redis.url" or a variable's name.
	Source string `json:"source"`
	// Nodes are those that the command found.
	Nodes []TargetNode `json:"nodes"`
	// ReplicasHidden is set if the service has replicas or shards that cannot be reached, and so not checked.
	ReplicasHidden bool `json:"replicas_hidden,omitempty"`
}

// TargetNode is one server of the target.
type TargetNode struct {
	Addr string      `json:"addr"`
	Role shards.Role `json:"role"`
}

// Ticket is what a change ticket needs besides the result's sections.
type Ticket struct {
	By     string `json:"by"`
	Reason string `json:"reason,omitempty"`
	// PlanDigest and Requirement are empty without a plan.
	PlanDigest  string           `json:"plan_digest,omitempty"`
	Requirement gate.Requirement `json:"requirement,omitzero"`
	// Changes says in words what apply changed about a gate that was open, and Downgrade whether it had that flag.
	Changes   []string `json:"changes,omitempty"`
	Downgrade bool     `json:"downgrade,omitempty"`
	// Waivers are those that excused a publisher.
	Waivers []gatekeeper.Waiver `json:"waivers,omitempty"`
}

// Outcome is the findings of one check.
type Outcome struct {
	Check    Check
	Findings []finding.Finding
}

// add records that a check ran, with its findings, and judges the result afresh.
func (r *Result) add(check Check, findings ...finding.Finding) {
	at := slices.IndexFunc(r.Checks, func(o Outcome) bool { return o.Check == check })
	if at < 0 {
		at = len(r.Checks)
		r.Checks = append(r.Checks, Outcome{Check: check})
	}
	r.Checks[at].Findings = merged(r.Checks[at].Findings, findings)
	r.Findings = merged(r.Findings, findings)
	r.Verdict = finding.Judge(r.Findings)
}

func merged(a, b []finding.Finding) []finding.Finding {
	all := append(append([]finding.Finding{}, a...), b...)
	finding.Sort(all)
	// Two checks that meet one fault may give it different hints.
	return slices.CompactFunc(all, func(x, y finding.Finding) bool {
		x.Hint = y.Hint
		return x == y
	})
}

func (r *Result) passed() bool { return r.Verdict == finding.Passed }

func (r *Result) setRoster(roster verify.Roster) {
	r.Publishers, r.OtherClients = append([]verify.Publisher{}, roster.Publishers...), roster.OtherClients
}

func (r *Result) countOrphans(found *audit.Result) {
	r.Records.Orphaned, r.Records.OrphanedWithoutExpiry = new(found.Orphans()), new(found.NeverExpire)
	r.OrphansKnown = found.Complete && found.NotKnown+found.Unchecked+found.Missing == 0
}

func (r *Result) setWritten(w gatekeeper.Written) {
	r.add(CheckGate, w.Findings()...)
	r.GateUnconfirmed = w.Unconfirmed
	switch {
	case w.Unconfirmed:
		r.Gate = nil
	case w.State != nil && (r.Gate == nil || r.Gate.ChangeID != w.State.ChangeID):
		r.Gate = &Gate{State: *w.State, Changed: w.Changed}
	}
}
