package migrate

import (
	"slices"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/migrate/feed"
	"example.com/routegate/migrate/fence"
	"example.com/routegate/migrate/gatekeeper"
	"example.com/routegate/migrate/pin"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/plans"
	"example.com/routegate/verify"
)

// judge is the last step of a round: it turns the facts into a result. It is pure.
func (ro *Rollout) judge(s scope, f facts) *Result {
	r := ro.result(s.command)
	r.At = f.at.UTC()
	checks := s.checks()
	if f.unreached != nil {
		for _, check := range checks {
			r.add(check, shards.Faults{*f.unreached}.Findings()...)
		}
		if s.records || s.publishers {
			r.Records = new(scan.Incomplete(ro.Plan.Records.Prefix))
		}
	}

	if f.gate != nil && s.gate {
		r.add(CheckGate, slices.Concat(f.gate.Findings(), fence.RecordFindings(f.recordErr))...)
		r.Gate = gateSection(*f.gate)
	} else if f.gate != nil {
		r.add(checks[0], slices.Concat(f.gate.ReadFindings(), fence.RecordFindings(f.recordErr))...)
	}
	if f.census != nil {
		ro.judgeRecords(r, s, f)
	}
	if f.scripts != nil {
		ro.judgeScripts(r, s, f)
	}
	if f.rights != nil {
		r.add(CheckScripts, f.rights.Findings()...)
	}
	if f.fleet != nil {
		ro.judgeFleet(r, f)
	}
	if f.fence != nil && s.gate {
		ro.judgeFence(r, s, f)
	}
	if r.Gate != nil && r.Gate.Enabled && f.fleet != nil {
		r.add(CheckGate, gatekeeper.NotApplied(f.gate.Overdue(f.fleet.heartbeats), f.gate.State)...)
		r.Gate.Promise = promise(f)
	}
	return r
}

func (s scope) checks() []Check {
	var checks []Check
	for _, c := range []struct {
		made  bool
		check Check
	}{{s.gate, CheckGate}, {s.records, CheckRecords}, {s.scripts, CheckScripts}, {s.publishers, CheckPublishers}} {
		if c.made {
			checks = append(checks, c.check)
		}
	}
	return checks
}

func (ro *Rollout) judgeRecords(r *Result, s scope, f facts) {
	limits := ro.Plan.Records
	if s.beforeDeploy {
		limits.MaxLegacy = nil // old builds are still writing them
	}
	r.Records = new(f.census.Census)
	if f.orphans != nil && f.orphans.Sound() {
		r.countOrphans(f.orphans)
	}
	if !s.records {
		// The limits do not apply to verify, but finding no records at all does.
		r.add(CheckPublishers, r.Records.Judge(plans.Records{AllowEmpty: limits.AllowEmpty}, true)...)
		return
	}

	r.add(CheckRecords, slices.Concat(f.census.Findings(), r.Records.Judge(limits, s.publishers))...)
	switch {
	case limits.MaxOrphaned == nil:
	case !s.publishers:
		r.add(CheckRecords, finding.Finding{
			Level: finding.Warn, Code: finding.RecordsOrphaned, Subject: limits.Prefix,
			Message: s.command + " asks no publisher, so it cannot tell which records are orphans",
			Hint:    "`routegate preflight` holds them to max_orphaned.",
		})
	case f.orphans != nil:
		r.add(CheckRecords, f.orphans.LimitFindings(*limits.MaxOrphaned, ro.Flags)...)
	}
	if limits.MaxLegacy != nil && r.Records.Legacy > r.Records.LegacyAllowance(limits) {
		if left, known := r.Records.LegacyWithinLimitIn(r.Records.LegacyAllowance(limits)); known {
			r.ExpectedPass = f.census.Ended.Add(left)
		}
	}
}

