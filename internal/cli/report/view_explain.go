package report

import (
	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
	"example.com/routegate/internal/route"
	"example.com/routegate/migrate"
)

// Explain shows one record.
var Explain = View{
	passed: func(Report) string { return "The record was only read." },
	blocked: func(r Report) string {
		if r.blockedBy(finding.RecordAbsent) {
			return "There is no such route."
		}
		return "The record could not be explained. " + runAgain
	},
}

func explanation(e *migrate.Explanation) []section {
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
	var deletes []string
	for _, d := range e.Deletes {
		deletes = append(deletes, string(d.Contract)+" "+d.Effect)
	}
	return []section{
		{"Record", []string{prose.Clip(e.Key, longestLine) + " on " + prose.Safe(e.Node)}},
		{"Class", class}, {"Owner", owner}, {"Expires", []string{expiry}}, {"Deletes", deletes},
	}
}
