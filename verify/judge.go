package verify

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/prose"
)

// judgement is a Result in the making.
type judgement struct {
	*roster
	Result
	waivers waivers
	// current has the entries that are current and answer.
	current []*entry
}

// judge is pure: the same survey and time give the same result.
func judge(s *survey, now time.Time) Result {
	if s.tooLarge {
		return Result{Findings: []finding.Finding{tooLarge()}}
	}
	j := &judgement{roster: newRoster(s), waivers: newWaivers(s.plan.Waivers, now)}
	j.memory.departed = map[departureKey]departure{}
	// A round that was cut short cannot say who gave no answer.
	if s.cutShort {
		j.waivers = waivers{}
	}
	for _, e := range j.entries {
		j.judgeEntry(e, now)
	}
	used, unused := j.waivers.outcome(s.wave.whole())
	j.Waivers, j.Findings = used, append(j.Findings, unused...)
	j.judgeSources()
	j.judgeCoverage()

	finding.Sort(j.Findings)
	slices.SortFunc(j.Publishers, func(a, b Publisher) int {
		if a.Addr != b.Addr {
			return prose.Compare(a.Addr, b.Addr)
		}
		return cmp.Or(cmp.Compare(a.Instance, b.Instance), cmp.Compare(a.State, b.State),
			slices.Compare(a.Workloads, b.Workloads), cmp.Compare(a.Records, b.Records))
	})
	return j.Result
}

func (j *judgement) judgeEntry(e *entry, now time.Time) {
	worst, standing := j.worstReport(e)
	p := j.describe(e, worst)
	// The reason quotes a cut version, so the secrets go first.
	shown := gate.Build{Version: p.Version, Commit: p.Commit, Scripts: worst.Scripts}
	_, reason := j.requirement.Judge(shown)
	reason = j.mask.clean(reason, maxMessage)

	why := e.gap
	if why == nil && e.successor == nil && !e.live && standing != gate.Current {
		why = gapSilent(standing, reason)
	}
	cover := j.waivers.covering(e)
	excused := why != nil && why.waivable && len(cover) > 0
	if excused || why == nil && e.successor != nil {
		if writing := j.depart(e, p, now); writing != nil {
			why, excused = writing, false
		}
	}
	switch {
	case excused:
		p.State = Waived
		for _, w := range cover {
			w.used = true
		}
		unasked := ""
		if why.code == finding.PublisherNotDialled {
			unasked = " without being asked"
		}
		j.find(p, e, finding.Warn, &gap{
			code: finding.PublisherWaived, one: "is waived" + unasked, many: "are waived" + unasked, detail: cover[0].Reason,
			hint: "Keep it from starting again with an old build.",
		})
	case why != nil:
		p.State = Unknown
		j.find(p, e, finding.Unknown, why)
	case e.successor != nil:
		p.State = Replaced
		j.find(p, e, finding.Warn, &gap{
			code: finding.PublisherReplaced, one: "has been replaced", many: "have been replaced, and left records behind",
			detail: "its address now answers as " + e.successor.instances[0],
			hint:   "Nothing to do: the orphaned records stay until they expire.",
		})
	case standing == gate.Outdated:
		p.State = Outdated
		j.find(p, e, finding.Fail, &gap{
			code: finding.PublisherOutdated, one: "runs " + reason, many: "run " + reason,
			hint: "Upgrade every outdated publisher, or wait for the deploy with --wait.",
		})
	case standing == gate.Undecided:
		p.State = Unknown
		j.find(p, e, finding.Unknown, &gap{
			code: finding.PublisherUndecided, one: "cannot be judged: " + reason, many: "cannot be judged: " + reason,
			hint: "Check the fields that the probe reads. If the build has the fix, list its commit under commits.",
		})
	case !e.live:
		p.State = Current
		j.find(p, e, finding.Warn, &gap{
			code: finding.PublisherSilent, one: "was current, and has stopped its heartbeat", many: "were current, and have stopped their heartbeats",
			hint: "Check that it is meant to be down. It does not count towards at_least.",
		})
	default:
		p.State = Current
		j.current = append(j.current, e)
	}
	if e.probed && len(e.sites) > 1 {
		j.find(p, e, finding.Warn, &gap{
			code: finding.PublisherDuplicate, one: "answers at several addresses, and counts once", many: "answer at several addresses, and count once",
			detail: fmt.Sprint(p.Aliases[:min(len(p.Aliases), 10)]),
			hint:   "If a load balancer answers there, list each publisher's own address instead.",
		})
	}
	j.Publishers = append(j.Publishers, p)
	if p.State != Current && e.successor == nil {
		j.follow(e, now)
	}
}

// worstReport lets no report of an entry hide another: each must be current.
func (j *judgement) worstReport(e *entry) (worst report, standing gate.Standing) {
	rank := map[gate.Standing]int{gate.Current: 0, gate.Undecided: 1, gate.Outdated: 2}
	for i, r := range e.reports {
		if s, _ := j.requirement.Judge(r.Build); i == 0 || rank[s] > rank[standing] {
			worst, standing = r, s
		}
	}
	if e.live {
		worst.status = e.reports[0].status
	}
	return worst, standing
}
