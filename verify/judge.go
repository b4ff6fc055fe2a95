package verify

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/hostlist"
	"example.com/routegate/internal/prose"
)

// judge is pure: the same values give the same result.
func judge(r rules, s survey, processes []*process, now time.Time) Result {
	if s.tooLarge {
		return Result{Findings: []finding.Finding{tooLarge()}}
	}
	c := circumstances{
		rules: r, hosts: hostsIn(s, processes), writes: newWriteClock(s), began: s.began,
	}
	// A round that was cut short cannot say who gave no answer.
	if !s.cutShort {
		c.waivers = newWaivers(r.plan.Waivers, now)
	}

	result := Result{ClientsSeen: s.clientsSeen, memory: memory{publishers: map[hostlist.Addr]remembered{}}}
	var current []*process
	for _, p := range processes {
		public, findings := c.judgeProcess(p, s.lookups)
		result.Publishers = append(result.Publishers, public)
		result.Findings = append(result.Findings, findings...)
		result.memory.remember(p, public.State, s.earlier, now)
		result.memory.owners = append(result.memory.owners, c.ownersToKeep(p, public.State)...)
		if public.State == Current && p.live {
			current = append(current, p)
		}
		if public.State == Outdated || (public.State == Unknown && p.successor == nil) {
			for _, ip := range public.IPs {
				c.hosts[ip].allCurrent = false
			}
		}
	}
	if s.searchesClients && s.wave.whole() && !s.cutShort {
		result.memory.otherClients = otherClients(s, processes)
		result.OtherClients = len(result.memory.otherClients)
	}

	used, unused := c.waivers.outcome(s.wave.whole())
	result.Waivers = used
	result.Findings = slices.Concat(result.Findings, unused, judgeRefusals(s, c.hosts), c.writes.judgeUnowned(s.unowned), judgeSources(r, s))
	result.Findings = append(result.Findings, judgeCoverage(r, s, processes, current, result)...)
	finding.Sort(result.Findings)
	slices.SortFunc(result.Publishers, comparePublishers)
	return result
}

func comparePublishers(a, b Publisher) int {
	if a.Addr != b.Addr {
		return prose.Compare(a.Addr, b.Addr)
	}
	return cmp.Or(cmp.Compare(a.Instance, b.Instance), cmp.Compare(a.State, b.State),
		slices.Compare(a.Workloads, b.Workloads), cmp.Compare(a.Records, b.Records))
}

// circumstances are what the state of a process depends on, beside the process.
type circumstances struct {
	rules   rules
	waivers waivers
	hosts   map[netip.Addr]*host
	writes  writeClock
	began   time.Time
}

var levelOf = map[State]finding.Level{
	Current: finding.Warn, Replaced: finding.Warn, Waived: finding.Warn, Unknown: finding.Unknown, Outdated: finding.Fail,
}

func (c circumstances) judgeProcess(p *process, l lookups) (Publisher, []finding.Finding) {
	worst, standing := worstReport(c.rules.requirement, p)
	public := describe(c.rules.mask, l, p, worst)
	// The reason quotes a cut version, so the secrets go first.
	shown := worst.build
	shown.Version, shown.Commit = public.Version, public.Commit
	_, reason := c.rules.requirement.Judge(shown)

	var findings []finding.Finding
	add := func(level finding.Level, why *cause) {
		if why != nil {
			findings = append(findings, findingAbout(c.rules.mask, public, p, level, why))
		}
	}
	state, why := c.stateOf(p, standing, c.rules.mask.clean(reason, maxMessage))
	public.State, public.Silent = state, state == Current && !p.live
	add(levelOf[state], why)
	if p.live || state == Current {
		add(finding.Fail, c.writes.legacyAfterOpen(p, c.rules.waitsForGate(p)))
	}
	if p.probed && len(p.endpoints) > 1 {
		add(finding.Warn, &cause{
			code: finding.PublisherDuplicate, one: "answers at several addresses, and counts once", many: "answer at several addresses, and count once",
			detail: fmt.Sprint(public.Aliases[:min(len(public.Aliases), 10)]),
			hint:   "If a load balancer answers there, list each publisher's own address instead.",
		})
	}
	return public, findings
}

// stateOf gives no cause for a process that is simply current.
func (c circumstances) stateOf(p *process, standing gate.Standing, reason string) (State, *cause) {
	cover := c.waivers.covering(p)
	switch {
	case p.unknown != nil:
		return c.waive(p, p.unknown, cover)
	case p.successor != nil && !p.silent():
		return c.replace(p)
	case !p.live && standing != gate.Current:
		return c.waive(p, causeSilent(standing, reason), cover)
	case standing == gate.Outdated:
		return Outdated, &cause{
			code: finding.PublisherOutdated, one: "runs " + reason, many: "run " + reason,
			hint: "Upgrade every outdated publisher, or wait for the deploy with --wait.",
		}
	case standing != gate.Current:
		return Unknown, &cause{
			code: finding.PublisherUndecided, one: "cannot be judged: " + reason, many: "cannot be judged: " + reason,
			hint: "Check the fields that the probe reads. If the build has the fix, list its commit under commits.",
		}
	case !c.rules.waitsForGate(p) && c.writes.wroteLegacy(p):
		return Unknown, causeLegacyFromCurrent()
	case p.anonymous && c.hasHiddenWriter(p):
		return Unknown, &cause{
			code: finding.PublisherStillWriting,
			one:  "has more instances that wrote records in the last minute than publishers that answer",
			many: "have more instances that wrote records in the last minute than publishers that answer",
			hint: "If one has just stopped, this clears in a minute. Otherwise stop it: it may have given up its port.",
		}
	case !p.live:
		return c.judgeSilent(p, cover)
	}
	return Current, nil
}

// worstReport lets no report of a process hide another: each must be current.
func worstReport(requirement gate.Requirement, p *process) (worst report, standing gate.Standing) {
	rank := map[gate.Standing]int{gate.Current: 0, gate.Undecided: 1, gate.Outdated: 2}
	for i, r := range p.reports {
		next, _ := requirement.Judge(r.build)
		if i == 0 || rank[next] > rank[standing] {
			worst, standing = r, next
		}
	}
	if p.live {
		worst.status = p.reports[0].status
	}
	return worst, standing
}
