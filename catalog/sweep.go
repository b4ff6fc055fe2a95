package catalog

import (
	"context"
	"errors"
	"time"
)

// sweep forgets the lifecycles whose other half never came. One is kept for as
// long as its record is in Redis, so a Stop that does come can still delete it.
func (p *Publisher) sweep(ctx context.Context, now time.Time) {
	for _, key := range p.ledger.due(now) {
		l, err := p.ledger.acquire(key)
		if err != nil {
			return
		}
		switch {
		case l.review.IsZero() || l.review.After(now): // a call came in between
		case l.written() && p.mayOwn(ctx, key, l):
			l.review = now.Add(patience)
		default:
			l.review = time.Time{}
		}
		p.ledger.release(key, l)
	}
}

// mayOwn is false only when Redis shows that the lifecycle's record is gone.
func (p *Publisher) mayOwn(ctx context.Context, key lifecycleKey, l *lifecycle) bool {
	record, err := p.store.Get(ctx, key.sandboxID)
	if err != nil {
		return !errors.Is(err, ErrNotFound) && !errors.Is(err, ErrUnverifiable)
	}
	owner := Owner{l.executionID, key.lifecycleID, p.instance}
	if record.LifecycleID == "" && l.legacy {
		owner.LifecycleID = ""
	}
	return record.Owner() == owner
}
