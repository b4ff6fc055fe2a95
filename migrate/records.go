package migrate

import (
	"context"
	"slices"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
	"example.com/routegate/migrate/feed"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/plans"
	"example.com/routegate/verify"
)

// lastScan is the latest scan, which a waiting command reuses for a while.
type lastScan struct {
	census       scan.Census
	findings     []finding.Finding
	began, ended time.Time
	// countedAt is how recent the census is. The feed can bring it up to date without a scan.
	countedAt time.Time
}

// nextDue keeps the scans of a waiting command to a tenth of its time.
func (s lastScan) nextDue() time.Time { return s.ended.Add(9 * s.ended.Sub(s.began)) }

// takeCensus scans if the round's effort asks for it, or if the last scan was not complete or writes since then
// were missed. Otherwise it uses the feed's count, or failing that the last scan's.
func (ro *Rollout) takeCensus(ctx context.Context, m mode, r *round) {
	last := &r.memory.scan
	missedWrites := m.feed != nil && !m.feed.CatchUp(ctx)
	inexact := missedWrites || !last.census.Complete
	// However often Redis disturbs them, scans leave it as much time as they take.
	rested := time.Since(last.ended) >= last.ended.Sub(last.began)
	if r.effort >= scanAgain || (inexact && rested) {
		*last = ro.scan(ctx, m)
	} else if m.feed != nil {
		if census, mirrored := m.feed.Census(time.Now()); mirrored {
			last.census, last.countedAt = census, time.Now()
		}
	}

	r.Records = new(last.census)
	if m.makes(CheckRecords) {
		r.add(CheckRecords, last.findings...)
	}
	if m.feed != nil {
		r.add(CheckPublishers, m.feed.Unfollowed()...)
	}
}

func (ro *Rollout) scan(ctx context.Context, m mode) lastScan {
	opts := scan.Options{Prefix: ro.Plan.Records.Prefix, Rate: ro.Rate, Progress: ro.OnScan, Expiries: m.makes(CheckPublishers)}
	s := lastScan{began: time.Now()}
	if m.feed != nil {
		s.census, s.findings = m.feed.Scan(ctx, opts)
	} else {
		s.census, s.findings = scan.Run(ctx, ro.Pool, opts)
	}
	s.ended, s.countedAt = time.Now(), s.began
	return s
}

// judgeRecords holds the census to the plan's limits. It follows the probes,
// which decide which records are orphans.
func (ro *Rollout) judgeRecords(m mode, r *round) {
	judgedEveryOwner := m.makes(CheckPublishers) && len(ro.Verifier.Only()) == 0
	if r.Records.Complete && judgedEveryOwner {
		countOrphans(r.Records, r.Publishers)
		if m.makes(CheckRecords) {
			r.add(CheckRecords, judgeSilentOwners(*r.Records, ro.Plan.Records.MaxOrphaned, r.Publishers)...)
		}
	}
	if ro.Plan.Records.MaxOrphaned != nil && !m.makes(CheckPublishers) {
		r.add(CheckRecords, finding.Finding{
			Level: finding.Warn, Code: finding.RecordsOrphaned, Subject: r.Records.Prefix,
			Message: m.command + " asks no publisher, so it cannot tell which records are orphans",
			Hint:    "`routegate preflight` holds them to max_orphaned.",
		})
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
			// The rest were only seen writing, and have no records.
			if i < len(census.Owners) {
				orphaned += census.Owners[i].Total
				withoutExpiry += census.Owners[i].NeverExpire
			}
		}
	}
	census.Orphaned, census.OrphanedWithoutExpiry = &orphaned, &withoutExpiry
}

// judgeSilentOwners keeps max_orphaned from passing while the records of stopped heartbeats could exceed it.
func judgeSilentOwners(census scan.Census, limit *int, publishers []verify.Publisher) []finding.Finding {
	records := 0
	for _, p := range publishers {
		if p.Silent {
			records += p.Records
		}
	}
	if limit == nil || records == 0 || *census.Orphaned+records <= *limit {
		return nil
	}
	return []finding.Finding{{
		Level: finding.Unknown, Code: finding.RecordsOrphaned, Subject: census.Prefix,
		Message: "max_orphaned may be exceeded: publishers that have stopped their heartbeats own " + prose.Count(records, "record"),
		Hint:    "If such a publisher is gone for good, add a waiver for its address, and run `routegate prune`.",
	}}
}

// ownersOf lists a census's owners in its order. The records that name no owner
// follow, and then the owners that only the feed has seen.
func ownersOf(census scan.Census, writes *feed.Feed) []verify.Owner {
	all := census.Owners
	if census.Unowned.Legacy > 0 {
		all = append(slices.Clip(all), census.Unowned)
	}
	if writes != nil {
		all = writes.WithWriters(all, time.Now())
	}
	owners := make([]verify.Owner, len(all))
	for i, o := range all {
		owners[i] = verify.Owner{
			ID: o.ID, IP: o.IP, Records: o.Total, Legacy: o.Legacy, NeverExpire: o.NeverExpire, Writes: o.Writes,
		}
	}
	return owners
}
