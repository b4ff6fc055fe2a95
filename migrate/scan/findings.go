package scan

import (
	"errors"
	"fmt"
	"slices"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
	"example.com/routegate/plans"
)

const (
	explainHint = "`routegate list --class unverifiable` names them, and `routegate explain ID` shows what is wrong with one."
	pruneHint   = "`routegate list --class legacy` names them, and `routegate prune` removes those whose sandbox is gone."
)

// Findings say why the census is not complete, and what Redis hides.
func (r Result) Findings() []finding.Finding {
	findings := slices.Concat(r.Faults.Findings(), r.Topology.Warnings())
	stop := func(code finding.Code, message, hint string) []finding.Finding {
		return append(findings, r.report(finding.Unknown, code, message, hint)...)
	}
	switch {
	case r.Stopped == nil:
		return findings
	case errors.Is(r.Stopped, errMoved):
		return stop(finding.RedisUnsettled, r.Stopped.Error(), "Run this again once the failover or resharding has ended.")
	case overLimit(r.Stopped):
		return stop(finding.RecordsOverLimit, r.Stopped.Error(), "Check that the prefix matches route records only.")
	}
	return stop(finding.CutShort, "the scan was stopped: "+r.Stopped.Error(), "Put that right, and run this again.")
}

// Judge holds a complete census to a plan's limits. decisive says that a verdict
// rests on there being records at all, as it does under any limit.
func (c Census) Judge(limits plans.Records, decisive bool) []finding.Finding {
	if !c.Complete {
		return nil
	}
	findings := slices.Concat(c.judgeEmpty(limits, decisive), c.judgeLegacy(limits), c.judgeUnverifiable(limits))
	if c.LegacyWithoutExpiry > 0 {
		findings = append(findings, c.report(finding.Warn, finding.RecordsLegacyNoExpiry,
			prose.Count(c.LegacyWithoutExpiry, "legacy record")+" with no expiry",
			"Such a record stays until its publisher deletes it. "+pruneHint)...)
	}
	if c.WithoutOwner > 0 {
		findings = append(findings, c.report(finding.Warn, finding.RecordsWithoutOwner,
			prose.Count(c.WithoutOwner, "legacy record")+" with no orchestrator_id or orchestrator_ip",
			"Their publisher cannot be traced from them: make sure that the inventory lists it.")...)
	}
	return findings
}

func (c Census) report(level finding.Level, code finding.Code, message, hint string) []finding.Finding {
	return []finding.Finding{{Level: level, Code: code, Subject: c.Prefix, Message: message, Hint: hint}}
}

func pastLimit(what string, limit int) string {
	return what + ", over the limit of " + prose.Number(limit)
}

func (c Census) judgeEmpty(limits plans.Records, decisive bool) []finding.Finding {
	if c.Total > 0 || limits.AllowEmpty {
		return nil
	}
	level := finding.Warn
	limited := limits.MaxLegacy != nil || limits.MaxUnverifiable != nil || limits.MaxOrphaned != nil
	if decisive || limited {
		level = finding.Unknown
	}
	return c.report(level, finding.RecordsNone, fmt.Sprintf("no key starts with %q", c.Prefix),
		"Check the prefix (literal text, not a pattern), the database and the cluster. If none are expected, set records.allow_empty in the plan.")
}

// LegacyAllowance is how many legacy records may remain under limits.MaxLegacy, which must be set.
// Unverifiable records use up that limit unless they have one of their own, so the result can be negative.
func (c Census) LegacyAllowance(limits plans.Records) int {
	if limits.MaxUnverifiable != nil {
		return *limits.MaxLegacy
	}
	return *limits.MaxLegacy - c.Unverifiable
}

func (c Census) judgeLegacy(limits plans.Records) []finding.Finding {
	if limits.MaxLegacy == nil || c.Legacy <= c.LegacyAllowance(limits) {
		return nil
	}
	allowance := c.LegacyAllowance(limits)
	what := prose.Count(c.Legacy, "legacy record")
	if allowance < *limits.MaxLegacy {
		what += " and " + prose.Count(c.Unverifiable, "unverifiable record")
	}
	var hint string
	switch {
	case allowance < 0:
		hint = "Unverifiable records count against this limit, unless the plan sets records.max_unverifiable. " + explainHint
	case c.LegacyWithoutExpiry > allowance:
		hint = "Too many of them never expire. " + pruneHint
	default:
		hint = "Enough of them expire once no publisher writes them; wait for that with --wait."
	}
	return c.report(finding.Fail, finding.RecordsLegacy, pastLimit(what, *limits.MaxLegacy), hint)
}

func (c Census) judgeUnverifiable(limits plans.Records) []finding.Finding {
	what, limit := prose.Count(c.Unverifiable, "unverifiable record"), limits.MaxUnverifiable
	switch {
	case limit != nil && c.Unverifiable > *limit:
		return c.report(finding.Fail, finding.RecordsUnverifiable, pastLimit(what, *limit), explainHint)
	case c.Unverifiable > 0:
		return c.report(finding.Warn, finding.RecordsUnverifiable, what+", which a delete script may refuse or misjudge", explainHint)
	default:
		return nil
	}
}
