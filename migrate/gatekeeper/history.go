package gatekeeper

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/rediscall"
)

const (
	// HistoryLimit is how many changes of the gate the history keeps, and how many notes.
	HistoryLimit = 100
	// MaxReason is the most bytes of a reason that are stored. The gate goes to every publisher twice a second.
	MaxReason = 2048
	// MaxName is the same for who made a change, and for the names of its plan and environment.
	MaxName = 256
)

// ErrHistoryUnreadable means that a key of the history, or an entry in it, is
// damaged or of a newer format.
var ErrHistoryUnreadable = errors.New("the gate's history is unreadable")

// Change says who changes the gate or the records, why, and on what evidence.
type Change struct {
	// ID is random, and made up when empty. A caller that chooses it can tell,
	// after a lost reply, whether the change was made.
	ID          string           `json:"change_id"`
	By          string           `json:"by,omitempty"`
	Reason      string           `json:"reason,omitempty"`
	Plan        string           `json:"plan,omitempty"`
	Environment string           `json:"environment,omitempty"`
	PlanDigest  string           `json:"plan_digest,omitempty"`
	Requirement gate.Requirement `json:"requirement,omitzero"`
	Counts      *Counts          `json:"counts,omitempty"`
	Waivers     []Waiver         `json:"waivers,omitempty"`
	// Pruned and Restored count records. A note has one of them.
	Pruned   int `json:"pruned,omitempty"`
	Restored int `json:"restored,omitempty"`
	// Prefix is that of the records in a note.
	Prefix string `json:"prefix,omitempty"`
}

// prepared returns the change as it is stored: with an ID, and its text cut to the limits.
func (c Change) prepared() Change {
	c.ID = cmp.Or(c.ID, rand.Text())
	c.By, c.Plan, c.Environment = cut(c.By, MaxName), cut(c.Plan, MaxName), cut(c.Environment, MaxName)
	c.Reason = cut(c.Reason, MaxReason)
	c.Waivers = slices.Clone(c.Waivers)
	for i, waiver := range c.Waivers {
		c.Waivers[i].Reason = cut(waiver.Reason, MaxReason)
	}
	return c
}

// cut keeps the whole characters within the first limit bytes.
func cut(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}

// Counts are the records by class, and the publishers, at the time of a change.
type Counts struct {
	Lifecycle    int `json:"lifecycle"`
	Legacy       int `json:"legacy"`
	Unverifiable int `json:"unverifiable"`
	Publishers   int `json:"publishers"`
}

// Waiver excused a publisher that did not answer.
type Waiver struct {
	Publisher string    `json:"publisher"`
	Reason    string    `json:"reason,omitempty"`
	Until     time.Time `json:"until,omitzero"`
}

// Kind is what an entry of the history records.
type Kind string

// The first three are changes of the gate, and the others are notes.
const (
	KindOpen     Kind = "open"
	KindUpdate   Kind = "update" // an open gate got a new requirement
	KindRollback Kind = "rollback"
	KindPrune    Kind = "prune"
	KindRestore  Kind = "restore"
)

// HistoryEntry is one change or note, and the gate's state after it.
type HistoryEntry struct {
	Kind    Kind      `json:"kind"`
	Epoch   int64     `json:"epoch"`
	Enabled bool      `json:"enabled"`
	At      time.Time `json:"at"`
	// OpenedAt is set in an update, as in State.
	OpenedAt time.Time `json:"opened_at,omitzero"`
	Change
}

// IsNote reports whether the entry left the gate as it was.
func (e HistoryEntry) IsNote() bool { return e.Kind == KindPrune || e.Kind == KindRestore }

// state returns the gate that a change leads to.
func (e HistoryEntry) state() gate.State {
	return gate.State{
		Enabled: e.Enabled, Epoch: e.Epoch, RolledBack: !e.Enabled, Requirement: e.Requirement,
		ChangeID: e.ID, ChangedAt: e.At, By: e.By, Reason: e.Reason, Environment: e.Environment, OpenedAt: e.OpenedAt,
	}
}

func (e HistoryEntry) encode() ([]byte, error) {
	return json.Marshal(struct {
		Format int `json:"format"`
		HistoryEntry
	}{gate.Format, e})
}

// History returns the changes of the gate and the notes, newest first. With
// ErrHistoryUnreadable come the entries that could be read.
func (g *Store) History(ctx context.Context) ([]HistoryEntry, error) {
	changes, changesErr := g.changes(ctx)
	if changesErr != nil && !errors.Is(changesErr, ErrHistoryUnreadable) {
		return nil, changesErr
	}
	notes, notesErr := g.notes(ctx)
	return mergeByTime(changes, notes), cmp.Or(changesErr, notesErr)
}

// mergeByTime keeps the order within each list, which holds even if a failover has set the clock back.
func mergeByTime(changes, notes []HistoryEntry) []HistoryEntry {
	var merged []HistoryEntry
	for _, change := range changes {
		for len(notes) > 0 && notes[0].At.After(change.At) {
			merged, notes = append(merged, notes[0]), notes[1:]
		}
		merged = append(merged, change)
	}
	return append(merged, notes...)
}

// changes returns the history without its notes.
func (g *Store) changes(ctx context.Context) ([]HistoryEntry, error) {
	changes, err := g.entries(ctx, gate.HistoryKey, 1)
	for i, change := range changes {
		// The first release stored no kind.
		kind := KindRollback
		if change.Enabled {
			kind = KindOpen
		}
		changes[i].Kind = cmp.Or(change.Kind, kind)
	}
	return changes, err
}

func (g *Store) entries(ctx context.Context, key string, minEpoch int64) ([]HistoryEntry, error) {
	values, err := g.client.LRange(ctx, key, 0, HistoryLimit-1).Result()
	if rediscall.WrongType(err) {
		return nil, fmt.Errorf("%w: %s is not a list, so delete that key: %w", ErrHistoryUnreadable, key, err)
	}
	if err != nil {
		return nil, fmt.Errorf("read the gate's history: %w", err)
	}
	var entries []HistoryEntry
	for i, value := range values {
		entry, entryErr := gate.DecodeStored[HistoryEntry](value, minEpoch)
		if entryErr == nil {
			entries = append(entries, entry)
		} else if err == nil {
			err = fmt.Errorf("%w: entry %d of %s: %w", ErrHistoryUnreadable, i, key, entryErr)
		}
	}
	return entries, err
}
