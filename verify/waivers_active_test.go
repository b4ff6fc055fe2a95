package verify

import (
	"testing"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/plans"
)

func TestAHostThatOnlyAWaiverNamesBlocksWhileItSendsCommands(t *testing.T) {
	for name, c := range map[string]struct {
		idle                         time.Duration
		withPort, searches, isWaived bool
		blocks                       bool
	}{
		"active":                     {idle: time.Second, searches: true, isWaived: true, blocks: true},
		"active, waived with a port": {idle: time.Second, searches: true, isWaived: true, withPort: true, blocks: true},
		"active, with no search":     {idle: time.Second, isWaived: true, blocks: true},
		"quiet":                      {idle: quietTime, searches: true, isWaived: true},
		"active, and not waived":     {idle: time.Second, searches: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := parallelFleet(t, plans.ProbeGRPC)
			f.list(f.start(1, current("a")).Addr())
			f.connect(2)
			f.FindByConnection, f.Clients[0].Idle = c.searches, c.idle
			var warnings []finding.Code
			if c.isWaived {
				warnings = append(warnings, finding.WaiverUnused)
				f.waive(map[bool]string{false: f.ip(2), true: f.addr(2)}[c.withPort])
			}
			if c.blocks {
				f.expect(unknown, "1 current, 1 unknown", finding.PublisherStillWriting)
			} else {
				f.expect(pass, "1 current", warnings...)
			}
		})
	}
}
