package verify

import "example.com/routegate/internal/gate"

const sourceHeartbeat = "heartbeat"

// statusSilent marks a report from a heartbeat that has stopped.
const statusSilent = "silent"

func fromHeartbeats(heartbeats []gate.Heartbeat) []sighting {
	var found []sighting
	for _, h := range heartbeats {
		s := sighting{source: sourceHeartbeat, addr: addrInRedis(h.Addr), instance: h.Instance, ask: askIfMissing, certainty: ifAlive, heartbeat: &h}
		if h.Live {
			s.ask = askNever
		}
		found = append(found, s)
	}
	return found
}

// beating reports whether a sighting is a live and readable heartbeat.
func (s sighting) beating() bool {
	return s.heartbeat != nil && s.heartbeat.Live && s.heartbeat.Err == nil
}

// concerns gives a heartbeat's location in the wave, and whether the round has to do with it.
func (r *roster) concerns(s sighting) (location, bool) {
	where, inWave := r.wave.part(s.where)
	return where, inWave || r.byInstance[s.instance] != nil || r.ownsInWave[s.instance]
}

func (r *roster) addLiveHeartbeat(s sighting) {
	where, concerned := r.concerns(s)
	if !concerned {
		return
	}
	// A heartbeat answers for an address only if it cannot mean several publishers.
	exact := len(where.endpoints) > 0 && !s.where.vague && oneHost(s.where.endpoints)
	p := r.byInstance[s.instance]
	if p == nil {
		if exact {
			p = r.anonymousAt(where.endpoints[0])
		}
		if p == nil || len(p.instances) > 0 {
			p = r.add(&process{addr: s.heartbeat.Addr})
		}
		r.name(p, s.instance)
	}
	p.live, p.heartbeat = true, s.heartbeat
	p.reports = append(p.reports, report{build: s.heartbeat.Build})
	p.seenIn(s.source)
	for _, at := range where.endpoints {
		if exact && (at.listed || !p.probed) {
			r.answersAt(p, at)
		}
	}
	if len(p.endpoints) == 0 {
		p.endpoints = where.certain()
	}
}

// addSilentHeartbeat adds one that has stopped or cannot be read. It never
// answers for its address: an old binary may run there now.
func (r *roster) addSilentHeartbeat(s sighting) {
	where, concerned := r.concerns(s)
	if !concerned {
		return
	}
	p := r.byInstance[s.instance]
	if p == nil {
		if len(where.endpoints) == 1 && where.endpoints[0].listed {
			p = r.missing[where.endpoints[0]]
		}
		if p == nil || !p.unknown.waivable {
			p = r.add(&process{endpoints: where.certain(), addr: s.heartbeat.Addr})
		}
		r.name(p, s.instance)
	}
	p.heartbeat = s.heartbeat
	p.seenIn(s.source)
	if s.heartbeat.Err != nil {
		p.unknown = causeBadHeartbeat(s.heartbeat.Err)
		return
	}
	p.reports = append(p.reports, report{s.heartbeat.Build, statusSilent})
}
