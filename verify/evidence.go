package verify

import "example.com/routegate/internal/gate"

// statusSilent marks a report from a heartbeat that has stopped.
const statusSilent = "silent"

func (r *roster) addLiveHeartbeat(h gate.Heartbeat) {
	full := r.locations[h.Addr]
	where, inWave := r.wave.part(full)
	e := r.byInstance[h.Instance]
	if e == nil && !inWave && !r.ownsInWave[h.Instance] {
		return
	}
	// A heartbeat answers for an address only if it cannot mean several publishers.
	exact := len(where.sites) > 0 && !full.vague && oneHost(full.sites)
	if e == nil {
		if exact {
			e = r.anonymousAt(where.sites[0])
		}
		if e == nil || len(e.instances) > 0 {
			e = r.add(&entry{addr: h.Addr})
		}
		r.name(e, h.Instance)
	}
	e.live, e.reports = true, append(e.reports, report{Build: h.Build})
	e.from(sourceHeartbeat)
	for _, at := range where.sites {
		if exact && (at.listed || !e.probed) {
			r.answersAt(e, at)
		}
	}
	if len(e.sites) == 0 {
		e.sites = where.certain()
	}
}

// addSilentHeartbeat adds an entry that has stopped or cannot be read. It
// never answers for its address: an old binary may run there now.
func (r *roster) addSilentHeartbeat(h gate.Heartbeat) {
	where, inWave := r.wave.part(r.locations[h.Addr])
	e := r.byInstance[h.Instance]
	if e == nil && !inWave && !r.ownsInWave[h.Instance] {
		return
	}
	if e == nil {
		if len(where.sites) == 1 && where.sites[0].listed {
			e = r.missing[where.sites[0]]
		}
		if e == nil || !e.gap.waivable {
			e = r.add(&entry{sites: where.certain(), addr: h.Addr})
		}
		r.name(e, h.Instance)
	}
	e.from(sourceHeartbeat)
	if h.Err != nil {
		e.gap = gapBadHeartbeat(h.Err)
		return
	}
	e.reports = append(e.reports, report{h.Build, statusSilent})
}

func (r *roster) addOwner(o Owner) {
	e := r.byInstance[o.ID]
	if e == nil || o.ID == "" {
		where, inWave := r.wave.part(r.locations[o.IP])
		if !inWave {
			return
		}
		e = r.accountFor(o, where)
	}
	e.records += o.Records
	e.from(sourceRecords)
}

// accountFor finds the entry of an owner whose instance ID nobody has given.
// Only a probe can do so by address: a new heartbeat there says nothing of an
// old process that is still draining.
func (r *roster) accountFor(o Owner, where location) *entry {
	own := &entry{sites: where.certain(), addr: o.IP, instances: []string{o.ID}}
	if len(where.sites) == 0 {
		own.gap = gapUnplacedOwner()
		return r.add(own)
	}
	var unanswered *entry
	for _, at := range where.sites {
		if !at.answered() {
			unanswered = r.missingAt(at)
			unanswered.instances = append(unanswered.instances, o.ID)
		}
	}
	if unanswered != nil {
		return unanswered
	}
	for _, at := range where.sites {
		if e := r.anonymousAt(at); e != nil {
			return e
		}
	}
	successor := r.answering[where.sites[0]][0]
	if o.ID == "" {
		return successor
	}
	if why := doubt(where, successor); why != "" {
		own.gap = gapAmbiguous(why)
	} else {
		own.successor = successor
	}
	return r.add(own)
}

// doubt says why another instance's answer does not show that an owner is gone.
func doubt(where location, successor *entry) string {
	if where.vague {
		return "its host has publishers on several ports, and its own port is unknown"
	}
	for _, at := range where.sites {
		for _, reply := range at.replies {
			if reply.Answer.Instance != "" && reply.Answer.Instance != successor.instances[0] {
				return "its address answers as several other instances"
			}
		}
	}
	if !oneHost(successor.sites) {
		return "the instance at its address answers at other hosts too"
	}
	return ""
}
