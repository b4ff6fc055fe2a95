package report

import (
	"fmt"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
	"example.com/routegate/migrate/audit"
)

// Audit lists the wrong routes and the orphans, by host.
var Audit = View{
	tables: func(r Report) []table {
		if r.Audit == nil {
			return nil
		}
		return []table{tabulate(r.Audit.Routes, func(found audit.Route) []string {
			return []string{prose.Clip(found.Host(), longestName), prose.Clip(found.SandboxID, longestName), routeWords[found.State]}
		}, "Host", "Sandbox", "Route")}
	},
	passed: func(r Report) string {
		if r.Audit.Orphans() > 0 {
			return "Every running sandbox has its route."
		}
		return "The routes and the hosts agree."
	},
	blocked: func(r Report) string {
		if r.Verdict == finding.Undecided {
			return "Not every route could be checked. " + runAgain
		}
		return "The routes and the hosts do not agree. Nothing was changed."
	},
}

var routeWords = map[audit.State]string{
	audit.Right:     "right",
	audit.Missing:   "missing",
	audit.Elsewhere: "for another host or execution",
	audit.Confirmed: "an orphan, confirmed by its host",
	audit.Presumed:  "presumed an orphan: its owner is gone",
	audit.NotKnown:  "not known",
	audit.Unchecked: "not known",
}

func auditLines(a *audit.Result) []string {
	return []string{
		fmt.Sprintf("%s running on the %s that gave a list", prose.Number(a.Running), prose.Count(a.Hosts, "host")),
		partsLine(part{a.Right, "right"}, part{a.Missing, "missing"}, part{a.Confirmed, "confirmed orphaned"},
			part{a.Presumed, "presumed orphaned"}, part{a.NotKnown + a.Unchecked, "not known"}),
	}
}
