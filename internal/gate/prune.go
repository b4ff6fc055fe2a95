package gate

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"example.com/routegate/internal/rediscall"
)

// RegistryLimit is the number of heartbeats at which registration is refused.
const RegistryLimit = 50_000

// ErrRegistryFull means that the registry holds RegistryLimit entries that may not be pruned.
var ErrRegistryFull = errors.New("the registry of heartbeats is full")

const (
	abandonedAfter = time.Hour
	// routesLastFor is how long a dead publisher's routes may exist. Until then its heartbeat shows that it had the fix.
	routesLastFor = 25 * time.Hour
	// pruneBudget is how many entries a registration reads on average, so that
	// starting a fleet takes work in proportion to its size.
	pruneBudget = 500
	// foldedSuffix gives a folded entry a name that no waiver for one of its members has.
	foldedSuffix = "+earlier"
)

//go:embed prune.lua
var pruneSource string

// makeRoom runs before each registration, which is all that adds to the registry.
func (g *Store) makeRoom(ctx context.Context, l rediscall.Limit) error {
	count := func(ctx context.Context) (int64, error) { return g.client.HLen(ctx, HeartbeatsKey).Result() }
	size, err := rediscall.Within(ctx, l, count)
	if err != nil {
		return registryError(err)
	}
	if size == 0 {
		return nil
	}
	full := size >= RegistryLimit
	ownTurn := rand.Int64N(size) < pruneBudget
	if !full && !ownTurn {
		return nil
	}
	// Pruning that fails is left to the next registration.
	_ = g.prune(ctx, l)
	size, err = rediscall.Within(ctx, l, count)
	if err != nil {
		return registryError(err)
	}
	if size >= RegistryLimit {
		return fmt.Errorf("%w: remove the entries of publishers that are gone from %s", ErrRegistryFull, HeartbeatsKey)
	}
	return nil
}

func (g *Store) prune(ctx context.Context, l rediscall.Limit) error {
	stored, err := rediscall.Within(ctx, l, g.Snapshot)
	if err != nil {
		return err
	}
	// Decoding a full registry may take longer than one call is given.
	r, err := rediscall.Within(ctx, l.WithTimeout(10*l.Timeout), g.Registry)
	if err != nil {
		return err
	}
	state, _ := stored.Decode() // an unreadable gate counts as closed
	args := r.prunable(state)
	if len(args) == 0 {
		return nil
	}
	args = slices.Insert(args, 0, any(string(stored)))
	_, err = rediscall.Within(ctx, l, func(ctx context.Context) (int64, error) {
		return rediscall.NewScript(LuaSnapshot+pruneSource).Run(ctx, g.client, []string{StateKey, HeartbeatsKey}, args...).Int64()
	})
	return err
}

// prunable returns the entries for prune.lua. It never removes a reason to
// block. Only an open gate says which builds are harmless, and only those are
// dropped, once their routes have expired or the registry is crowded. Other abandoned entries of one address and build, which a crash loop
// leaves, are folded into one that is judged as each of them would be.
func (r Registry) prunable(state State) []any {
	var args []any
	alike := map[string][]Heartbeat{}
	for _, h := range r.Heartbeats {
		if h.Err != nil || r.Now.Sub(h.Seen) < abandonedAfter {
			continue
		}
		standing, _ := state.Requirement.Judge(h.Build)
		harmless := state.Enabled && standing == Current
		crowded := len(r.Heartbeats) > RegistryLimit/2
		switch {
		case harmless && (crowded || r.Now.Sub(h.Seen) > routesLastFor):
			args = append(args, h.Instance, r.Stored[h.Instance], "")
		case !harmless && h.Addr != "":
			kind := fmt.Sprintf("%q %#v", h.Addr, h.Build)
			alike[kind] = append(alike[kind], h)
		}
	}
	for _, group := range alike {
		if len(group) == 1 {
			continue
		}
		slices.SortFunc(group, func(a, b Heartbeat) int { return b.Seen.Compare(a.Seen) })
		keepAs := group[0].Instance + foldedSuffix
		for _, h := range group {
			args = append(args, h.Instance, r.Stored[h.Instance], keepAs)
			keepAs = ""
		}
	}
	return args
}
