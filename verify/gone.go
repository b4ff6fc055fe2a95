package verify

import (
	"slices"

	"example.com/routegate/internal/finding"
)

// Replaced and Waived are given here and nowhere else. Both let prune delete
// the publisher's records, so any sign of life rules them out.

func (c circumstances) replace(p *process) (State, *cause) {
	if alive := c.signOfLife(p); alive != nil {
		return Unknown, alive
	}
	return Replaced, &cause{
		code: finding.PublisherReplaced, one: "has been replaced", many: "have been replaced, and left records behind",
		detail: "its address now answers as " + p.successor.instances[0], hint: hintOrphans(p.owned()),
	}
}

// waive excuses a process whose build is unknown, if waivers cover it and may do so.
func (c circumstances) waive(p *process, why *cause, cover []*waiver) (State, *cause) {
	untried := c.rules.dials() && slices.ContainsFunc(p.endpoints, func(at *endpoint) bool {
		return at.dialable() && len(at.replies) == 0
	})
	for _, w := range cover {
		w.untried = w.untried || untried
	}
	if len(cover) == 0 || !why.waivable || untried {
		return Unknown, why
	}
	if alive := c.signOfLife(p); alive != nil {
		for _, w := range cover {
			w.active = true
		}
		return Unknown, alive
	}
	for _, w := range cover {
		w.used = true
	}
	hint := "Keep it from starting again with an old build."
	if owned := p.owned(); owned.Records > 0 {
		hint += " " + hintOrphans(owned)
	}
	return Waived, &cause{code: finding.PublisherWaived, one: "is waived", many: "are waived", detail: cover[0].planned.Reason, hint: hint}
}

// judgeSilent is for a heartbeat that stopped while its build was current. It stays current until it is shown to be gone.
func (c circumstances) judgeSilent(p *process, cover []*waiver) (State, *cause) {
	silent := &cause{
		code: finding.PublisherSilent, one: "was current, and has stopped its heartbeat", many: "were current, and have stopped their heartbeats",
		hint: "Check that it is meant to be down. It does not count towards at_least.", waivable: true,
	}
	if p.owned().Records > 0 {
		silent.hint += " If it is gone for good, a waiver for its address makes its records orphans, which routegate prune removes."
	}
	state, why := c.waive(p, silent, cover)
	if state != Waived && p.successor != nil {
		state, why = c.replace(p)
	}
	if state == Unknown {
		return Current, silent
	}
	return state, why
}

// signOfLife says what Redis has lately seen of a process that seems to be gone.
func (c circumstances) signOfLife(p *process) *cause {
	if c.writes.recent(p.lastWrite()) {
		return &cause{
			code: finding.PublisherStillWriting,
			one:  "seems to be gone, but wrote a record or heartbeat in the last minute", many: "seem to be gone, but wrote records or heartbeats in the last minute",
			hint: "If it has just stopped, this clears in a minute. Otherwise stop it: it may have given up its port, or be cut off from here.",
		}
	}
	for _, ip := range p.ips() {
		h := c.hosts[ip]
		// Where another publisher answers, the host's commands may all be that one's.
		silentButActive := !h.answers() && c.began.Sub(h.lastCommand) < quietTime
		stillDeletes := c.began.Sub(h.refusedAt) < quietTime
		if silentButActive || stillDeletes {
			return &cause{
				code: finding.PublisherStillWriting,
				one:  "seems to be gone, but its host still sends commands to Redis", many: "seem to be gone, but their hosts still send commands to Redis",
				hint: "Stop what runs there, or let the probe reach it. This clears a minute after the last command.",
			}
		}
	}
	return nil
}

func hintOrphans(owned Owner) string {
	if owned.NeverExpire > 0 {
		return "Records that never expire stay until routegate prune removes them."
	}
	return "The records stay until they expire, or routegate prune removes them."
}
