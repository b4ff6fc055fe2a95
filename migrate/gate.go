package migrate

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/rediscall"
	"example.com/routegate/migrate/fence"
	"example.com/routegate/migrate/gatekeeper"
	"example.com/routegate/migrate/shards"
)

// Gate is the gate's section of a result.
type Gate struct {
	gate.State
	// Changed is set if this command made the last change.
	Changed bool `json:"changed"`
	// Promise is set by a command that checks the fleet against an open gate.
	Promise Promise `json:"promise,omitempty"`
	// Pending says in words what apply would change about an open gate.
	Pending          []string                  `json:"pending,omitempty"`
	History          []gatekeeper.HistoryEntry `json:"history,omitzero"`
	Acknowledgements []Acknowledgement         `json:"acknowledgements,omitzero"`
}

// gateReading is all that Redis holds about the gate at one moment.
type gateReading struct {
	state      gate.State
	history    []gatekeeper.HistoryEntry
	heartbeats []gate.Heartbeat
	// lost is the last change, if Redis has lost it.
	lost *gatekeeper.Loss
	// fence is the record of the fence, if one was raised and has not been lifted.
	fence *fence.Record
	// redisNow and localNow are the same moment by the two clocks.
	redisNow, localNow time.Time
}

// intended is the state that the operators last gave the gate, even if Redis has lost it.
func (g *gateReading) intended() gate.State {
	if g.lost != nil {
		return g.lost.State
	}
	return g.state
}

// local turns a time by Redis's clock into one by this machine's.
func (g *gateReading) local(t time.Time) time.Time { return g.localNow.Add(t.Sub(g.redisNow)) }

// openSince is when the gate opened, by this machine's clock, and zero while it is closed.
func (g *gateReading) openSince() time.Time {
	if !g.state.Enabled {
		return time.Time{}
	}
	return g.local(g.state.OpenSince())
}

func (g *gateReading) environment() string { return gatekeeper.Environment(g.state, g.history) }

func (g *gateReading) section() *Gate {
	section := &Gate{State: g.state, Acknowledgements: acknowledgements(g.state, g.heartbeats)}
	section.Environment = g.environment()
	if intended := g.intended(); intended.RolledBack && !g.state.Enabled {
		section.RolledBack, section.By, section.Reason, section.ChangedAt = true, intended.By, intended.Reason, intended.ChangedAt
	}
	return section
}

// readGate returns nil if the gate itself cannot be read. It reads the gate last:
// otherwise a change made meanwhile would look like one that Redis has lost.
func readGate(ctx context.Context, node shards.Node) (*gateReading, []finding.Finding) {
	if node.Err != nil {
		return nil, []finding.Finding{node.Problem(node.Err)}
	}
	store := gatekeeper.NewStore(node.Client)
	history, historyErr := store.History(ctx)
	heartbeats, heartbeatsErr := store.Heartbeats(ctx)
	fenceRecord, findings := fence.Recorded(ctx, node)
	state, stateErr := store.Read(ctx)
	now, clockErr := node.Client.Time(ctx).Result()
	if err := cmp.Or(stateErr, clockErr); err != nil {
		return nil, []finding.Finding{gateProblem(node, err)}
	}

	reading := &gateReading{state: state, history: history, heartbeats: heartbeats, fence: fenceRecord, redisNow: now, localNow: time.Now()}
	if loss, lost := gatekeeper.Lost(state, history, heartbeats); lost {
		reading.lost = &loss
	}
	if historyErr != nil {
		f := gateProblem(node, historyErr)
		damagedEntry := errors.Is(historyErr, gatekeeper.ErrHistoryUnreadable) && !rediscall.WrongType(historyErr)
		if damagedEntry && state.Epoch > 0 {
			f.Level = finding.Warn // the gate itself is there, so the entry decides nothing
		}
		findings = append(findings, f)
	}
	if heartbeatsErr != nil {
		findings = append(findings, gateProblem(node, heartbeatsErr))
	}
	return reading, findings
}

