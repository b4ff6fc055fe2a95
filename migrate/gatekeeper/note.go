package gatekeeper

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/rediscall"
)

//go:embed note.lua
var noteSource string

// Note adds an entry to the history for a prune, or for a restore if c.Restored
// is set. It leaves the gate alone, and works when Redis is out of memory.
//
// A later note with the same Change.ID takes the place of an earlier one, so a
// note can be repeated after a lost reply, or brought up to date.
//
// Notes have a key of their own. The first release of routegate would take one
// in HistoryKey for a change of the gate.
func (g *Store) Note(ctx context.Context, c Change) error {
	if (c.Pruned == 0) == (c.Restored == 0) {
		return errors.New("a note needs a count of either pruned or restored records")
	}
	entry := HistoryEntry{Kind: KindPrune, Change: c.prepared()}
	if c.Restored != 0 {
		entry.Kind = KindRestore
	}
	// The gate is only context here: if it cannot be read, the note has epoch 0.
	state, _ := g.Read(ctx)
	entry.Epoch, entry.Enabled = state.Epoch, state.Enabled
	now, err := g.Now(ctx)
	if err != nil {
		return err
	}
	entry.At = now
	value, err := entry.encode()
	if err != nil {
		return err
	}
	err = rediscall.NewScript(noteSource).Run(ctx, g.client, []string{gate.NotesKey}, value, HistoryLimit-1).Err()
	if err != nil {
		return fmt.Errorf("add to the history in %s: %w", gate.NotesKey, err)
	}
	return nil
}

// notes returns the newest note of each ID, newest first.
func (g *Store) notes(ctx context.Context) ([]HistoryEntry, error) {
	notes, err := g.entries(ctx, gate.NotesKey, 0)
	seen := map[string]bool{}
	return slices.DeleteFunc(notes, func(note HistoryEntry) bool {
		repeated := seen[note.ID]
		seen[note.ID] = true
		return repeated
	}), err
}
