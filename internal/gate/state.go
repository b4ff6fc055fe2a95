// Package gate reads the gate, stores the publishers' heartbeats in Redis, and
// holds the rules for which builds are current. Package gatekeeper changes the gate.
package gate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/rediscall"
)

// routegate's own keys. The hash tag puts them in one slot.
const (
	KeyPrefix     = "routegate:"
	StateKey      = KeyPrefix + "{gate}:state"
	HistoryKey    = KeyPrefix + "{gate}:history"
	NotesKey      = KeyPrefix + "{gate}:notes"
	HeartbeatsKey = KeyPrefix + "{gate}:heartbeats"
)

const (
	// Format is the version of every stored value.
	Format = 1
	// MaxEpoch keeps an epoch exact in languages whose numbers are doubles.
	MaxEpoch = 1<<53 - 1
)

var (
	// ErrUnreadable means that the gate's key holds something other than a gate.
	ErrUnreadable = errors.New("the gate is unreadable")
	// ErrNewer means that a later release of routegate wrote the gate.
	ErrNewer = errors.New("the gate has a newer format")

	errNewerFormat = errors.New("upgrade routegate to read it")
)

// State is the gate as stored. Epoch 0 means that there is no gate.
type State struct {
	Enabled bool  `json:"enabled"`
	Epoch   int64 `json:"epoch"`
	// RolledBack is set by a rollback and cleared by an opening.
	RolledBack  bool        `json:"rolled_back"`
	Requirement Requirement `json:"requirement,omitzero"`
	ChangeID    string      `json:"change_id,omitempty"`
	ChangedAt   time.Time   `json:"changed_at,omitzero"`
	By          string      `json:"by,omitempty"`
	Reason      string      `json:"reason,omitempty"`
	// Environment names the deployment, if the plan that opened the gate did.
	Environment string `json:"environment,omitempty"`
	// OpenedAt is set once an open gate has been given a new requirement. Use OpenSince.
	OpenedAt time.Time `json:"opened_at,omitzero"`
}

// OpenSince returns when the gate last went from closed to open, or zero if it is closed.
func (s State) OpenSince() time.Time {
	switch {
	case !s.Enabled:
		return time.Time{}
	case s.OpenedAt.IsZero():
		return s.ChangedAt
	}
	return s.OpenedAt
}

// Store reads the gate and the heartbeats. Its calls have no
// timeout but their context's and the client's.
type Store struct{ client redis.Cmdable }

// NewStore takes a cluster client, or a client or connection of the primary that serves StateKey.
func NewStore(client redis.Cmdable) *Store { return &Store{client} }

// Read returns the gate, or the zero state if there is none. A gate that
// cannot be used is ErrUnreadable or ErrNewer.
func (g *Store) Read(ctx context.Context) (State, error) {
	stored, err := g.Snapshot(ctx)
	if err != nil {
		return State{}, err
	}
	return stored.Decode()
}

// Snapshot is the exact content of the gate's key, in a form that Go and Lua
// both produce. Scripts compare snapshots, and leave decoding the gate to Go.
type Snapshot string

const (
	noGate     Snapshot = "none"
	notAString Snapshot = "other"
	valueMark  Snapshot = "="

	// LuaSnapshot defines snapshot(), which returns the Snapshot of KEYS[1], for a script that follows it.
	LuaSnapshot = `
local function snapshot()
  local stored = redis.pcall('GET', KEYS[1])
  if not stored then return '` + string(noGate) + `' end
  if type(stored) ~= 'string' then return '` + string(notAString) + `' end
  return '` + string(valueMark) + `' .. stored
end
`
)

// Snapshot reads the gate without decoding it.
func (g *Store) Snapshot(ctx context.Context) (Snapshot, error) {
	value, err := g.client.Get(ctx, StateKey).Result()
	switch {
	case errors.Is(err, redis.Nil):
		return noGate, nil
	case rediscall.WrongType(err):
		return notAString, nil
	case err != nil:
		return "", fmt.Errorf("read the gate: %w", err)
	}
	return valueMark + Snapshot(value), nil
}

// Decode returns the gate, as Read does.
func (s Snapshot) Decode() (State, error) {
	switch s {
	case noGate:
		return State{}, nil
	case notAString:
		return State{}, fmt.Errorf("%w: %s cannot be read as a string", ErrUnreadable, StateKey)
	}
	state, err := DecodeStored[State](string(s[len(valueMark):]), 1)
	switch {
	case errors.Is(err, errNewerFormat):
		return State{}, fmt.Errorf("%w: %w", ErrNewer, err)
	case err != nil:
		return State{}, fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return state, nil
}

// DecodeStored reads a gate, a history entry or a heartbeat. Each must state
// its format, an epoch and whether the gate is enabled: none is assumed.
// The errors repeat no stored text.
func DecodeStored[T any](value string, minEpoch int64) (T, error) {
	var none, decoded T
	var head struct {
		Format  int    `json:"format"`
		Epoch   *int64 `json:"epoch"`
		Enabled *bool  `json:"enabled"`
	}
	// A field of another type does not keep the format from being read.
	err := json.Unmarshal([]byte(value), &head)
	switch {
	case head.Format > Format:
		return none, fmt.Errorf("it is format %d and this release knows %d; %w", head.Format, Format, errNewerFormat)
	case head.Format != Format:
		return none, errors.New("it is not a JSON object with a format")
	case err != nil || head.Enabled == nil || head.Epoch == nil || *head.Epoch < minEpoch || *head.Epoch > MaxEpoch:
		return none, errors.New("its epoch or enabled field is missing or malformed")
	}
	if err := json.Unmarshal([]byte(value), &decoded); err != nil {
		wrong, ok := errors.AsType[*json.UnmarshalTypeError](err)
		if ok {
			return none, fmt.Errorf("its field %.64q has the wrong type", wrong.Field)
		}
		return none, errors.New("a field is malformed")
	}
	return decoded, nil
}

// Now reads the clock of the gate's node, which is the one that times heartbeats.
func (g *Store) Now(ctx context.Context) (time.Time, error) {
	var now time.Time
	node, err := rediscall.NodeOf(ctx, g.client, StateKey)
	if err == nil {
		now, err = node.Time(ctx).Result()
	}
	if err != nil {
		return time.Time{}, fmt.Errorf("read Redis's clock: %w", err)
	}
	return now.UTC(), nil
}
