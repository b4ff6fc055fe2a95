package verify

import (
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/route"
	"example.com/routegate/plans"
)

// switchTime is how long a publisher may take to follow the opening of the gate.
const switchTime = 10 * time.Second

// waitsForGate reports whether a fixed build of this process writes legacy records while the gate is closed.
func (r rules) waitsForGate(p *process) bool {
	return p.heartbeat != nil || r.plan.LifecycleWrites != plans.OnUpgrade
}

// writeClock judges the times at which owners last wrote.
type writeClock struct {
	// scanned is the moment up to which writes are known. An old scan cannot show that an owner has gone quiet since.
	scanned   time.Time
	openSince time.Time
}

func newWriteClock(s survey) writeClock {
	if s.scannedAt.IsZero() {
		return writeClock{s.began, s.openSince}
	}
	return writeClock{s.scannedAt, s.openSince}
}

func (c writeClock) recent(write time.Time) bool { return c.scanned.Sub(write) < quietTime }

func (c writeClock) afterOpening(write time.Time, allowance time.Duration) bool {
	return !c.openSince.IsZero() && write.After(c.openSince.Add(allowance))
}

// isAuthor reports whether an owner's legacy records speak for the process as it is now.
// Without a matching instance ID, older ones may be from an earlier process at its address.
func (c writeClock) isAuthor(p *process, o Owner) bool {
	sameInstance := p.live && o.ID != "" && len(p.instances) == 1 && p.instances[0] == o.ID
	return sameInstance || c.recent(o.LastLegacyWrite)
}

func (c writeClock) wroteLegacy(p *process) bool {
	for _, records := range p.records {
		o := records.owner
		hasLegacy := o.Legacy > 0 || !o.LastLegacyWrite.IsZero()
		if hasLegacy && c.isAuthor(p, o) {
			return true
		}
	}
	return false
}

// hasHiddenWriter is for a process whose answer has no instance ID. It reports whether
// more instances have just written from its host than there are publishers to account for them.
func (c circumstances) hasHiddenWriter(p *process) bool {
	var writers []string
	for _, records := range p.records {
		if records.owner.ID != "" && c.writes.recent(records.owner.LastWrite) {
			writers = with(writers, records.owner.ID)
		}
	}
	publishers := 1
	for _, ip := range p.ips() {
		publishers = max(publishers, len(c.hosts[ip].processes))
	}
	return len(writers) > publishers
}

func causeLegacyFromCurrent() *cause {
	return &cause{
		code: finding.PublisherUndecided,
		one:  "counts as current, but writes legacy records, so min_version or commits is probably wrong",
		many: "count as current, but write legacy records, so min_version or commits is probably wrong",
		hint: "Set them to the first build that has the fix. If a fixed build waits for the gate, set lifecycle_writes: after_gate.",
	}
}

// legacyAfterOpen gives a cause if a process wrote a legacy record under the open gate, and has not switched since.
func (c writeClock) legacyAfterOpen(p *process, waitsForGate bool) *cause {
	var lastLegacy time.Time
	for _, records := range p.records {
		o := records.owner
		switched := o.LastSwitchedWrite.After(o.LastLegacyWrite)
		if c.isAuthor(p, o) && !switched {
			lastLegacy = route.Later(lastLegacy, o.LastLegacyWrite)
		}
	}
	var allowance time.Duration
	if waitsForGate {
		allowance = switchTime
	}
	// Every heartbeat repeats the acknowledgement, so it counts only once the writes have stopped.
	acknowledged := p.heartbeat != nil && p.heartbeat.Live && p.heartbeat.Enabled && c.scanned.Sub(lastLegacy) >= switchTime
	if !c.afterOpening(lastLegacy, allowance) || acknowledged {
		return nil
	}
	return &cause{
		code: finding.RecordsLegacyAfterOpen,
		one:  "writes legacy records although the gate is open", many: "write legacy records although the gate is open",
		hint: "Upgrade or stop it. This clears once it writes lifecycle IDs, or is gone.",
	}
}

// judgeUnowned covers legacy records that name no owner. Only a quiet minute can show that their writer has stopped.
func (c writeClock) judgeUnowned(unowned []Owner) []finding.Finding {
	for _, o := range unowned {
		if c.afterOpening(o.LastLegacyWrite, switchTime) && c.recent(o.LastLegacyWrite) {
			return []finding.Finding{{
				Level: finding.Fail, Code: finding.RecordsLegacyAfterOpen, Subject: sourceRecords,
				Message: "legacy records that name no owner are still written although the gate is open",
				Hint:    "Find their writer, and upgrade or stop it. This clears a minute after its last write.",
			}}
		}
	}
	return nil
}
