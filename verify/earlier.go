package verify

import (
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/hostlist"
	"example.com/routegate/verify/probe"
)

// patience is how long a publisher must be silent, or write nothing, to count as gone.
// A stalled process is silent too, but a machine that was deleted never refuses a connection.
const patience = time.Minute

// memory is what one round leaves for the next.
type memory struct {
	stragglers []straggler
	departed   map[departureKey]departure
}

// straggler is an address that gave a sign of life and was not current. A
// draining publisher leaves its listing and loses its last record before it
// stops, so the address stays on the roster until it is current or gone.
type straggler struct {
	addr  hostlist.Addr
	names []hostlist.Addr
	// silentSince is the first of the rounds in a row that it has not answered.
	silentSince time.Time
}

// placeStragglers adds those that the inventory no longer lists.
func (s *survey) placeStragglers(now time.Time) {
	for _, earlier := range s.Earlier.memory.stragglers {
		at := s.siteAt(earlier.addr.Host, earlier.addr.Port)
		at.straggler = &earlier
		if !at.listed {
			at.names, at.sources = earlier.names, []string{sourceEarlier}
			at.awaited = earlier.silentSince.IsZero() || now.Sub(earlier.silentSince) < patience
		}
	}
}

// stalled reports whether a straggler ran into the timeout, and may not be gone.
func (s *site) stalled() bool {
	reply, failed := s.failure()
	return s.awaited && failed && reply.Outcome == probe.Silent && reply.Problem == ""
}

// follow keeps the stragglers among the addresses of an entry that is not current.
func (j *judgement) follow(e *entry, now time.Time) {
	for _, at := range e.sites {
		next := straggler{addr: at.addr, names: at.names}
		if reply, _ := at.failure(); !e.probed && reply.Outcome != probe.Garbled {
			if at.straggler == nil {
				continue
			}
			if next.silentSince = at.straggler.silentSince; next.silentSince.IsZero() {
				next.silentSince = now
			}
		}
		j.memory.stragglers = append(j.memory.stragglers, next)
	}
}

type departureKey struct{ addr, instance string }

// departure is a publisher that counts as gone, being replaced or waived. Its records can only drain.
type departure struct {
	since time.Time
	// records is from the last scan that began after since, if counted. An
	// earlier scan would lack what the publisher wrote in its last moments.
	records int
	counted bool
	grewAt  time.Time
}

// depart notes that an entry counts as gone, and returns a gap if its records say otherwise.
func (j *judgement) depart(e *entry, p Publisher, now time.Time) *gap {
	key := departureKey{p.Addr, p.Instance}
	if len(e.sites) > 0 && j.missing[e.sites[0]] == e {
		key.instance = "" // a silent address stands for whichever instances write from it
	}
	d, known := j.Earlier.memory.departed[key]
	if !known {
		d.since = now
	}
	if j.ScannedAt.After(d.since) {
		if d.counted && p.Records > d.records {
			d.grewAt = now
		}
		d.records, d.counted = p.Records, true
	}
	j.memory.departed[key] = d
	if now.Sub(d.grewAt) >= patience {
		return nil
	}
	return &gap{
		code: finding.PublisherStillWriting, one: "counted as gone, and still writes records", many: "counted as gone, and still write records",
		hint: "Find the process and stop it: it may have given up its port, or be cut off from here.",
	}
}
