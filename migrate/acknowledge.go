package migrate

import (
	"context"
	"fmt"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/migrate/shards"
)

const (
	acknowledgePause = 200 * time.Millisecond
	// acknowledgeFloor is waited even if the checks used up --wait: a follower needs two seconds.
	acknowledgeFloor = 3 * time.Second
)

// Acknowledgement is a registered publisher, and whether it has applied the gate's current state.
type Acknowledgement struct {
	gate.Heartbeat
	Applied bool `json:"applied"`
}

// Awaited reports whether the publisher should apply the gate and has not. A
// silent one cannot reach Redis, so it writes no routes, and it reads the gate when it returns.
func (a Acknowledgement) Awaited() bool { return !a.Applied && (a.Live || a.Err != nil) }

func acknowledgements(state gate.State, heartbeats []gate.Heartbeat) []Acknowledgement {
	list := make([]Acknowledgement, len(heartbeats))
	for i, h := range heartbeats {
		list[i] = Acknowledgement{h, h.Applied(state)}
	}
	return list
}

// awaitAcknowledgements waits until every publisher has applied the result's gate.
func (ro *Rollout) awaitAcknowledgements(ctx context.Context, r *Result, deadline time.Time) {
	if floor := time.Now().Add(acknowledgeFloor); floor.After(deadline) {
		deadline = floor
	}
	want := *r.Gate
	for {
		node, _ := ro.Pool.Locate(ctx, gate.StateKey)
		read, findings := readGate(ctx, node)
		if read != nil {
			read.History, read.Changed = nil, want.Changed && read.ChangeID == want.ChangeID
			r.Gate = read
			if read.Enabled != want.Enabled || read.Epoch < want.Epoch {
				r.add(CheckGate, superseded(read.State))
				return
			}
			findings = append(findings, unacknowledged(read)...)
		}
		if finding.Judge(findings) == finding.Passed || !time.Now().Before(deadline) || !shards.Pause(ctx, acknowledgePause) {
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

func unacknowledged(read *Gate) []finding.Finding {
	var findings []finding.Finding
	for _, a := range read.Acknowledgements {
		if a.Applied {
			continue
		}
		f := finding.Finding{
			Level: finding.Unknown, Code: finding.GateUnacknowledged, Subject: a.Instance, Note: a.Addr,
			Message: fmt.Sprintf("publisher %s at %s has not applied epoch %d", a.Instance, a.Addr, read.Epoch),
			Group:   fmt.Sprintf("publishers have not applied epoch %d", read.Epoch),
			Hint:    "Check its log; `routegate status` shows when it has.",
		}
		if !a.Awaited() {
			f.Level, f.Message, f.Group = finding.Warn, f.Message+", and is silent", "silent "+f.Group
			f.Hint = "If it still runs, it applies the gate as soon as it reaches Redis again."
		}
		findings = append(findings, f)
	}
	return findings
}
