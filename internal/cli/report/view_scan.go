package report

import (
	"slices"
	"strings"

	"example.com/routegate/internal/prose"
	"example.com/routegate/migrate/scan"
)

const barWidth = 30

// Scan shows the records by shard, owner and expiry.
var Scan = View{tables: censusTables, passed: afterScan}

func afterScan(r Report) string {
	switch {
	case r.Records.Total == 0:
		return "No records were found at all. Check that this is the right Redis and prefix."
	case r.Records.Legacy == 0:
		return "No legacy records were found."
	case r.Records.LegacyWithoutExpiry > 0:
		return "Some legacy records never expire. `routegate list --class legacy` names their sandboxes, and `routegate prune` removes those whose sandbox is gone."
	default:
		return "Legacy records drain once no publisher writes them. `routegate preflight` shows whether the fleet is ready."
	}
}

func counts(c scan.Counts) []string {
	return []string{prose.Number(c.Lifecycle), prose.Number(c.Legacy), prose.Number(c.Unverifiable)}
}

func censusTables(r Report) []table {
	c := r.Records
	if c == nil || !c.Complete {
		return nil
	}
	var tables []table
	if len(c.Shards) > 1 {
		tables = append(tables, tabulate(c.Shards, func(s scan.Shard) []string { return append([]string{s.Addr}, counts(s.Counts)...) },
			"Shard", "Lifecycle", "Legacy", "Unverifiable"))
	}
	owners := slices.Clone(c.Owners)
	slices.SortStableFunc(owners, func(a, b scan.Owner) int { return b.Legacy - a.Legacy })
	tables = append(tables, tabulate(owners, func(o scan.Owner) []string {
		return append([]string{prose.Clip(o.ID, 40), prose.Clip(o.IP, 40)}, counts(o.Counts)[:2]...)
	}, "Owner", "Address", "Lifecycle", "Legacy"))

	if c.Legacy > 0 {
		tables = append(tables, expiryTable(c))
	}
	return append(tables, tabulate(c.Reasons, func(s scan.Sample) []string {
		return []string{prose.Number(s.Count), string(s.Reason) + ", as in " + strings.Join(s.Keys[:min(len(s.Keys), 2)], ", ")}
	}, "Unverifiable", "Because"))
}

// expiryTable is a histogram of when the legacy records expire.
func expiryTable(c *scan.Census) table {
	type bar struct {
		when    string
		records int
	}
	var bars []bar
	left := c.Legacy - c.LegacyWithoutExpiry
	for _, bucket := range c.LegacyExpiry {
		if left > 0 {
			bars = append(bars, bar{"within " + seconds(bucket.WithinSeconds), bucket.Count})
		}
		left -= bucket.Count
	}
	if c.LegacyWithoutExpiry > 0 {
		bars = append(bars, bar{"never", c.LegacyWithoutExpiry})
	}
	return tabulate(bars, func(b bar) []string {
		length := (b.records*barWidth + c.Legacy - 1) / c.Legacy // rounded up, so that one record shows
		return []string{b.when, prose.Number(b.records), strings.Repeat("█", length)}
	}, "Legacy expiry", "Records", "").uncut()
}
