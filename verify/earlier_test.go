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
	f.Earlier = f.expect(verdict, states, codes...).Memory
}

// idle makes the last round seem longer ago than anyone is waited for.
func (f *fleet) idle() {
	for addr, known := range f.Earlier.notCurrent {
		known.heard = known.heard.Add(-QuietTime)
		f.Earlier.notCurrent[addr] = known
	}
	for id, heard := range f.Earlier.current {
		f.Earlier.current[id] = heard.Add(-QuietTime)
	}
	for o, writes := range f.Earlier.writes {
		writes.LastWrite = writes.LastWrite.Add(-QuietTime)
		f.Earlier.writes[o] = writes
	}
}

func TestAStragglerOutlastsAStallAndAWaiver(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.Probe.Timeout = time.Second
	f.start(1, newBuild("a"))
	old := f.start(2, oldBuild("b"))
	hang := func(on bool) { old.Update(func(info *simfleet.Info) { info.Hang = on }) }
	f.list(f.ip(1))
	f.list(f.ip(2))
	f.then(fail, "1 current, 1 outdated", finding.PublisherOutdated)

	f.Inventory = f.Inventory[:1]
	hang(true)
	f.waive(f.ip(2))
	f.then(unknown, "1 current, 1 unknown", finding.PublisherUnreachable)
	hang(false)
	f.waive()
	f.then(fail, "1 current, 1 outdated", finding.PublisherOutdated)

	hang(true)
	f.then(unknown, "1 current, 1 unknown", finding.PublisherUnreachable)
	f.idle()
	f.then(pass, "1 current")
}
