package catalog

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"time"

	"example.com/routegate/internal/rediscall"
)

// Unpublished is the outcome of a Stop that had nothing to delete, and did not call Redis.
const Unpublished Outcome = "unpublished"

// rememberFor is how long a publisher keeps a Stop whose Start has not come, or
// a Start past its TTL whose Stop has not, before it checks whether to forget it.
const rememberFor = time.Hour

// Sandbox is one VM's run of a sandbox.
type Sandbox struct {
	ID string
	// ExecutionID survives a VM's replacement, and LifecycleID is new at every VM start.
	ExecutionID, LifecycleID string
	// StartedAt defaults to the time of the first Start.
	StartedAt time.Time
	// MaxLength is the record's TTL. Zero means no expiry.
	MaxLength time.Duration
	// NetworkPlacement is optional JSON. A record that has it is always lifecycle-bearing.
	NetworkPlacement json.RawMessage
}

// Start publishes the route of a VM, unless its Stop came first. Stop must
// follow even after an error, because the write may have landed. Start can be
// repeated until then. A cancelled ctx prevents the write, and does not
// interrupt one that has begun.
func (p *Publisher) Start(ctx context.Context, s Sandbox) error {
	result, err := p.start(ctx, s)
	p.metrics.publishes.count(ctx, result, err)
	return routeError("publish", s.ID, err)
}

func (p *Publisher) start(ctx context.Context, s Sandbox) (result string, err error) {
	key := lifecycleKey{s.ID, s.LifecycleID}
	l, err := p.acquire(key)
	if err != nil {
		return "", err
	}
	defer p.ledger.release(key, l)

	l.started = true
	if l.stopped {
		if l.written.none() {
			l.review = time.Time{}
		}
		return resultSuppressed, nil
	}
	now := time.Now()
	l.review = now.Add(max(s.MaxLength, 0)).Add(rememberFor)
	if !l.written.none() && l.executionID != s.ExecutionID {
		return "", errors.New("the lifecycle was started with another execution ID")
	}

	if l.firstStart.IsZero() {
		l.firstStart = now
	}
	record := storedRecord{Record: p.record(s, l.firstStart)}
	result = resultLifecycle
	if p.follower != nil {
		enabled := p.follower.BeginWrite()
		defer p.follower.EndWrite(enabled)
		if !enabled && record.NetworkPlacement == nil {
			l.nonce = cmp.Or(l.nonce, rand.Text())
			record.LifecycleID, record.Nonce = "", l.nonce
			result = resultLegacy
		}
	}
	value, err := prepare(s.ID, record, s.MaxLength)
	err = cmp.Or(err, ctx.Err())
	if err != nil {
		return "", err
	}

	l.executionID = s.ExecutionID
	l.written.add(record.Record, value)
	err = p.store.set(context.WithoutCancel(ctx), s.ID, value, s.MaxLength)
	switch {
	case err == nil && now.After(l.settled):
		// Whatever an earlier Start wrote is overwritten.
		l.written = writes{}
		l.written.add(record.Record, value)
	case err != nil && !rediscall.Refused(err):
		l.settled = time.Now().Add(p.settle)
	}
	return result, err
}

func (p *Publisher) record(s Sandbox, firstStart time.Time) Record {
	if s.StartedAt.IsZero() {
		s.StartedAt = firstStart.UTC()
	}
	hours := int64(s.MaxLength / time.Hour)
	if s.MaxLength%time.Hour > 0 {
		hours++
	}
	return Record{
		OrchestratorID: p.instance, OrchestratorIP: p.host, ExecutionID: s.ExecutionID, LifecycleID: s.LifecycleID,
		StartedAt: s.StartedAt, MaxLengthInHours: hours, NetworkPlacement: placement(s.NetworkPlacement),
	}
}

// Stop deletes the record that the VM's Start wrote, and no other, even if ctx
// is cancelled. It waits for a Start in flight; before any Start it
// deletes nothing and suppresses the late write. After an error it can be repeated.
func (p *Publisher) Stop(ctx context.Context, sandboxID, lifecycleID string) (Outcome, error) {
	ctx = context.WithoutCancel(ctx)
	outcome, err := p.stop(ctx, lifecycleKey{sandboxID, lifecycleID})
	if outcome != Unpublished {
		p.metrics.cleanups.count(ctx, string(outcome), err)
	}
	return outcome, err
}

func (p *Publisher) stop(ctx context.Context, key lifecycleKey) (Outcome, error) {
	l, err := p.acquire(key)
	if err != nil {
		return "", routeError("delete", key.sandboxID, err)
	}
	defer p.ledger.release(key, l)

	l.stopped = true
	if !l.started {
		l.review = time.Now().Add(rememberFor)
		return Unpublished, nil
	}
	mayLand := !l.settled.IsZero() && time.Now().Before(l.settled)
	outcome, err := p.delete(ctx, key, l)
	if err == nil && mayLand {
		// A write that Redis never answered may still be on its way, and land
		// after the delete. Nothing can recall it, so wait it out and delete again.
		time.Sleep(time.Until(l.settled))
		first := outcome
		outcome, err = p.delete(ctx, key, l)
		if err == nil && first == Deleted {
			outcome = Deleted
		}
	}
	if err == nil {
		l.written, l.review = writes{}, time.Time{}
	}
	return outcome, err
}

// delete tries each record that the lifecycle may have written, until the key is gone.
func (p *Publisher) delete(ctx context.Context, key lifecycleKey, l *lifecycle) (outcome Outcome, err error) {
	outcome = Unpublished
	if l.written.lifecycleBearing {
		outcome, err = p.store.Delete(ctx, key.sandboxID, Owner{l.executionID, key.lifecycleID, p.instance})
	}
	for _, value := range l.written.legacy {
		gone := outcome == Deleted || outcome == Absent
		if gone || err != nil {
			break
		}
		outcome, err = p.store.delete(ctx, exactDelete, key.sandboxID, value)
	}
	return outcome, err
}

func (p *Publisher) acquire(key lifecycleKey) (*lifecycle, error) {
	switch {
	case key.sandboxID == "":
		return nil, errNoSandbox
	case key.lifecycleID == "":
		return nil, ErrIncompleteOwner
	}
	return p.ledger.acquire(key)
}
