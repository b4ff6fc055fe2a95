package gatekeeper

import (
	"slices"
	"time"

	"example.com/routegate/internal/gate"
	"example.com/routegate/verify"
)

// acknowledgeWithin is how long a live publisher may take to apply an open gate.
const acknowledgeWithin = 10 * time.Second

// Acknowledgement is a registered publisher, and whether it has applied the gate's current state.
type Acknowledgement struct {
	gate.Heartbeat
	Applied bool `json:"applied"`
	// Awaited is set if it has not, and may still be running under the state before.
	Awaited bool `json:"awaited,omitempty"`
}

// Acknowledgements has an entry for each heartbeat. A publisher that was
// live when the gate changed is awaited for a minute after its heartbeat has stopped: it may be stalled.
func (g *Reading) Acknowledgements() []Acknowledgement {
	list := []Acknowledgement{}
	for _, h := range g.Heartbeats {
		a := Acknowledgement{Heartbeat: h, Applied: h.Applied(g.State)}
		silentBeforeTheChange := g.firstMissed(h).Sub(h.Seen) > gate.LiveFor
		still := g.Now.Sub(h.Seen) >= verify.QuietTime
		a.Awaited = !a.Applied && (h.Err != nil || h.Live || (!still && !silentBeforeTheChange))
		list = append(list, a)
	}
	return list
}

// firstMissed is when the first change was made that a publisher has not applied.
// Running a command again therefore does not excuse a publisher that stalled.
func (g *Reading) firstMissed(h gate.Heartbeat) time.Time {
	first := g.State.ChangedAt
	for _, entry := range g.History {
		if !entry.IsNote() && entry.Epoch > h.Epoch && entry.At.Before(first) {
			first = entry.At
		}
	}
	return first
}

// Awaited returns the publishers that a change of the gate still waits for.
func (g *Reading) Awaited() []gate.Heartbeat {
	var awaited []gate.Heartbeat
	for _, a := range g.Acknowledgements() {
		if a.Awaited {
			awaited = append(awaited, a.Heartbeat)
		}
	}
	return awaited
}

// Overdue returns the live publishers that should have applied the open gate by now. Each
// must lag in a later reading too: one that has just started lags for a moment.
func (g *Reading) Overdue(later []gate.Heartbeat) []gate.Heartbeat {
	if !g.State.Enabled || g.Now.Sub(g.State.ChangedAt) <= acknowledgeWithin {
		return nil
	}
	lagsLater := map[string]bool{}
	for _, h := range later {
		lagsLater[h.Instance] = !h.Applied(g.State)
	}
	return slices.DeleteFunc(g.Awaited(), func(h gate.Heartbeat) bool { return !h.Live || !lagsLater[h.Instance] })
}
