package verify

import (
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/hostlist"
	"example.com/routegate/verify/probe"
)

// stragglerPatience is how long a straggler must be silent to count as gone. A
// stalled process is silent too, but a machine that was deleted never refuses a connection.
const stragglerPatience = time.Minute

// straggler is an address that gave a sign of life and was not current. A
// draining publisher leaves its listing and loses its last record before it
// stops, so the address stays on the roster until it is current or gone.
type straggler struct {
	addr  hostlist.Addr
	names []hostlist.Addr
	heard time.Time
}

// placeStragglers adds those that the inventory no longer lists.
func (s *survey) placeStragglers(now time.Time) {
	for _, earlier := range s.Earlier.stragglers {
		at := s.siteAt(earlier.addr.Host, earlier.addr.Port)
		at.heard = earlier.heard
		if !at.listed {
			at.straggler, at.names, at.sources = true, earlier.names, []string{sourceEarlier}
			at.awaited = now.Sub(earlier.heard) < stragglerPatience
		}
	}
}

// stalled reports whether a straggler ran into the timeout, and may only be stalled.
func (at *site) stalled() bool {
	reply, failed := at.failure()
	return at.awaited && failed && reply.Outcome == probe.Silent && reply.Problem == ""
}

// follow keeps the addresses of an entry that blocks the round for the next one.
func (j *judgement) follow(e *entry, now time.Time) {
	for _, at := range e.sites {
		heard := at.heard
		if reply, _ := at.failure(); e.probed || reply.Outcome == probe.Garbled {
			heard = now
		}
		if !heard.IsZero() {
			j.stragglers = append(j.stragglers, straggler{at.addr, at.names, heard})
		}
	}
}

// gapStillWriting is for an owner that counted as gone, and has more records than it had then.
func (j *judgement) gapStillWriting(p Publisher) *gap {
	if had, gone := j.gone[[2]string{p.Addr, p.Instance}]; !gone || p.Records <= had {
		return nil
	}
	return &gap{
		code: finding.PublisherStillWriting, one: "counted as gone, and still writes records", many: "counted as gone, and still write records",
		hint: "Find the process and stop it: it may have given up its port, or be cut off from here.",
	}
}

// goneBefore gives the records of each publisher that the round before took to be gone.
func (s *survey) goneBefore() map[[2]string]int {
	gone := map[[2]string]int{}
	for _, p := range s.Earlier.Publishers {
		if p.gone {
			gone[[2]string{p.Addr, p.Instance}] = p.Records
		}
	}
	return gone
}
