// Package migrate runs the rollout in order: scan the records, pin the scripts,
// verify the publishers, open the gate. Each command is a method of Rollout.
//
// The rules are in the packages beneath it, one for each stage. A stage takes plain values and returns
// facts. round.go calls the stages in order, and judge.go turns their facts into findings.
package migrate

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/migrate/fence"
	"example.com/routegate/migrate/gatekeeper"
	"example.com/routegate/migrate/pin"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/plans"
	"example.com/routegate/verify"
)

// Rollout is one plan against one Redis deployment.
type Rollout struct {
	Plan *plans.Plan
	Pool *shards.Pool
	// Verifier is needed by Verify, Preflight, Apply and Watch.
	Verifier *verify.Verifier
	// Wait is how long a command keeps trying for a pass.
	Wait time.Duration
	// Rate limits a scan to this many records a second; 0 is no limit.
	Rate int
	// By and Reason go into the gate's history.
	By, Reason string

	// Flags are those that another command needs to reach the same plan and Redis, each after a space.
	Flags string
	// OnScan, if set, is told how far a scan is.
	OnScan func(done, total int)
	// OnWait, if set, is given each result after which a command goes on waiting.
	OnWait func(Result)
}

func (ro *Rollout) result(command string) *Result {
	r := &Result{Schema: 1, Command: command, Plan: ro.Plan.Name, Environment: ro.Plan.Environment, At: time.Now().UTC(), Verdict: finding.Undecided}
	if ro.Pool != nil {
		conn := ro.Pool.Connection()
		r.Redis = &Target{Addr: conn.Addr, DB: conn.DB, Source: conn.Source, Nodes: []TargetNode{}}
	}
	return r
}

// Refused is the result of a command that did not run because of its flags or its plan.
func Refused(command string, cause error) Result {
	r := (&Rollout{Plan: new(plans.Plan)}).result(command)
	r.add(CheckPlan, badInput(command, cause, "Nothing was checked."))
	return *r
}

func badInput(command string, cause error, hint string) finding.Finding {
	message := strings.Join(strings.Fields(cause.Error()), " ")
	return finding.Finding{Level: finding.Unknown, Code: finding.BadInput, Subject: command, Message: message, Hint: hint, Group: message}
}

// Validate reports a plan that has loaded, and so is valid. It contacts nothing.
func (ro *Rollout) Validate() Result {
	r := ro.result("validate")
	offline := pin.Run(context.Background(), nil, ro.Plan.Scripts, pin.Check)
	r.Scripts = offline.Scripts
	r.add(CheckPlan, offline.Findings(pin.Expectation{ReadOnly: true})...)
	return *r
}

// check is the whole of a command that only makes rounds.
func (ro *Rollout) check(ctx context.Context, s scope) Result {
	_, r := ro.run(ctx, s, nil)
	return ro.finish(ctx, r)
}

// Scan counts the records and holds them to the plan's limits.
func (ro *Rollout) Scan(ctx context.Context) Result {
	return ro.check(ctx, scope{command: "scan", records: true})
}

// Pin loads and proves the scripts, or with checkOnly asks whether every node has them.
func (ro *Rollout) Pin(ctx context.Context, checkOnly bool) Result {
	if checkOnly {
		return ro.check(ctx, scope{command: "pin", scripts: true})
	}
	ro.reloadIfFull(ctx)
	return ro.check(ctx, scope{command: "pin", scripts: true, effect: repairs})
}

// reloadIfFull gives the scripts back to fenced nodes that are too full for any other work. Without them, no delete can free memory.
func (ro *Rollout) reloadIfFull(ctx context.Context) {
	tooFull := func(f shards.Fault) bool { return f.Cause == shards.OutOfMemory }
	if ro.Plan.Fence == nil || !slices.ContainsFunc(ro.Pool.Discover(ctx, shards.Primaries).Faults, tooFull) {
		return
	}
	ro.Pool.Insist(true)
	defer ro.Pool.Insist(false)
	if plan, _, err := fence.ReadPlan(ctx, ro.Pool, ro.Plan); err == nil {
		fence.Reload(ctx, ro.Pool.Discover(ctx, shards.AllNodes).Nodes, plan)
	}
}

// Verify finds and judges the publishers.
func (ro *Rollout) Verify(ctx context.Context) Result {
	r := ro.check(ctx, scope{command: "verify", publishers: true})
	r.Only = ro.Verifier.Only()
	return r
}

// Preflight makes every check, and writes nothing. With beforeDeploy, outdated publishers and their records pass.
func (ro *Rollout) Preflight(ctx context.Context, beforeDeploy bool) Result {
	s := everything("preflight")
	s.beforeDeploy = beforeDeploy
	r := ro.check(ctx, s)
	r.BeforeDeploy = beforeDeploy
	return r
}

// Status reads the gate, its history and who has applied it, and looks for a fence on the nodes that answer.
func (ro *Rollout) Status(ctx context.Context) Result {
	r := ro.result("status")
	node, _ := ro.Pool.Locate(ctx, gate.StateKey)
	record, err := fence.ReadRecord(ctx, node)
	g := gatekeeper.Inspect(ctx, node, gatekeeper.Intent{Environment: ro.Plan.Environment})
	r.add(CheckGate, append(g.ReadFindings(), fence.RecordFindings(err)...)...)
	if g.Reading == nil {
		return ro.finish(ctx, r)
	}
	r.Gate = gateSection(g)
	r.Gate.Pending, r.Gate.History = nil, append([]gatekeeper.HistoryEntry{}, g.History...)
	if g.Lost != nil {
		r.add(CheckGate, gatekeeper.Vanished(finding.Warn, g.Lost.State))
	}
	if err == nil && !g.Foreign {
		plan := fence.NewPlan(ro.Plan, g.Intended(), record, g.Now, false)
		status := fence.Check(ctx, ro.Pool.Discover(ctx, shards.AllNodes).Nodes, plan.Kept())
		if plan.Standing != nil || len(status.Nodes) > 0 {
			r.Fence = plan.Section(status)
			r.add(CheckFence, status.Strays()...)
		}
	}
	return ro.finish(ctx, r)
}

// isOurs is for the commands that make no round. It reports whether the plan is for this Redis.
func (ro *Rollout) isOurs(ctx context.Context, r *Result) bool {
	if ro.Plan.Environment == "" {
		return true
	}
	node, _ := ro.Pool.Locate(ctx, gate.StateKey)
	g := gatekeeper.Inspect(ctx, node, gatekeeper.Intent{Environment: ro.Plan.Environment})
	if g.MayBeForeign() {
		r.add(CheckRecords, g.ReadFindings()...)
	}
	return !g.MayBeForeign()
}

// finish completes a result, which cannot pass if ctx ended before the command did.
func (ro *Rollout) finish(ctx context.Context, r *Result) Result {
	for _, node := range ro.Pool.Nodes() {
		r.Redis.Nodes = append(r.Redis.Nodes, TargetNode{Addr: node.Addr, Role: node.Role})
	}
	if evictions := ro.Pool.NewEvictions(); len(evictions) > 0 {
		r.add(CheckRecords, evictions.Findings()...)
	}
	if ctx.Err() == nil {
		return *r
	}
	f := finding.Finding{
		Level: finding.Unknown, Code: finding.CutShort, Subject: r.Command,
		Message: r.Command + " was interrupted", Hint: "It is safe to run it again.",
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		f.Message, f.Hint = r.Command+" ran into its --timeout", "Run it again with a longer --timeout."
	}
	r.add(CheckFinished, f)
	return *r
}
