package report

import (
	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
	"example.com/routegate/internal/route"
	"example.com/routegate/migrate"
	"example.com/routegate/migrate/audit"
)

// Explain shows one route.
var Explain = View{
	passed: func(r Report) string {
		if r.Record.Route == audit.Right {
			return "The route is right, so a 502 has another cause: look at the proxy, the host and the sandbox itself."
		}
		return "The record was only read. With a plan, explain asks the hosts whether it is right."
	},
	blocked: func(r Report) string {
		switch {
		case r.Verdict == finding.Undecided:
			return "It is not known whether the route is right."
		case r.Record == nil:
			return "There is no such route."
		case r.Record.Route == audit.Presumed:
			return "The sandbox is presumed gone. Its host has not confirmed that, and may still serve it."
		}
		return "This route does not lead to its sandbox, so the proxy answers 502."
	},
}

func explanation(e *migrate.Explanation) []section {
	var sections []section
	add := func(label, text string) {
		if text != "" {
			sections = append(sections, section{label, []string{prose.Clip(text, longestLine)}})
		}
	}
	add("Route", routeWords[e.Route])
	add("Runs on", e.RunsOn)
	add("Probe", e.Probe)
	if e.Class == "" {
		add("Record", "none at "+e.Key+" on "+e.Node)
		return sections
	}
	return append(sections, recordSections(e)...)
}

func recordSections(e *migrate.Explanation) []section {
	why := map[route.Class]string{
		route.Lifecycle:    "it has all three IDs of its owner",
		route.Legacy:       "it has an execution_id and no lifecycle_id",
		route.Unverifiable: string(e.Reason),
	}
	class := []string{string(e.Class) + ": " + why[e.Class]}
	var owner []string
	for _, field := range [][2]string{
		{"execution", e.ExecutionID}, {"lifecycle", e.LifecycleID}, {"orchestrator", e.OrchestratorID}, {"address", e.OrchestratorIP},
	} {
		if field[1] != "" {
			owner = append(owner, field[0]+" "+prose.Clip(field[1], longestName))
		}
	}
	if owner == nil {
		owner = []string{"none named"}
	}
	if e.OwnerState != "" {
		owner = append(owner, "state "+string(e.OwnerState))
	}
	expiry := "never"
	if e.ExpiresIn != nil {
		expiry = "in " + seconds(*e.ExpiresIn)
	}
	written := "the record does not tell"
	if !e.WrittenAt.IsZero() {
		written = stamp(e.WrittenAt)
	}
	var deletes []string
	for _, d := range e.Deletes {
		deletes = append(deletes, string(d.Contract)+" "+d.Effect)
	}
	return []section{
		{"Record", []string{prose.Clip(e.Key, longestLine) + " on " + prose.Safe(e.Node)}},
		{"Class", class}, {"Owner", owner}, {"Written", []string{written}}, {"Expires", []string{expiry}}, {"Deletes", deletes},
	}
}
