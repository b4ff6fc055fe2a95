package migrate

import (
	"context"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/plans"
	"example.com/routegate/verify"
)

// lastScan is the latest scan, which a waiting command reuses for a while.
type lastScan struct {
	census       scan.Census
	findings     []finding.Finding
	began, ended time.Time
}

// nextDue keeps the scans of a waiting command to a tenth of its time.
func (s lastScan) nextDue() time.Time { return s.ended.Add(9 * s.ended.Sub(s.began)) }

// takeCensus scans, unless the last scan was complete and rescan is not set.
func (ro *Rollout) takeCensus(ctx context.Context, m mode, r *round, rescan bool) {
	r.scanned = rescan || !r.memory.scan.census.Complete
	if r.scanned {
		s := lastScan{began: time.Now()}
		s.census, s.findings = scan.Run(ctx, ro.Pool, scan.Options{
			Prefix: ro.Plan.Records.Prefix, Rate: ro.Rate, Progress: ro.OnScan,
			Expiries: m.makes(CheckPublishers),
		})
		s.ended = time.Now()
		r.memory.scan = s
	}
	r.Records = new(r.memory.scan.census)
	if m.makes(CheckRecords) {
		r.add(CheckRecords, r.memory.scan.findings...)
	}
}

// judgeRecords holds the census to the plan's limits. It follows the probes,
// which decide which records are orphans.
func (ro *Rollout) judgeRecords(m mode, r *round) {
	judgedEveryOwner := m.makes(CheckPublishers) && len(ro.Verifier.Only()) == 0
	if r.Records.Complete && judgedEveryOwner {
		countOrphans(r.Records, r.Publishers)
	}
	if m.makes(CheckRecords) {
		r.add(CheckRecords, r.Records.Judge(ro.Plan.Records, m.makes(CheckPublishers))...)
		return
	}
	// The limits do not apply to verify, but finding no records at all does.
	r.add(CheckPublishers, r.Records.Judge(plans.Records{AllowEmpty: ro.Plan.Records.AllowEmpty}, true)...)
}

// isGone reports whether a publisher's records are orphans.
func isGone(p verify.Publisher) bool { return p.State == verify.Replaced || p.State == verify.Waived }

func countOrphans(census *scan.Census, publishers []verify.Publisher) {
	var orphaned, withoutExpiry int
	for _, p := range publishers {
		if !isGone(p) {
			continue
		}
		for _, i := range p.Owners {
			orphaned += census.Owners[i].Total
			withoutExpiry += census.Owners[i].NeverExpire
		}
	}
	census.Orphaned, census.OrphanedWithoutExpiry = &orphaned, &withoutExpiry
}

// ownersOf lists a census's owners in its order, and then the records that name none.
func ownersOf(census scan.Census) []verify.Owner {
	convert := func(o scan.Owner) verify.Owner {
		return verify.Owner{
			ID: o.ID, IP: o.IP, Records: o.Total, Legacy: o.Legacy, NeverExpire: o.NeverExpire,
			LastWrite: o.LastWrite, LastLegacyWrite: o.LastLegacyWrite,
		}
	}
	owners := make([]verify.Owner, 0, len(census.Owners)+1)
	for _, o := range census.Owners {
		owners = append(owners, convert(o))
	}
	if census.Unowned.Legacy > 0 {
		owners = append(owners, convert(census.Unowned))
	}
	return owners
}
