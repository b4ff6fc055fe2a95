package catalog

import (
	"sync"
	"time"
)

type lifecycleKey struct{ sandboxID, lifecycleID string }

// lifecycle is what a publisher remembers between a VM's start and its stop.
// Its fields belong to whoever has acquired it.
type lifecycle struct {
	turn  sync.Mutex
	users int // holders and waiters; guarded by ledger.mu

	started, stopped bool
	executionID      string
	// The forms in which its record may be in Redis.
	bearing, legacy bool
	// settled is when a write that Redis never answered is no longer expected to land.
	settled time.Time
	// review is when to ask whether all this is still needed. Zero means that it is not.
	review time.Time
}

func (l *lifecycle) written() bool { return l.bearing || l.legacy }

// ledger serializes the calls of each lifecycle. Its own lock is never held
// across a Redis call, so different lifecycles do not wait for each other.
type ledger struct {
	mu         sync.Mutex
	lifecycles map[lifecycleKey]*lifecycle
	closed     bool
	calls      sync.WaitGroup
}

// acquire waits for the lifecycle's turn. Unless it fails, release must follow.
func (g *ledger) acquire(key lifecycleKey) (*lifecycle, error) {
	g.mu.Lock()
	if g.closed {
		g.mu.Unlock()
		return nil, ErrClosed
	}
	l := g.lifecycles[key]
	if l == nil {
		l = &lifecycle{}
		g.lifecycles[key] = l
	}
	l.users++
	g.calls.Add(1)
	g.mu.Unlock()

	l.turn.Lock()
	return l, nil
}

func (g *ledger) release(key lifecycleKey, l *lifecycle) {
	g.mu.Lock()
	if l.users--; l.users == 0 && l.review.IsZero() {
		delete(g.lifecycles, key)
	}
	g.mu.Unlock()
	l.turn.Unlock()
	g.calls.Done()
}

// due lists the idle lifecycles whose review has come.
func (g *ledger) due(now time.Time) []lifecycleKey {
	g.mu.Lock()
	defer g.mu.Unlock()
	var keys []lifecycleKey
	for key, l := range g.lifecycles {
		if l.users == 0 && !l.review.After(now) {
			keys = append(keys, key)
		}
	}
	return keys
}

// close refuses further calls and waits for those that have begun.
func (g *ledger) close() {
	g.mu.Lock()
	g.closed = true
	g.mu.Unlock()
	g.calls.Wait()
}
