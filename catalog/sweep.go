package catalog

import (
	"context"
	"errors"
	"slices"
	"time"
)

// sweep forgets the lifecycles whose Start or Stop never came. One is kept for as
// long as its record is in Redis, so a Stop that does come can still delete it.
func (p *Publisher) sweep(ctx context.Context, now time.Time) {
	for _, key := range p.ledger.due(now) {
		l, err := p.ledger.acquire(key)
		if err != nil {
			return
		}
		switch {
		case l.review.IsZero() || l.review.After(now): // a call came in between
		case !l.written.none() && p.mayOwn(ctx, key, l):
			l.review = now.Add(rememberFor)
		default:
			l.review = time.Time{}
		}
		p.ledger.release(key, l)
	}
}

// mayOwn is false only when Redis shows that the lifecycle's record is gone.
func (p *Publisher) mayOwn(ctx context.Context, key lifecycleKey, l *lifecycle) bool {
	value, err := p.store.get(ctx, key.sandboxID)
	if err != nil {
		return !errors.Is(err, ErrNotFound) && !errors.Is(err, ErrUnverifiable)
	}
	// The IDs are read even where another field is malformed.
	record, _ := decodeRecord(value)
	ownIDs := record.Owner() == Owner{l.executionID, key.lifecycleID, p.instance}
	return ownIDs || slices.Contains(l.written.legacy, string(value))
}
