// Package gatekeeper is the operator's half of the gate: it opens and closes
// the gate, and keeps its history. Publishers do not compile it.
package gatekeeper

import (
	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/gate"
)

// Store adds the changes of the gate, and their history, to a gate.Store.
type Store struct {
	*gate.Store
	client redis.Cmdable
}

// NewStore takes a cluster client, or a client or connection of the primary that serves gate.StateKey.
func NewStore(client redis.Cmdable) *Store { return &Store{gate.NewStore(client), client} }
