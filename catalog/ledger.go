package catalog

import (
	"slices"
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
	// firstStart and nonce are set once, so that a repeated Start writes the same bytes.
	firstStart time.Time
	nonce      string
	written    writes
	// settled is when a write that Redis never answered is no longer expected to land.
	settled time.Time
	// review is when to ask whether all this is still needed. Zero means that it is not.
	review time.Time
}

// writes are the records of one lifecycle that may be in Redis. There are
// several only if Start was repeated, and a write went unconfirmed.
type writes struct {
	lifecycleBearing bool
	legacy           []string // the bytes of each
}

func (w *writes) add(record Record, value []byte) {
	switch {
	case record.LifecycleID != "":
		w.lifecycleBearing = true
	case !slices.Contains(w.legacy, string(value)):
		w.legacy = append(w.legacy, string(value))
	}
}

func (w *writes) none() bool { return !w.lifecycleBearing && len(w.legacy) == 0 }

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
	l.users--
	if l.users == 0 && l.review.IsZero() {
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
