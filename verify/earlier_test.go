package verify

import (
	"testing"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/simfleet"
	"example.com/routegate/plans"
)

// then is expect for a round that follows the last, on a fresh scan.
func (f *fleet) then(verdict finding.Verdict, states string, codes ...finding.Code) {
	f.t.Helper()
	f.ScannedAt = time.Now()
	f.Earlier = f.expect(verdict, states, codes...)
}

// idle makes the last round seem longer ago than anyone is waited for.
func (f *fleet) idle() {
	for addr, known := range f.Earlier.memory.publishers {
		if !known.silentSince.IsZero() {
			known.silentSince = known.silentSince.Add(-quietTime)
			f.Earlier.memory.publishers[addr] = known
		}
	}
}

func TestAStragglerOutlastsAStallAndAWaiver(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.Probe.Timeout = time.Second
	f.start(1, current("a"))
	old := f.start(2, outdated("b"))
	hang := func(on bool) { old.Update(func(info *simfleet.Info) { info.Hang = on }) }
	f.list(f.ip(1))
	f.list(f.ip(2))
	f.then(fail, "1 current, 1 outdated", finding.PublisherOutdated)

	f.Inventory = f.Inventory[:1]
	f.idle()
	hang(true)
	f.waive(f.ip(2))
	f.then(pass, "1 current, 1 waived", finding.PublisherWaived)
	hang(false)
	f.waive()
	f.then(fail, "1 current, 1 outdated", finding.PublisherOutdated)

	hang(true)
	f.then(unknown, "1 current, 1 unknown", finding.PublisherUnreachable)
	f.idle()
	f.then(pass, "1 current")
}
