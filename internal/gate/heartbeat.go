package gate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/routegate/internal/rediscall"
)

// LiveFor is how long a publisher counts as live after a heartbeat.
const LiveFor = 10 * time.Second

// Heartbeat is a publisher's last report.
type Heartbeat struct {
	Instance string `json:"instance"`
	Addr     string `json:"addr,omitempty"`
	Build
	// Epoch and Enabled are the gate state that the publisher has applied.
	Epoch   int64 `json:"epoch"`
	Enabled bool  `json:"enabled"`
	// Lost is the state that the publisher had seen before the gate went back to an earlier epoch.
	Lost Position  `json:"lost,omitzero"`
	Seen time.Time `json:"seen,omitzero"`
	// Live is set when Seen is within LiveFor of Redis's clock.
	Live bool `json:"live"`
	// Err is set when the entry is unreadable or of a newer format. Only
	// Instance is known then.
	Err error `json:"-"`
}

// Position is a gate's state without its details.
type Position struct {
	Epoch   int64 `json:"epoch"`
	Enabled bool  `json:"enabled"`
}

// Applied reports whether the publisher has acknowledged exactly this state.
// It says nothing of whether the publisher is still Live.
func (h Heartbeat) Applied(state State) bool {
	return h.Err == nil && h.Epoch == state.Epoch && h.Enabled == state.Enabled
}

// report is a heartbeat as stored. The script that stores it adds SeenMS.
type report struct {
	SeenMS int64  `json:"seen_ms,omitempty"`
	Format int    `json:"format"`
	Addr   string `json:"addr"`
	Build
	Epoch   int64    `json:"epoch"`
	Enabled bool     `json:"enabled"`
	Lost    Position `json:"lost,omitzero"`
}

// Registry is the heartbeats at one moment.
type Registry struct {
	Heartbeats []Heartbeat       // sorted by instance
	Stored     map[string]string // the bytes of each, by instance
	Now        time.Time
}

// Heartbeats returns every entry of the registry, sorted by instance.
func (g *Store) Heartbeats(ctx context.Context) ([]Heartbeat, error) {
	r, err := g.Registry(ctx)
	return r.Heartbeats, err
}

// Registry returns the heartbeats with their stored bytes and Redis's clock.
func (g *Store) Registry(ctx context.Context) (Registry, error) {
	stored, err := g.client.HGetAll(ctx, HeartbeatsKey).Result()
	if err != nil {
		return Registry{}, registryError(err)
	}
	now, err := g.Now(ctx)
	if err != nil {
		return Registry{}, err
	}
	r := Registry{Stored: stored, Now: now}
	for _, instance := range slices.Sorted(maps.Keys(stored)) {
		r.Heartbeats = append(r.Heartbeats, decodeHeartbeat(instance, stored[instance], now))
	}
	return r, nil
}

func registryError(err error) error {
	if rediscall.WrongType(err) {
		return fmt.Errorf("%s is not a hash, so delete that key: %w", HeartbeatsKey, err)
	}
	return fmt.Errorf("read the heartbeats: %w", err)
}

func decodeHeartbeat(instance, value string, now time.Time) Heartbeat {
	r, err := DecodeStored[report](value, 0)
	seen := time.UnixMilli(r.SeenMS).UTC()
	if err == nil && (r.SeenMS <= 0 || seen.Year() > 9999) {
		err = errors.New("its seen_ms field is missing or not in milliseconds")
	}
	if err != nil {
		return Heartbeat{Instance: instance, Err: fmt.Errorf("the heartbeat is unreadable: %w", err)}
	}
	return Heartbeat{
		Instance: instance, Addr: r.Addr, Build: r.Build, Epoch: r.Epoch, Enabled: r.Enabled, Lost: r.Lost,
		Seen: seen, Live: now.Sub(seen).Abs() <= LiveFor,
	}
}
