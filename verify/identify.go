package verify

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"example.com/routegate/internal/gate"
	"example.com/routegate/verify/probe"
)

// roster is the list of processes while identify makes it.
type roster struct {
	rules      rules
	wave       wave
	began      time.Time
	processes  []*process
	byInstance map[string]*process
	// answering has the live processes at each endpoint, and missing the one for what did not answer there.
	answering map[*endpoint][]*process
	missing   map[*endpoint]*process
	// ownsInWave has the instances whose records point into the wave.
	ownsInWave map[string]bool
	// lacksAnswer has the hosts on which the inventory lists more than has answered.
	lacksAnswer map[netip.Addr]bool
	// hasRemoteHosts is set if a publisher answers on another machine than this.
	hasRemoteHosts bool
}

// identify is pure. It goes from the strongest evidence to the weakest, so that
// each step adds only what the earlier ones leave unaccounted for.
func identify(rules rules, s survey) []*process {
	r := &roster{
		rules: rules, wave: s.wave, began: s.began, byInstance: map[string]*process{}, ownsInWave: map[string]bool{},
		answering: map[*endpoint][]*process{}, missing: map[*endpoint]*process{}, lacksAnswer: map[netip.Addr]bool{},
	}
	for _, seen := range s.sightings {
		_, inWave := s.wave.part(seen.where)
		if inWave && seen.records != nil {
			r.ownsInWave[seen.instance] = true
		}
	}
	for _, at := range s.endpoints {
		if at.certainty > ifPublisher {
			r.addAnswers(at)
		}
	}
	for _, at := range s.endpoints {
		if at.certainty == ifPublisher {
			r.addIfPublisher(at)
		}
	}
	for _, seen := range s.sightings {
		if seen.beating() {
			r.addLiveHeartbeat(seen)
		}
	}
	for _, at := range s.endpoints {
		r.addUnanswered(at)
	}
	unplaced := map[string]*process{}
	for _, seen := range s.sightings {
		switch {
		case seen.listed && seen.addr.Host == "" && s.wave.whole():
			if unplaced[seen.workload] == nil {
				unplaced[seen.workload] = r.add(&process{workloads: []string{seen.workload}, unknown: causeUnplacedWorkload()})
			}
			unplaced[seen.workload].seenIn(seen.source)
		case seen.heartbeat != nil && !seen.beating():
			r.addSilentHeartbeat(seen)
		case seen.records != nil:
			r.addRecords(seen)
		}
	}
	for _, p := range r.processes {
		r.findSuccessorOfSilent(p)
	}
	return r.processes
}

func (r *roster) add(p *process) *process {
	r.processes = append(r.processes, p)
	return p
}

// name files a process under an instance ID.
func (r *roster) name(p *process, instance string) {
	p.instances = append(p.instances, instance)
	r.byInstance[instance] = p
}

func (r *roster) answersAt(p *process, at *endpoint) {
	if !slices.Contains(r.answering[at], p) {
		r.answering[at] = append(r.answering[at], p)
		p.occupy(at)
	}
}

func (r *roster) anonymousAt(at *endpoint) *process {
	for _, p := range r.answering[at] {
		if p.anonymous {
			return p
		}
	}
	return nil
}

func (r *roster) missingAt(at *endpoint) *process {
	if r.missing[at] == nil {
		r.missing[at] = r.add(&process{unknown: causeAt(r.rules, at)}).occupy(at)
	}
	return r.missing[at]
}

func (r *roster) addAnswers(at *endpoint) {
	for _, reply := range at.replies {
		if reply.Outcome != probe.Answered {
			continue
		}
		answer := reply.Answer
		p := r.byInstance[answer.Instance]
		if answer.Instance == "" {
			p = r.anonymousAt(at)
		}
		if p == nil {
			p = r.add(&process{anonymous: answer.Instance == ""})
			if !p.anonymous {
				r.name(p, answer.Instance)
			}
		}
		p.live, p.probed, p.started = true, true, answer.Started
		p.reports = append(p.reports, report{gate.Build{Version: answer.Version, Commit: answer.Commit}, answer.Status})
		r.answersAt(p, at)
		r.hasRemoteHosts = r.hasRemoteHosts || !at.ip.IsLoopback()
	}
}

// addIfPublisher adds a host that is only known to be a client of Redis, as most services are.
func (r *roster) addIfPublisher(at *endpoint) {
	if !at.answered() {
		return
	}
	answer := at.replies[0].Answer
	known := r.byInstance[answer.Instance]
	saysWhatItRuns := answer.Instance != "" || answer.Version != "" || answer.Commit != ""
	sameBuild := known != nil && known.reports[0].build.Version == answer.Version && known.reports[0].build.Commit == answer.Commit
	switch {
	case sameBuild:
		known.otherIPs = with(known.otherIPs, at.ip)
	case saysWhatItRuns && !answer.BuildsOnly:
		r.addAnswers(at)
	}
}

// addUnanswered adds an endpoint whose lack of an answer matters, and workloads
// that hide behind another's answer.
func (r *roster) addUnanswered(at *endpoint) {
	failure, failed := at.failure()
	answers := len(r.answering[at])
	if at.listed && answers < max(len(at.workloads), 1) {
		r.lacksAnswer[at.ip] = true
	}
	unchecked := failed && failure.Outcome == probe.Unchecked
	mayBePublisher := at.certainty >= ifAlive || failure.MayBePublisher
	unreadable := failed && mayBePublisher && (failure.Outcome == probe.Garbled || at.answered())
	mayBeFrozen := failed && at.certainty >= unlessRefused && failure.TimedOut()
	// A waiver says that the host is a publisher's, so its commands are not another service's.
	waivedButActive := slices.Contains(at.sources, sourceWaivers) && r.began.Sub(at.lastCommand) < quietTime
	expected := at.certainty == always || mayBeFrozen || waivedButActive
	if unchecked || unreadable || (expected && answers == 0) {
		p := r.missingAt(at)
		p.wholeAddress = expected
		p.unknown.waivable = p.unknown.waivable && answers == 0
	}
	if surplus := len(at.workloads) - answers; answers > 0 && surplus > 0 {
		p := r.add(&process{surplus: surplus}).occupy(at)
		p.unknown = causeSharedAddress(strings.Join(p.workloads, ", "))
	}
}
