package gate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/routegate/internal/rediscall"
)

// HistoryLimit is how many changes the history keeps.
const HistoryLimit = 100

// ErrHistoryUnreadable means that the history's key, or an entry in it, is
// damaged or of a newer format.
var ErrHistoryUnreadable = errors.New("the gate's history is unreadable")

// Change says who changes the gate, why, and on what evidence.
type Change struct {
	// ID is random, and made up when empty. A caller that chooses it can tell,
	// after a lost reply, whether the change was made.
	ID          string      `json:"change_id"`
	By          string      `json:"by,omitempty"`
	Reason      string      `json:"reason,omitempty"`
	Plan        string      `json:"plan,omitempty"`
	Environment string      `json:"environment,omitempty"`
	PlanDigest  string      `json:"plan_digest,omitempty"`
	Requirement Requirement `json:"requirement,omitzero"`
	Counts      *Counts     `json:"counts,omitempty"`
	Waivers     []Waiver    `json:"waivers,omitempty"`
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

// HistoryEntry is one change and the state that it led to.
type HistoryEntry struct {
	Epoch   int64     `json:"epoch"`
	Enabled bool      `json:"enabled"`
	At      time.Time `json:"at"`
	Change
}

// History returns the last HistoryLimit changes, newest first. With
// ErrHistoryUnreadable come the entries that could be read.
func (g *Store) History(ctx context.Context) ([]HistoryEntry, error) {
	values, err := g.client.LRange(ctx, HistoryKey, 0, HistoryLimit-1).Result()
	if rediscall.WrongType(err) {
		return nil, fmt.Errorf("%w: %s is not a list, so delete that key: %w", ErrHistoryUnreadable, HistoryKey, err)
	}
	if err != nil {
		return nil, fmt.Errorf("read the gate's history: %w", err)
	}
	var entries []HistoryEntry
	for i, value := range values {
		entry, entryErr := decodeStored[HistoryEntry](value, 1)
		if entryErr == nil {
			entries = append(entries, entry)
		} else if err == nil {
			err = fmt.Errorf("%w: entry %d of %s: %w", ErrHistoryUnreadable, i, HistoryKey, entryErr)
		}
	}
	return entries, err
}
