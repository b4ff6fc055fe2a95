package migrate

import (
	"testing"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/route"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/spool"
	"example.com/routegate/verify"
)

func TestChooseOrphans(t *testing.T) {
	quietSince := time.Now()
	here, elsewhere := spool.Owner{ID: "a", IP: "127.0.0.1"}, spool.Owner{ID: "A", IP: "127.0.0.2"}
	for name, c := range map[string]struct {
		kind           spool.Kind
		stateElsewhere verify.State
		wroteElsewhere time.Time
		doubts         []finding.Finding
		want           bool
	}{
		"gone everywhere":            {kind: spool.Kind{Owner: here}, stateElsewhere: verify.Waived, want: true},
		"unknown at another address": {kind: spool.Kind{Owner: here}, stateElsewhere: verify.Unknown},
		"wrote from another address": {kind: spool.Kind{Owner: here}, stateElsewhere: verify.Waived, wroteElsewhere: quietSince.Add(time.Second)},
		"evidence is missing":        {kind: spool.Kind{Owner: here}, stateElsewhere: verify.Waived, doubts: make([]finding.Finding, 1)},
		"over a size limit":          {kind: spool.Kind{Owner: here, Reason: route.IDTooLong}, stateElsewhere: verify.Waived},
		"names no owner":             {stateElsewhere: verify.Waived},
	} {
		check := ownerCheck{doubts: c.doubts, publishers: map[spool.Owner]verify.Publisher{
			here: {State: verify.Replaced}, elsewhere: {State: c.stateElsewhere}, {}: {State: verify.Waived},
		}}
		owners := []scan.Owner{{ID: here.ID, IP: here.IP}, {ID: elsewhere.ID, IP: elsewhere.IP, Writes: route.Writes{LastWrite: c.wroteElsewhere}}}
		chosen, _ := chooseOrphans([]spool.Group{{Kind: c.kind, Records: 1}}, owners, check, safeguards{quietSince: quietSince})
		if chosen[0] != c.want {
			t.Errorf("%s: chosen is %v", name, chosen[0])
		}
	}
}
