package verify

import (
	"maps"
	"slices"
	"strings"

	"example.com/routegate/internal/gate"
	"example.com/routegate/verify/probe"
)

// entry is one process, or all that is unaccounted for at one address. It is
// judged by the first that it has of gap, successor and reports.
type entry struct {
	sites []*site
	// addr is the address as Redis holds it, for an entry with no site.
	addr string
	// instances are the IDs that it stands for. An owner with no ID adds "".
	instances []string
	workloads []string
	sources   []string
	records   int

	gap       *gap
	successor *entry
	reports   []report
	// live is set when a probe or a heartbeat answered, and probed when a probe did.
	live, probed bool
	// anonymous is set when the probe's answer had no instance ID.
	anonymous bool
	// member is set when it stands for a listed address that nothing answers for.
	member bool
	// surplus is how many of the workloads gave no answer, where others did.
	surplus int
}

type report struct {
	gate.Build
	status string
}

func (e *entry) from(source string) { e.sources = with(e.sources, source) }

// roster sorts a survey into entries.
type roster struct {
	*survey
	entries    []*entry
	byInstance map[string]*entry
	// answering has the live entries at each site, and missing the entry for what did not answer there.
	answering map[*site][]*entry
	missing   map[*site]*entry
	// ownsInWave has the instances whose records point into the wave.
	ownsInWave map[string]bool
}

// newRoster goes from the strongest evidence to the weakest, so that each step
// adds only what the earlier ones leave unaccounted for.
func newRoster(s *survey) *roster {
	r := &roster{
		survey: s, byInstance: map[string]*entry{}, ownsInWave: map[string]bool{},
		answering: map[*site][]*entry{}, missing: map[*site]*entry{},
	}
	for _, o := range s.Owners {
		if _, inWave := s.wave.part(s.locations[o.IP]); inWave {
			r.ownsInWave[o.ID] = true
		}
	}
	sites := slices.DeleteFunc(slices.SortedFunc(maps.Values(s.sites), compareSites), func(at *site) bool { return !s.wave.has(at) })
	for _, at := range sites {
		r.addAnswers(at)
	}
	for _, h := range s.Heartbeats {
		if h.Live && h.Err == nil {
			r.addLiveHeartbeat(h)
		}
	}
	for _, at := range sites {
		r.addUnanswered(at)
	}
	r.addUnplaced()
	for _, h := range s.Heartbeats {
		if !h.Live || h.Err != nil {
			r.addSilentHeartbeat(h)
		}
	}
	for _, o := range s.Owners {
		r.addOwner(o)
	}
	return r
}

func (r *roster) add(e *entry) *entry {
	r.entries = append(r.entries, e)
	return e
}

// name files an entry under an instance ID.
func (r *roster) name(e *entry, instance string) *entry {
	e.instances = append(e.instances, instance)
	r.byInstance[instance] = e
	return e
}

func (r *roster) answersAt(e *entry, at *site) {
	if !slices.Contains(r.answering[at], e) {
		r.answering[at] = append(r.answering[at], e)
		e.occupy(at)
	}
}

func (e *entry) occupy(at *site) *entry {
	e.sites, e.workloads = append(e.sites, at), append(e.workloads, at.workloads...)
	for _, source := range at.sources {
		e.from(source)
	}
	return e
}

func (r *roster) anonymousAt(at *site) *entry {
	for _, e := range r.answering[at] {
		if e.anonymous {
			return e
		}
	}
	return nil
}

func (r *roster) missingAt(at *site) *entry {
	if r.missing[at] == nil {
		r.missing[at] = r.add(&entry{gap: r.gapAt(at)}).occupy(at)
	}
	return r.missing[at]
}

func (r *roster) addAnswers(at *site) {
	for _, reply := range at.replies {
		if reply.Outcome != probe.Answered {
			continue
		}
		a := reply.Answer
		e := r.byInstance[a.Instance]
		switch {
		case a.Instance == "":
			if e = r.anonymousAt(at); e == nil {
				e = r.add(&entry{anonymous: true})
			}
		case e == nil:
			e = r.name(r.add(new(entry)), a.Instance)
		}
		e.live, e.probed = true, true
		e.reports = append(e.reports, report{gate.Build{Version: a.Version, Commit: a.Commit}, a.Status})
		r.answersAt(e, at)
	}
}

// addUnanswered adds a listed site that nothing answers for, any site whose
// probe showed a sign of life or could not be made, and workloads that hide
// behind another's answer.
func (r *roster) addUnanswered(at *site) {
	reply, failed := at.failure()
	answers := len(r.answering[at])
	if failed && (reply.Outcome != probe.Silent || at.answered()) || (at.listed || at.stalled()) && answers == 0 {
		e := r.missingAt(at)
		e.member, e.gap.waivable = at.listed, e.gap.waivable && answers == 0
	}
	if surplus := len(at.workloads) - answers; answers > 0 && surplus > 0 {
		r.add(&entry{surplus: surplus, gap: gapSharedAddress(strings.Join(at.workloads, ", "))}).occupy(at)
	}
}

// addUnplaced adds the workloads that have no address, and so are in no wave.
func (r *roster) addUnplaced() {
	unplaced := map[string]*entry{}
	for _, l := range r.listings {
		for _, m := range l.members {
			if m.Addr.Host != "" || !r.wave.whole() {
				continue
			}
			if unplaced[m.Workload] == nil {
				unplaced[m.Workload] = r.add(&entry{workloads: []string{m.Workload}, gap: gapUnplacedWorkload()})
			}
			unplaced[m.Workload].from(l.source)
		}
	}
}