func (ro *Rollout) judgeScripts(r *Result, s scope, f facts) {
	r.Scripts, r.Redis.ReplicasHidden = f.scripts.Scripts, f.topology.ReplicasHidden()
	expected := pin.Expectation{LoadsLater: s.gate && f.scripts.readOnly, ReadOnly: f.scripts.readOnly, Fenced: f.fence != nil && f.fence.Plan.Standing != nil}
	if f.gate != nil {
		expected.Promised = f.gate.Promised()
	}
	r.add(CheckScripts, slices.Concat(f.faults.Findings(), f.topology.Warnings(), f.scripts.Findings(expected))...)
	currentOwner := func(p verify.Publisher) bool { return p.State == verify.Current && p.Records > 0 }
	if f.scripts.unused && f.fleet != nil && slices.ContainsFunc(f.fleet.roster.Stock(), currentOwner) {
		r.add(CheckScripts, pin.Unused())
	}
}

func (ro *Rollout) judgeFleet(r *Result, f facts) {
	r.setRoster(f.fleet.roster)
	r.add(CheckPublishers, slices.Concat(f.fleet.roster.Findings(ro.Flags), ro.unseen(f.fleet))...)
	if f.census != nil {
		// Without every record, the roster may lack the one publisher that matters.
		r.add(CheckPublishers, f.census.Findings()...)
	}
	if f.unfollowed != nil {
		r.add(CheckPublishers, feed.Unfollowed(*f.unfollowed))
	}
}

// unseen explains the evidence about publishers that could not be read.
func (ro *Rollout) unseen(f *fleet) []finding.Finding {
	findings := append(f.troubles.Findings(), f.clients.Faults.Findings()...)
	if ro.Plan.Publishers.FindByConnection || len(ro.Plan.Publishers.Waivers) > 0 || ro.Plan.Fence != nil {
		findings = append(findings, f.clients.Warnings()...)
	}
	return findings
}

func (ro *Rollout) judgeFence(r *Result, s scope, f facts) {
	r.Fence = f.fence.Section()
	objections := f.fence.Plan.Object(fence.Fleet{
		Roster: f.fleet.roster, Hosts: f.fleet.clients.Hosts, Unverifiable: f.census.Unverifiable, Gate: f.gate.Reading,
	}, s.downgrades())
	findings := slices.Concat(f.fence.Findings(s.fencePurpose(), f.gate.Intended().Enabled), objections.Findings())
	if s.beforeDeploy {
		findings = append(findings, fence.NotAllowedYet(f.fence.Plan.Unpinned())...)
	}
	if r.Fence != nil || len(findings) > 0 {
		r.add(CheckFence, findings...)
	}
}

// promise says whether the fleet is still what the open gate requires, whatever more the plan asks.
func promise(f facts) Promise {
	standing := f.fleet.roster.Against(f.gate.State.Requirement)
	fenceBreached := f.fence != nil && f.fence.Breached()
	if standing == gate.Outdated || f.gate.Lost != nil || fenceBreached || f.scripts.Lacks(f.gate.Promised()...) {
		return PromiseBroken
	}
	sawAll := f.census.Complete && f.fleet.whole() && !f.faults.Block() && !f.gate.Troubles.Block() && f.fence != nil && !f.fence.Unchecked()
	if standing == gate.Undecided || !sawAll || len(f.gate.Overdue(f.fleet.heartbeats)) > 0 {
		return PromiseUnchecked
	}
	return PromiseHolds
}

// hopeless reports whether waiting cannot turn a round into a pass.
func hopeless(s scope, f facts, m memory) bool {
	// With no epoch to start from, --after-rollback could override a rollback made after it began.
	blind := s.apply != nil && s.apply.AfterRollback && m.firstGate == nil
	refused := f.gate != nil && (f.gate.Foreign || f.gate.Troubles.Lasting() || (s.gate && f.gate.Refuses()))
	return blind || refused || (f.scripts != nil && len(f.scripts.Rejected) > 0)
}
