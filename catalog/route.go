package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"example.com/routegate/internal/rediscall"
)

// Unpublished is the outcome of a Stop that had nothing to delete, and did not call Redis.
const Unpublished Outcome = "unpublished"

// patience is how long a publisher waits for the other half of a lifecycle
// before it considers forgetting the first.
const patience = time.Hour

// Sandbox is one VM's run of a sandbox.
type Sandbox struct {
	ID string
	// ExecutionID survives a VM's replacement, and LifecycleID is new at every VM start.
	ExecutionID, LifecycleID string
	// StartedAt defaults to now.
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
		if !l.written() {
			l.review = time.Time{}
		}
		return resultSuppressed, nil
	}
	now := time.Now()
	l.review = now.Add(max(s.MaxLength, 0)).Add(patience)
	if l.written() && l.executionID != s.ExecutionID {
		return "", errors.New("the lifecycle was started with another execution ID")
	}

	record := p.record(s, now)
	if p.follower != nil {
		enabled := p.follower.BeginWrite()
		defer p.follower.EndWrite(enabled)
		if !enabled && record.NetworkPlacement == nil {
			record.LifecycleID = ""
		}
	}
	value, err := prepare(s.ID, record, s.MaxLength)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return "", err
	}

	l.executionID = s.ExecutionID
	if record.LifecycleID == "" {
		l.legacy, result = true, resultLegacy
	} else {
		l.bearing, result = true, resultLifecycle
	}
	switch err = p.store.set(context.WithoutCancel(ctx), s.ID, value, s.MaxLength); {
	case err == nil && now.After(l.settled):
		// Whatever an earlier Start wrote is overwritten.
		l.bearing, l.legacy = result == resultLifecycle, result == resultLegacy
	case err != nil && !rediscall.Refused(err):
		l.settled = time.Now().Add(p.settle)
	}
	return result, err
}

func (p *Publisher) record(s Sandbox, now time.Time) Record {
	if s.StartedAt.IsZero() {
		s.StartedAt = now.UTC()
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

// Stop deletes a VM's route with the script that fits how it was written, even
// if ctx is cancelled. It waits for a Start in flight; before any Start it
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
		l.review = time.Now().Add(patience)
		return Unpublished, nil
	}
	mayLand := !l.settled.IsZero() && time.Now().Before(l.settled)
	outcome, err := p.delete(ctx, key, l)
	if err == nil && mayLand {
		// A write that Redis never answered may still be on its way, and land
		// after the delete. Nothing can recall it, so wait it out and delete again.
		time.Sleep(time.Until(l.settled))
		first := outcome
		if outcome, err = p.delete(ctx, key, l); err == nil && first == Deleted {
			outcome = Deleted
		}
	}
	if err == nil {
		l.bearing, l.legacy, l.review = false, false, time.Time{}
	}
	return outcome, err
}

func (p *Publisher) delete(ctx context.Context, key lifecycleKey, l *lifecycle) (outcome Outcome, err error) {
	outcome = Unpublished
	if l.bearing {
		outcome, err = p.store.Delete(ctx, key.sandboxID, Owner{l.executionID, key.lifecycleID, p.instance})
	}
	// To the owner's script, a legacy record is unverifiable.
	if l.legacy && (!l.bearing || outcome == Unverifiable) {
		return p.store.DeleteLegacy(ctx, key.sandboxID, l.executionID)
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