func gateFinding(level finding.Level, code finding.Code, message, hint string) finding.Finding {
	return finding.Finding{Level: level, Code: code, Subject: gate.StateKey, Message: message, Hint: hint}
}

// gateProblem explains an error from the gate's node.
func gateProblem(node shards.Node, err error) finding.Finding {
	switch {
	case errors.Is(err, gate.ErrNewer):
		return gateFinding(finding.Unknown, finding.GateNewer, err.Error(), "Use the release of routegate that wrote it.")
	case errors.Is(err, gatekeeper.ErrOtherEnvironment):
		return gateFinding(finding.Fail, finding.GateOtherEnvironment, err.Error(), otherEnvironmentHint)
	case errors.Is(err, gate.ErrUnreadable):
		return gateFinding(finding.Unknown, finding.GateUnreadable, err.Error(),
			"Find out what wrote the key. `routegate rollback` replaces it with a closed gate.")
	case errors.Is(err, gatekeeper.ErrHistoryUnreadable), rediscall.WrongType(err):
		return gateFinding(finding.Unknown, finding.GateUnreadable, err.Error(), "Find out what wrote the key.")
	}
	// Only the node's own words are kept, so that one fault is one finding whichever check met it.
	if refusal, ok := errors.AsType[redis.Error](err); ok {
		err = refusal
	}
	return node.Problem(err)
}

// checkGate reads the gate and judges it against the plan. It reports false if
// the command must stop here, because the plan may be for another Redis.
func (ro *Rollout) checkGate(ctx context.Context, m mode, r *round, node shards.Node) (mayGoOn bool) {
	check := m.checks[0]
	reading, findings := readGate(ctx, node)
	r.gate = reading
	r.add(check, findings...)
	if reading == nil {
		return ro.Plan.Environment == ""
	}
	if r.memory.firstGate == nil {
		r.memory.firstGate = &reading.state
	}
	if m.makes(CheckGate) {
		r.Gate = reading.section()
	}
	if mismatch := otherEnvironment(ro.Plan.Environment, reading.environment()); mismatch != nil {
		r.add(check, mismatch...)
		return false
	}
	if m.makes(CheckGate) {
		r.Gate.Pending = pendingChanges(m, ro.Plan, reading)
		r.add(CheckGate, judgeGate(m, ro.Plan, reading, r.memory.firstGate.Epoch)...)
		r.add(CheckGate, evictable(node)...)
	}
	return true
}

// checkEnvironment is for the commands that make no round. It reports whether the plan is for this Redis.
func (ro *Rollout) checkEnvironment(ctx context.Context, r *Result, check Check) bool {
	if ro.Plan.Environment == "" {
		return true
	}
	node, _ := ro.Pool.Locate(ctx, gate.StateKey)
	reading, findings := readGate(ctx, node)
	if reading != nil {
		findings = otherEnvironment(ro.Plan.Environment, reading.environment())
	}
	r.add(check, findings...)
	return len(findings) == 0
}

// Status reads the gate, its history and who has applied it.
func (ro *Rollout) Status(ctx context.Context) Result {
	r := ro.result("status")
	node, _ := ro.Pool.Locate(ctx, gate.StateKey)
	reading, findings := readGate(ctx, node)
	r.add(CheckGate, findings...)
	if reading != nil {
		r.Gate = reading.section()
		r.Gate.History = append([]gatekeeper.HistoryEntry{}, reading.history...)
		r.add(CheckGate, otherEnvironment(ro.Plan.Environment, reading.environment())...)
		if reading.fence != nil {
			r.Fence = &Fence{Status: fence.Status{Rule: reading.fence.Rule, Nodes: []fence.Placement{}}}
		}
		if reading.lost != nil {
			r.add(CheckGate, vanished(finding.Warn, reading.lost.State))
		}
	}
	return ro.finish(ctx, r)
}
