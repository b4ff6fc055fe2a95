package scan

import (
	"fmt"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
	"example.com/routegate/plans"
)

// Judge holds a complete census to a plan's limits. decisive says that a verdict
// rests on there being records at all, as it does under any limit.
func (c Census) Judge(limits plans.Records, decisive bool) []finding.Finding {
	if !c.Complete {
		return nil
	}
	var findings []finding.Finding
	add := func(level finding.Level, code finding.Code, message, hint string) {
		findings = append(findings, finding.Finding{Level: level, Code: code, Subject: c.Prefix, Message: message, Hint: hint})
	}
	if c.Total == 0 && !limits.AllowEmpty {
		level := finding.Warn
		if decisive || limits.MaxLegacy != nil || limits.MaxUnverifiable != nil {
			level = finding.Unknown
		}
		add(level, finding.RecordsNone, fmt.Sprintf("no key starts with %q", c.Prefix),
			"Check the prefix (literal text, not a pattern), the database and the cluster. If none are expected, set records.allow_empty in the plan.")
	}
	if limit := limits.MaxLegacy; limit != nil && c.Legacy > *limit {
		add(finding.Fail, finding.RecordsLegacy,
			fmt.Sprintf("%s, over the limit of %s", prose.Count(c.Legacy, "legacy record"), prose.Number(*limit)),
			"They drain once no publisher writes them; wait for that with --wait.")
	}
	unverifiable := prose.Count(c.Unverifiable, "unverifiable record")
	const explain = "`routegate explain ID` shows what is wrong with one."
	if limit := limits.MaxUnverifiable; limit != nil && c.Unverifiable > *limit {
		add(finding.Fail, finding.RecordsUnverifiable, fmt.Sprintf("%s, over the limit of %s", unverifiable, prose.Number(*limit)), explain)
	} else if c.Unverifiable > 0 {
		add(finding.Warn, finding.RecordsUnverifiable, unverifiable+", which no script will delete", explain)
	}
	if c.LegacyWithoutExpiry > 0 {
		add(finding.Warn, finding.RecordsLegacyNoExpiry, prose.Count(c.LegacyWithoutExpiry, "legacy record")+" with no expiry",
			"Such a record goes only when its sandbox stops.")
	}
	if c.WithoutOwner > 0 {
		add(finding.Warn, finding.RecordsWithoutOwner, prose.Count(c.WithoutOwner, "legacy record")+" with no orchestrator_id or orchestrator_ip",
			"Their publisher cannot be traced from them: make sure that the inventory lists it.")
	}
	return findings
}
