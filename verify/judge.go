package verify

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"example.com/routegate/internal/prose"
	"example.com/routegate/internal/route"
)

// judging is one pass over a survey.
type judging struct {
	rules
	*population
	hosts          hosts
	hasRemoteHosts bool
	waivers        waivers
	// absent has the instances that are said to be at each address, and do not report.
	absent map[*address][]*instance
	states map[*instance]State
	roster Roster
}

// judge is pure: the same values give the same roster.
func judge(r rules, s survey, now time.Time) Roster {
	if s.tooLarge {
		return Roster{gaps: []problem{{kind: tooLarge}}}
	}
	j := &judging{rules: r, population: identify(s), absent: map[*address][]*instance{}, states: map[*instance]State{}}
	j.hosts = hostsOf(j.population)
	j.hasRemoteHosts = j.hosts.hasRemote()
	// A round that was cut short cannot say who gave no answer.
	if !s.cutShort {
		j.waivers = newWaivers(r.plan.Waivers, now)
	}

	for _, i := range j.instances {
		j.states[i] = judgeInstance(j.instanceFacts(i))
	}
	j.instances = slices.DeleteFunc(j.instances, j.leftNothing)
	for _, i := range j.instances {
		for _, at := range i.addresses {
			if !i.live() {
				j.absent[at] = append(j.absent[at], i)
			}
		}
	}

	j.roster = Roster{Publishers: j.publishers(), Owners: j.standings(), refusals: j.refusedHosts()}
	slices.SortFunc(j.roster.Publishers, comparePublishers)
	j.roster.Waivers, j.roster.unusedWaivers = j.waivers.sorted(s.wave.whole())
	j.roster.Lists, j.roster.targets = j.lists()

	// Only a quiet minute can show that the writer of records with no owner has stopped.
	unowned := s.Owners[route.Owner{}].LastLegacyWrite
	j.roster.unownedLegacy = s.afterOpening(unowned, switchTime) && s.recent(unowned)

	j.roster.gaps, j.roster.remarks = j.gaps()
	j.roster.Complete = len(j.roster.gaps) == 0
	j.roster.count = j.countCurrent()
	j.roster.Memory = j.memory(now)
	j.roster.OtherClients = len(j.roster.Memory.otherClients)
	return j.roster
}

// leftNothing reports whether an instance is gone, harmless and without records, and so not worth a line.
func (j *judging) leftNothing(i *instance) bool {
	if i.live() || i.held.Records > 0 {
		return false
	}
	stoppedBeating := i.heartbeat != nil && j.recent(i.heartbeat.Seen)
	_, wasCurrent := j.Earlier.current[i.id]
	return j.states[i] == Replaced || (j.states[i] == Silent && !stoppedBeating) || (wasCurrent && i.heartbeat == nil)
}

func (j *judging) standings() map[route.Owner]Standing {
	standings := make(map[route.Owner]Standing, len(j.Owners))
	for _, i := range j.instances {
		standing := Standing{State: j.states[i], Records: i.held.Records, Reports: i.live(), Lister: i.key(), Active: j.recent(i.lastLife())}
		if !standing.Reports {
			standing.HostLife = j.hosts.at(i.ips()).life(j.began)
		}
		if heir := j.heirOf(i); heir != nil {
			standing.Successor = heir.key()
		}
		for _, o := range i.owners {
			standing.printable = j.mask.name(o.Name()) == o.Name()
			standing.Misaddressed = i.probed && j.isAnothersHost(o.IP, i)
			standings[o] = standing
			if i.live() && (o.ID == "" || o.ID != i.id) {
				byAddress := standing
				byAddress.ByAddress, byAddress.Active = true, j.recent(j.Owners[o].LastWrite)
				byAddress.HostLife = "a publisher answers at its address, and may be this one"
				standings[o] = byAddress
			}
		}
	}
	return standings
}

// isAnothersHost reports whether the IP in an instance's records is one at which only other instances answer.
func (j *judging) isAnothersHost(text string, i *instance) bool {
	ip, err := netip.ParseAddr(text)
	if err != nil || (ip.IsLoopback() && j.hasRemoteHosts) {
		return false
	}
	there := j.hosts[ip.Unmap()].reporting
	return len(there) > 0 && !slices.Contains(there, i)
}

func comparePublishers(a, b Publisher) int {
	if a.Addr != b.Addr {
		return prose.Compare(a.Addr, b.Addr)
	}
	return cmp.Or(cmp.Compare(a.Instance, b.Instance), cmp.Compare(a.State, b.State),
		slices.Compare(a.Workloads, b.Workloads), cmp.Compare(a.Records, b.Records))
}

func (j *judging) awaitsDeploy(i *instance) bool { return j.BeforeDeploy && j.states[i] == Outdated }
