package gatekeeper

import "example.com/routegate/internal/gate"

// Loss is a change of the gate that Redis no longer holds.
type Loss struct {
	// State is the gate as that change left it. A heartbeat shows only Epoch, Enabled and RolledBack.
	gate.State
	// Publisher is the instance whose heartbeat shows the change, or "" if the history does.
	Publisher string
}

// Lost returns the latest change that the history or a heartbeat shows and the
// gate lacks, as after an eviction or a failover. The next change of the gate
// ends the loss, because its epoch is higher than all that are on record.
//
// Read the gate last. Otherwise a change made between the reads looks lost.
// A silent heartbeat counts too: its epoch did exist, however long ago.
func Lost(state gate.State, history []HistoryEntry, heartbeats []gate.Heartbeat) (Loss, bool) {
	latest := Loss{State: state}
	for _, seen := range changesOnRecord(history, heartbeats) {
		// Where heartbeats disagree about one epoch, the rollback holds.
		overrules := seen.Epoch == latest.Epoch && latest.Publisher != "" && seen.RolledBack
		if seen.Epoch > latest.Epoch || overrules {
			latest = seen
		}
	}
	if latest.Epoch == state.Epoch {
		return Loss{}, false
	}
	return latest, true
}

// changesOnRecord lists the changes that the history shows, and then those that
// heartbeats show. It leaves out an absurd epoch in a damaged entry, above
// which there might be no room to close the gate.
func changesOnRecord(history []HistoryEntry, heartbeats []gate.Heartbeat) []Loss {
	var changes []Loss
	add := func(state gate.State, publisher string) {
		if state.Epoch < gate.MaxEpoch/2 {
			changes = append(changes, Loss{state, publisher})
		}
	}
	for _, entry := range history {
		if !entry.IsNote() {
			add(entry.state(), "")
		}
	}
	for _, h := range heartbeats {
		for _, seen := range []gate.Position{{Epoch: h.Epoch, Enabled: h.Enabled}, h.Lost} {
			add(gate.State{Epoch: seen.Epoch, Enabled: seen.Enabled, RolledBack: !seen.Enabled}, h.Instance)
		}
	}
	return changes
}

// nextEpoch exceeds every epoch on record, so that after a change is lost an
// old acknowledgement cannot pass for a new one.
func nextEpoch(state gate.State, history []HistoryEntry, heartbeats []gate.Heartbeat) int64 {
	loss, _ := Lost(state, history, heartbeats)
	return max(state.Epoch, loss.Epoch) + 1
}
