// Package migrate runs the rollout in order: scan the records, pin the scripts,
// verify the publishers, open the gate. Each command is a method of Rollout.
package migrate

import (
	"context"
	"errors"
	"strings"
	"time"

	"example.com/routegate/internal/finding"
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
	for _, script := range ro.Plan.Scripts {
		r.Scripts = append(r.Scripts, pin.Script{Contract: script.Contract, SHA1: script.SHA1(), Nodes: []pin.Placement{}})
	}
	r.add(CheckPlan, pin.Screen(ro.Plan.Scripts)...)
	if r.passed() {
		r.add(CheckPlan, pin.Unproven(ro.Plan.Scripts)...)
	}
	return *r
}

// Scan counts the records and holds them to the plan's limits.
func (ro *Rollout) Scan(ctx context.Context) Result {
	return ro.finish(ctx, ro.run(ctx, mode{command: "scan", checks: []Check{CheckRecords}}).Result)
}

// Pin loads and proves the scripts, or with checkOnly asks whether every node has them.
func (ro *Rollout) Pin(ctx context.Context, checkOnly bool) Result {
	m := mode{command: "pin", checks: []Check{CheckScripts}, effect: repairs}
	if checkOnly {
		m.effect = readOnly
	}
	return ro.finish(ctx, ro.run(ctx, m).Result)
}

// Verify finds and judges the publishers.
func (ro *Rollout) Verify(ctx context.Context) Result {
	r := ro.run(ctx, mode{command: "verify", checks: []Check{CheckPublishers}})
	r.Only = ro.Verifier.Only()
	return ro.finish(ctx, r.Result)
}

// Preflight makes every check, and writes nothing.
func (ro *Rollout) Preflight(ctx context.Context) Result {
	return ro.finish(ctx, ro.run(ctx, mode{command: "preflight", checks: everyCheck}).Result)
}

// finish completes a result, which cannot pass if ctx ended before the command did.
func (ro *Rollout) finish(ctx context.Context, r *Result) Result {
	for _, node := range ro.Pool.Nodes() {
		r.Redis.Nodes = append(r.Redis.Nodes, TargetNode{Addr: node.Addr, Role: node.Role})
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
