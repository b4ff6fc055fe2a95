package verify

import (
	"slices"
	"time"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/route"
	"example.com/routegate/verify/probe"
)

// population is who is where.
type population struct {
	survey
	instances []*instance
	byID      map[string]*instance
	// answering has the instances that report at each address.
	answering map[*address][]*instance
}

// identify is pure. It goes from the strongest evidence to the weakest, so that
// each step adds only what the earlier ones leave unaccounted for.
func identify(s survey) *population {
	p := &population{survey: s, byID: map[string]*instance{}, answering: map[*address][]*instance{}}
	for _, at := range s.addresses {
		if at.claim > connected {
			p.addAnswers(at)
		}
	}
	for _, at := range s.addresses {
		if at.claim == connected {
			p.addIfPublisher(at)
		}
	}
	var heartbeats, records []sighting
	ownsInWave := map[string]bool{}
	for _, seen := range s.sightings {
		_, inWave := s.wave.part(seen.where)
		switch {
		case seen.heartbeat != nil:
			heartbeats = append(heartbeats, seen)
		case seen.owner != nil:
			records = append(records, seen)
			ownsInWave[seen.instance] = ownsInWave[seen.instance] || inWave
		}
	}
	for _, seen := range heartbeats {
		where, inWave := s.wave.part(seen.where)
		if inWave || p.byID[seen.instance] != nil || ownsInWave[seen.instance] {
			p.addHeartbeat(seen, where)
		}
	}
	// The latest writer comes first, since it is the likeliest to be the one that answers without an ID.
	slices.SortStableFunc(records, func(a, b sighting) int { return s.Owners[*b.owner].LastWrite.Compare(s.Owners[*a.owner].LastWrite) })
	for _, seen := range records {
		p.addRecords(seen)
	}
	return p
}

func (p *population) add(i *instance) *instance {
	p.instances = append(p.instances, i)
	if i.id != "" {
		p.byID[i.id] = i
	}
	return i
}

func (p *population) answersAt(i *instance, at *address) {
	p.answering[at] = with(p.answering[at], i)
	i.addresses = with(i.addresses, at)
}

func (p *population) anonymousAt(at *address) *instance {
	for _, i := range p.answering[at] {
		if i.anonymous {
			return i
		}
	}
	return nil
}

func (p *population) addAnswers(at *address) {
	for _, reply := range at.replies {
		if reply.Outcome != probe.Answered {
			continue
		}
		answer := reply.Answer
		i := p.byID[answer.Instance]
		if answer.Instance == "" {
			i = p.anonymousAt(at)
		}
		if i == nil {
			i = p.add(&instance{id: answer.Instance, anonymous: answer.Instance == ""})
		}
		i.probed, i.answer = true, answer
		i.reports = append(i.reports, report{gate.Build{Version: answer.Version, Commit: answer.Commit}, answer.Status})
		if reply.List != nil {
			i.lists = append(i.lists, reply.List)
		}
		p.answersAt(i, at)
	}
}

// addIfPublisher adds a host that is only known to be a client of Redis, as most services are.
func (p *population) addIfPublisher(at *address) {
	first := slices.IndexFunc(at.replies, func(r probe.Reply) bool { return r.Outcome == probe.Answered })
	if first < 0 {
		return
	}
	answer := at.replies[first].Answer
	known := p.byID[answer.Instance]
	differs := func(r probe.Reply) bool {
		return r.Answer.Instance != known.id || r.Answer.Version != known.answer.Version || r.Answer.Commit != known.answer.Commit
	}
	saysWhatItRuns := answer.Instance != "" || answer.Version != "" || answer.Commit != ""
	switch {
	case known != nil && !slices.ContainsFunc(at.replies, differs):
		known.otherIPs = with(known.otherIPs, at.ip)
	case saysWhatItRuns && !answer.BuildsOnly:
		p.addAnswers(at)
	}
}

func (p *population) addHeartbeat(s sighting, where location) {
	// A heartbeat answers for an address only while it is live, and if it cannot mean several publishers.
	answers := s.beating() && len(where.addresses) > 0 && !s.where.vague && oneHost(s.where.addresses)
	i := p.byID[s.instance]
	if i == nil && answers {
		if unnamed := p.anonymousAt(where.addresses[0]); unnamed != nil && unnamed.id == "" {
			i, unnamed.id, p.byID[s.instance] = unnamed, s.instance, unnamed
		}
	}
	if i == nil {
		i = p.add(&instance{id: s.instance, addrInRedis: s.heartbeat.Addr})
	}
	i.heartbeat, i.sources = s.heartbeat, with(i.sources, s.source)
	switch {
	case s.beating():
		i.reports = append(i.reports, report{build: s.heartbeat.Build})
	case s.heartbeat.Err == nil:
		i.reports = append(i.reports, report{s.heartbeat.Build, statusSilent})
	}
	for _, at := range where.addresses {
		if answers && (at.claim == listed || !i.probed) {
			p.answersAt(i, at)
		}
	}
	if len(i.addresses) == 0 && (!where.vague || !s.beating()) {
		i.addresses = where.addresses
	}
}

func (p *population) addRecords(s sighting) {
	where, inWave := p.wave.part(s.where)
	i := p.byID[s.instance]
	if i == nil && !inWave {
		return
	}
	if i == nil {
		i = p.takenFor(*s.owner, where)
	}
	if i == nil {
		i = p.add(&instance{id: s.instance, addrInRedis: s.owner.IP})
	}
	if !i.live() {
		for _, at := range where.addresses {
			i.addresses = with(i.addresses, at)
		}
	}
	i.owners, i.sources = append(i.owners, *s.owner), with(i.sources, s.source)
	i.held.Add(p.Owners[*s.owner])
}

// takenFor returns the instance that answers at an owner's address, where one of the two has no ID to tell them apart.
// Only a probe can stand for an owner by address: a new heartbeat there says nothing of an old process that still drains.
func (p *population) takenFor(o route.Owner, where location) *instance {
	if len(where.addresses) == 0 || slices.ContainsFunc(where.addresses, func(at *address) bool { return !at.answered() }) {
		return nil
	}
	for _, at := range where.addresses {
		for _, i := range p.answering[at] {
			// One answer cannot stand for two instances that have both just written.
			secondWriter := o.ID != "" && p.recent(p.Owners[o].LastWrite) && slices.ContainsFunc(i.owners, func(other route.Owner) bool {
				return other.ID != "" && other.ID != o.ID && p.recent(p.Owners[other].LastWrite)
			})
			if i.probed && (o.ID == "" || i.anonymous) && !secondWriter {
				return i
			}
		}
	}
	return nil
}

// writesKnownAt is the moment up to which writes are known. An old scan cannot show that an owner has gone quiet since.
func (s survey) writesKnownAt() time.Time {
	if s.ScannedAt.IsZero() {
		return s.began
	}
	return s.ScannedAt
}

func (s survey) recent(write time.Time) bool { return s.writesKnownAt().Sub(write) < QuietTime }
