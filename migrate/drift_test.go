package migrate

import (
	"testing"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/migrate/scan"
)

func TestLegacyWritesThatKeepTheCountLevel(t *testing.T) {
	for step, want := range map[time.Duration]bool{0: false, 2 * time.Second: true} {
		var seen drift
		var r *Result
		for round := range 10 {
			owner := scan.Owner{ID: "a", Counts: scan.Counts{Legacy: 1}, LastLegacyExpiry: time.Unix(1e9, 0).Add(time.Duration(round) * step)}
			r = &Result{
				Gate:    &Gate{State: gate.State{Enabled: true, Epoch: 1, ChangeID: "c"}},
				Records: &scan.Census{Complete: true, Owners: []scan.Owner{owner}},
			}
			seen.observe(r, nil)
		}
		if r.blockedBy(finding.RecordsLegacyAfterOpen) != want {
			t.Errorf("with the expiry moving by %s a round: %+v", step, r.Findings)
		}
	}
}
