package catalog

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// NewSteppedPublisher returns a publisher that polls only when Poll is called,
// and gives an unanswered write no time to land.
func NewSteppedPublisher(client redis.Cmdable, c Config) (*Publisher, error) {
	p, err := newPublisher(context.Background(), client, c, 24*time.Hour)
	if err == nil {
		p.settle = 0
	}
	return p, err
}

func (p *Publisher) Poll() { p.poll(context.Background()) }

func (p *Publisher) SetSettle(d time.Duration) { p.settle = d }

func (p *Publisher) SweepAfter(d time.Duration) { p.sweep(context.Background(), time.Now().Add(d)) }

func (p *Publisher) Remembered() int {
	p.ledger.mu.Lock()
	defer p.ledger.mu.Unlock()
	return len(p.ledger.lifecycles)
}

// Callers counts the calls that hold or await a lifecycle's turn.
func (p *Publisher) Callers() (n int) {
	p.ledger.mu.Lock()
	defer p.ledger.mu.Unlock()
	for _, l := range p.ledger.lifecycles {
		n += l.users
	}
	return n
}
