package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/prose"
	"example.com/routegate/migrate"
	"example.com/routegate/migrate/pin"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/verify"
)

const (
	shownRows = 10
	barWidth  = 30
)

// table holds escaped cells. more says what was left out.
type table struct {
	head []string
	rows [][]string
	more string
}

func tabulate[T any](items []T, row func(T) []string, head ...string) table {
	t := table{head: head}
	for _, item := range items[:min(len(items), shownRows)] {
		cells := row(item)
		for i := range cells {
			cells[i] = cmp.Or(prose.Clip(cells[i], 3*longestName), "-")
		}
		t.rows = append(t.rows, cells)
	}
	if left := len(items) - len(t.rows); left > 0 {
		t.more = "and " + prose.Number(left) + " more; --format json lists them all"
	}
	return t
}

// details returns the tables of the section that a command is about.
func details(r migrate.Result) []table {
	var tables []table
	switch {
	case r.Command == "scan" && r.Records.Complete:
		tables = censusTables(r.Records)
	case r.Command == "pin", r.Command == "validate":
		tables = append(tables, tabulate(r.Scripts, func(s pin.Script) []string { return []string{string(s.Contract), s.SHA1} }, "Script", "SHA-1"))
	case r.Command == "verify":
		tables = append(tables, publisherTable(r.Publishers))
	case r.Command == "status" && r.Gate != nil:
		tables = gateTables(r.Gate)
	}
	return slices.DeleteFunc(tables, func(t table) bool { return len(t.rows) == 0 })
}

func counts(c scan.Counts) []string {
	return []string{prose.Number(c.Lifecycle), prose.Number(c.Legacy), prose.Number(c.Unverifiable)}
}

func censusTables(c *scan.Census) []table {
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
		expiry := table{head: []string{"Legacy expiry", "Records", ""}}
		add := func(when string, n int) {
			expiry.rows = append(expiry.rows, []string{when, prose.Number(n), strings.Repeat("█", (n*barWidth+c.Legacy-1)/c.Legacy)})
		}
		left := c.Legacy - c.LegacyWithoutExpiry
		for _, b := range c.LegacyExpiry {
			if left > 0 {
				add("within "+seconds(b.WithinSeconds), b.Count)
			}
			left -= b.Count
		}
		if c.LegacyWithoutExpiry > 0 {
			add("never", c.LegacyWithoutExpiry)
		}
		tables = append(tables, expiry)
	}
	return append(tables, tabulate(c.Reasons, func(s scan.Sample) []string {
		return []string{prose.Number(s.Count), string(s.Reason) + ", as in " + strings.Join(s.Keys[:min(len(s.Keys), 2)], ", ")}
	}, "Unverifiable", "Because"))
}

// publisherTable lists those that block first.
func publisherTable(publishers []verify.Publisher) table {
	order := []verify.State{verify.Outdated, verify.Unknown, verify.Waived, verify.Replaced, verify.Current}
	publishers = slices.Clone(publishers)
	slices.SortStableFunc(publishers, func(a, b verify.Publisher) int { return slices.Index(order, a.State) - slices.Index(order, b.State) })
	return tabulate(publishers, func(p verify.Publisher) []string {
		return []string{
			prose.Clip(cmp.Or(p.Addr, p.Instance), longestName), string(p.State), prose.Clip(cmp.Or(p.Version, p.Commit), 40),
			prose.Number(p.Records), strings.Join(p.Sources, ", "),
		}
	}, "Publisher", "State", "Runs", "Records", "Named by")
}

func gateTables(g *migrate.Gate) []table {
	history := tabulate(g.History, func(e gate.HistoryEntry) []string {
		what := "closed"
		if e.Enabled {
			what = "opened"
		}
		what += " by " + prose.Clip(e.By, longestName)
		if e.Plan != "" {
			what += " with " + prose.Clip(e.Plan, longestName)
		}
		if len(e.Waivers) > 0 {
			what += " and " + prose.Count(len(e.Waivers), "waiver")
		}
		if e.Reason != "" {
			what += ": " + e.Reason
		}
		return []string{fmt.Sprint(e.Epoch), stamp(e.At), what}
	}, "Epoch", "When", "Change")

	acks := slices.Clone(g.Acknowledgements)
	slices.SortStableFunc(acks, func(a, b migrate.Acknowledgement) int { return cmp.Compare(one(a.Applied), one(b.Applied)) })
	return []table{history, tabulate(acks, func(a migrate.Acknowledgement) []string {
		state := fmt.Sprint("no, at epoch ", a.Epoch)
		switch {
		case a.Err != nil:
			state = "unreadable"
		case a.Applied:
			state = "yes"
		}
		if a.Err == nil && !a.Live {
			state += "; silent since " + stamp(a.Seen)
		}
		return []string{prose.Clip(a.Instance, 40), prose.Clip(a.Addr, 40), state}
	}, "Publisher", "Address", "Applied")}
}
