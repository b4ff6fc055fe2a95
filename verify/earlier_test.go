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
	back := func(t *time.Time) {
		if !t.IsZero() {
			*t = t.Add(-patience)
		}
	}
	for i := range f.Earlier.memory.stragglers {
		back(&f.Earlier.memory.stragglers[i].silentSince)
	}
	for key, d := range f.Earlier.memory.departed {
		back(&d.grewAt)
		f.Earlier.memory.departed[key] = d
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

func TestRecordsOfAPublisherThatIsGoneMayOnlyDrain(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.start(1, current("a"))
	f.list(f.ip(1))
	f.owner("before", f.ip(1), 1)
	f.then(pass, "1 current, 1 replaced", finding.PublisherReplaced)
	// It wrote this one between the first scan and its end.
	f.Owners[0].Records++
	f.then(pass, "1 current, 1 replaced", finding.PublisherReplaced)

	f.Owners[0].Records++
	for range 2 {
		f.then(unknown, "1 current, 1 unknown", finding.PublisherStillWriting)
	}
	f.idle()
	f.then(pass, "1 current, 1 replaced", finding.PublisherReplaced)
}

func TestAWaivedAddressWritesAsANewInstance(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.start(1, current("a"))
	f.list(f.ip(1), f.ip(2))
	f.owner("first", f.ip(2), 1)
	f.waive(f.ip(2))
	for range 2 {
		f.then(pass, "1 current, 1 waived", finding.PublisherWaived)
	}
	f.owner("second", f.ip(2), 1)
	f.then(unknown, "1 current, 1 unknown", finding.PublisherStillWriting, finding.WaiverUnused)
}
