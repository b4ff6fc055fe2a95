package gatekeeper

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/rediscall"
)

var (
	// ErrEpochMoved means that the gate changed after the caller read it.
	ErrEpochMoved = errors.New("the gate has changed since it was read")
	// ErrNewPublisher means that the registry holds a publisher that the caller has not judged.
	ErrNewPublisher = errors.New("a publisher has registered since the last check")
)

var (
	//go:embed open.lua
	openSource string
	//go:embed rollback.lua
	rollbackSource string
)

// Open enables the gate in one atomic step, and returns the new state. A gate
// that is open already stays open, and gets the new requirement and a new epoch.
//
// It fails with ErrEpochMoved unless the stored epoch is the given one, and
// with ErrOtherEnvironment if the change and Redis name different ones. It
// fails with ErrNewPublisher if the registry holds an instance that known
// lacks or describes differently, or if one that was silent and not current
// has reported again. It never overwrites an unreadable or newer gate. A
// repeat with the ID of the gate's last change succeeds and changes nothing.
func (g *Store) Open(ctx context.Context, epoch int64, known []gate.Heartbeat, c Change) (gate.State, error) {
	if err := c.Requirement.Check(); err != nil {
		return gate.State{}, fmt.Errorf("open the gate: %w", err)
	}
	c = c.prepared()
	// A script that declines has found a difference, which the next turn reads and names.
	for {
		stored, err := g.Snapshot(ctx)
		if err != nil {
			return gate.State{}, err
		}
		state, err := stored.Decode()
		switch {
		case err != nil:
			return gate.State{}, err
		case state.Enabled && state.ChangeID == c.ID:
			return state, nil
		case state.Epoch != epoch:
			return gate.State{}, fmt.Errorf("%w: its epoch is %d, not %d", ErrEpochMoved, state.Epoch, epoch)
		}
		history, err := g.changes(ctx)
		onlyEntriesDamaged := errors.Is(err, ErrHistoryUnreadable) && !rediscall.WrongType(err)
		if err != nil && !onlyEntriesDamaged {
			return gate.State{}, err
		}
		environment, err := environmentAfter(c, state, history)
		if err != nil {
			return gate.State{}, err
		}
		r, err := g.Registry(ctx)
		if err != nil {
			return gate.State{}, err
		}
		expected, err := expectedRegistry(r, known, c.Requirement)
		if err != nil {
			return gate.State{}, err
		}
		entry := HistoryEntry{Kind: KindOpen, Epoch: nextEpoch(state, history, r.Heartbeats), Enabled: true, At: r.Now, Change: c}
		entry.Environment = environment
		if state.Enabled {
			entry.Kind = KindUpdate
			entry.OpenedAt = openSince(state, history, r)
		}
		answer, err := g.write(ctx, openSource, stored, entry, expected...)
		switch {
		case err != nil:
			return gate.State{}, fmt.Errorf("open the gate: %w", err)
		case answer == changed:
			return entry.state(), nil
		case answer != gateDiffers:
			return gate.State{}, fmt.Errorf("%w: %.64q", ErrNewPublisher, answer[len(publisherDiffers):])
		}
	}
}

// openSince returns when an open gate opened. If Redis has lost a rollback,
// some publishers may be acting on it still, so the gate opens only now.
func openSince(state gate.State, history []HistoryEntry, r gate.Registry) time.Time {
	loss, lost := Lost(state, history, r.Heartbeats)
	if lost && loss.RolledBack {
		return r.Now
	}
	return state.OpenSince()
}

// expectedRegistry holds the registry to what the caller judged, and returns the
// arguments with which the script does the same at the moment of the write.
func expectedRegistry(r gate.Registry, known []gate.Heartbeat, required gate.Requirement) ([]any, error) {
	judged := make(map[string]gate.Heartbeat, len(known))
	for _, h := range known {
		judged[h.Instance] = h
	}
	var args []any
	for _, h := range r.Heartbeats {
		was, found := judged[h.Instance]
		// Such an entry can have passed only by a waiver, which lasts while it is silent.
		standing, _ := required.Judge(was.Build)
		staysSilent := !was.Live && standing != gate.Current
		sameProcess := found && h.Addr == was.Addr && h.Equal(was.Build)
		spokeAgain := staysSilent && !h.Seen.Equal(was.Seen)
		if !sameProcess || spokeAgain {
			return nil, fmt.Errorf("%w: %.64q", ErrNewPublisher, h.Instance)
		}
		args = append(args, h.Instance, r.Stored[h.Instance], staysSilent)
	}
	return args, nil
}

// RollBack disables the gate and returns the new state. It raises the epoch even
// if the gate is closed or absent, so that it beats an Open that is waiting.
//
// It works when Redis is out of memory or the history or the registry is
// damaged, and replaces an unreadable gate; a newer one is ErrNewer. It keeps
// the stored environment, and fails with ErrOtherEnvironment if the change
// names another. A repeat with the same Change.ID changes nothing, and returns
// the gate as it then stands.
func (g *Store) RollBack(ctx context.Context, c Change) (gate.State, error) {
	c = c.prepared()
	// Each further turn follows someone else's change.
	for {
		stored, err := g.Snapshot(ctx)
		if err != nil {
			return gate.State{}, err
		}
		state, err := stored.Decode()
		if errors.Is(err, gate.ErrNewer) {
			return gate.State{}, err
		}
		history, err := g.changes(ctx)
		if err != nil && !rediscall.Refused(err) && !errors.Is(err, ErrHistoryUnreadable) {
			return gate.State{}, err
		}
		recorded := slices.ContainsFunc(history, func(e HistoryEntry) bool { return !e.Enabled && e.ID == c.ID })
		isLastChange := state.RolledBack && state.ChangeID == c.ID
		isEarlierChange := state.Epoch > 0 && recorded
		if isLastChange || isEarlierChange {
			return state, nil
		}
		if _, err := environmentAfter(c, state, history); err != nil {
			return gate.State{}, err
		}
		r, err := g.Registry(ctx)
		if rediscall.Refused(err) {
			r.Now, err = g.Now(ctx)
		}
		if err != nil {
			return gate.State{}, err
		}
		entry := HistoryEntry{Kind: KindRollback, Epoch: nextEpoch(state, history, r.Heartbeats), At: r.Now, Change: c}
		// Only an opening names the environment. A rollback with the wrong plan must not lock the right one out.
		entry.Environment = Environment(state, history)
		answer, err := g.write(ctx, rollbackSource, stored, entry)
		if err != nil {
			return gate.State{}, fmt.Errorf("close the gate: %w", err)
		}
		if answer == changed {
			return entry.state(), nil
		}
	}
}

// The answers of open.lua and rollback.lua.
const (
	changed          = "changed"
	gateDiffers      = "gate"
	publisherDiffers = "publisher " // followed by the instance
)

func (g *Store) write(ctx context.Context, source string, expected gate.Snapshot, entry HistoryEntry, more ...any) (string, error) {
	gateJSON, gateErr := json.Marshal(struct {
		Format int `json:"format"`
		gate.State
	}{gate.Format, entry.state()})
	entryJSON, entryErr := entry.encode()
	if err := errors.Join(gateErr, entryErr); err != nil {
		return "", err
	}
	args := append([]any{string(expected), gateJSON, entryJSON, HistoryLimit - 1}, more...)
	return rediscall.NewScript(gate.LuaSnapshot+source).Run(ctx, g.client, []string{gate.StateKey, gate.HistoryKey, gate.HeartbeatsKey}, args...).Text()
}
