package migrate

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/plans"
)

const (
	acknowledgePause = 200 * time.Millisecond
	// acknowledgeFloor is waited even if the checks used up --wait: a follower needs two seconds.
	acknowledgeFloor = 3 * time.Second
	// acknowledgeWithin is how long a live publisher may take to apply an open gate.
	acknowledgeWithin = 10 * time.Second
	// stalledFor is how long a later change goes on waiting for a publisher that stalled at an earlier one.
	stalledFor = time.Hour
)

// Acknowledgement is a registered publisher, and whether it has applied the gate's current state.
type Acknowledgement struct {
	gate.Heartbeat
	Applied bool `json:"applied"`
}

func acknowledgements(state gate.State, heartbeats []gate.Heartbeat) []Acknowledgement {
	list := make([]Acknowledgement, len(heartbeats))
	for i, h := range heartbeats {
		list[i] = Acknowledgement{h, h.Applied(state)}
	}
	return list
}

// overdue finds the live publishers that should have applied the gate by now. Each
// must lag in a later reading too: one that has just started lags for a moment.
func overdue(g *gateReading, later []gate.Heartbeat) []finding.Finding {
	if g.redisNow.Sub(g.state.ChangedAt) <= acknowledgeWithin {
		return nil
	}
	lagsLater := map[string]bool{}
	for _, h := range later {
		lagsLater[h.Instance] = !h.Applied(g.state)
	}
	var findings []finding.Finding
	for _, h := range g.heartbeats {
		if h.Live && !h.Applied(g.state) && lagsLater[h.Instance] {
			findings = append(findings, notApplied(h, g.state))
		}
	}
	return findings
}

// unacknowledged lists the publishers that have not applied the gate. One that was
// live when the gate changed blocks even after its heartbeat has stopped: it may be
// stalled, and go on under the old state.
func unacknowledged(g *gateReading, waivers []plans.Waiver) []finding.Finding {
	var findings []finding.Finding
	for _, h := range g.heartbeats {
		if h.Applied(g.state) {
			continue
		}
		f := notApplied(h, g.state)
		silent := h.Err == nil && !h.Live
		silentBeforeTheChange := firstMissed(g, h).Sub(h.Seen) > gate.LiveFor
		waived := slices.ContainsFunc(waivers, func(w plans.Waiver) bool {
			return strings.EqualFold(w.Publisher, h.Instance) && !g.localNow.After(w.Until)
		})
		if silent {
			f.Message, f.Group = f.Message+", and is silent", "silent "+f.Group
			f.Hint = "It may be stalled. If it is gone for good, add a waiver for its instance ID."
		}
		if silent && (silentBeforeTheChange || waived) {
			f.Level, f.Hint = finding.Warn, "If it still runs, it applies the gate as soon as it reaches Redis again."
		}
		findings = append(findings, f)
	}
	return findings
}

// firstMissed is when the first recent change was made that a publisher has not
// applied. Running a command again therefore does not excuse a publisher that stalled.
func firstMissed(g *gateReading, h gate.Heartbeat) time.Time {
	first := g.state.ChangedAt
	for _, entry := range g.history {
		recent := g.redisNow.Sub(entry.At) < stalledFor
		if !entry.IsNote() && recent && entry.Epoch > h.Epoch && entry.At.Before(first) {
			first = entry.At
		}
	}
	return first
}

func notApplied(h gate.Heartbeat, state gate.State) finding.Finding {
	return finding.Finding{
		Level: finding.Unknown, Code: finding.GateUnacknowledged, Subject: h.Instance, Note: h.Addr,
		Message: fmt.Sprintf("publisher %s at %s has not applied epoch %d", h.Instance, h.Addr, state.Epoch),
		Group:   fmt.Sprintf("publishers have not applied epoch %d", state.Epoch),
		Hint:    "Check its log; `routegate status` shows when it has.",
	}
}

// awaitAcknowledgements waits until every publisher has applied the result's gate.
func (ro *Rollout) awaitAcknowledgements(ctx context.Context, r *Result, deadline time.Time) {
	if floor := time.Now().Add(acknowledgeFloor); floor.After(deadline) {
		deadline = floor
	}
	want := *r.Gate
	for {
		node, _ := ro.Pool.Locate(ctx, gate.StateKey)
		reading, findings := readGate(ctx, node)
		if reading != nil {
			r.Gate = reading.section()
			if reading.state.Enabled != want.Enabled || reading.state.Epoch < want.Epoch {
				r.add(CheckGate, superseded(reading.state))
				return
			}
			if reading.state.ChangeID == want.ChangeID {
				r.Gate.Changed, r.Gate.Promise = want.Changed, want.Promise
			}
			findings = append(findings, unacknowledged(reading, ro.Plan.Publishers.Waivers)...)
		}
		over := finding.Judge(findings) == finding.Passed || !time.Now().Before(deadline)
		if over || !shards.Pause(ctx, acknowledgePause) {
			r.add(CheckGate, findings...)
			return
		}
		if ro.OnWait != nil {
			ro.OnWait(*r)
		}
	}
}

// superseded says that the gate no longer stands as this command left it.
func superseded(state gate.State) finding.Finding {
	if state.RolledBack {
		return rolledBack(state)
	}
	return gateFinding(finding.Fail, finding.GateContended,
		fmt.Sprintf("the gate has changed again since, and is at epoch %d", state.Epoch), "`routegate status` shows who changed it.")
}
