package verify

const sourceRecords = "records"

// ownedRecords are the records of Evidence.Owners[index].
type ownedRecords struct {
	owner Owner
	index int
	// uncertain is set if they may belong to another process than the one that has them.
	uncertain bool
}

func (o Owner) named() bool { return o.ID != "" || o.IP != "" }

func fromRecords(owners []Owner) []sighting {
	var found []sighting
	for i, o := range owners {
		if o.named() {
			found = append(found, sighting{
				source: sourceRecords, addr: addrInRedis(o.IP), instance: o.ID,
				ask: askIfMissing, certainty: ifAlive, records: &ownedRecords{owner: o, index: i},
			})
		}
	}
	return found
}

func (r *roster) addRecords(s sighting) {
	records := *s.records
	p := r.byInstance[s.instance]
	if p == nil || s.instance == "" {
		where, inWave := r.wave.part(s.where)
		if !inWave {
			return
		}
		p = r.accountFor(records.owner, where)
		records.uncertain = len(s.where.endpoints) > 1 && p.successor == nil
	}
	p.records = append(p.records, records)
	p.seenIn(s.source)
}

// accountFor finds the process of an owner whose instance ID nobody has given.
// Only a probe can do so by address: a new heartbeat there says nothing of an
// old process that is still draining.
func (r *roster) accountFor(o Owner, where location) *process {
	own := &process{endpoints: where.certain(), addr: o.IP, instances: []string{o.ID}}
	if len(where.endpoints) == 0 {
		own.unknown = causeUnplacedOwner()
		return r.add(own)
	}
	var unanswered *process
	for _, at := range where.endpoints {
		if !at.answered() {
			unanswered = r.missingAt(at)
			unanswered.instances = append(unanswered.instances, o.ID)
		}
	}
	if unanswered != nil {
		return unanswered
	}
	for _, at := range where.endpoints {
		if p := r.anonymousAt(at); p != nil {
			return p
		}
	}
	successor := r.answering[where.endpoints[0]][0]
	if o.ID == "" {
		return successor
	}
	if why := r.whyNotReplaced(where, successor, o.LastWrite); why != "" {
		own.unknown = causeAmbiguous(why)
	} else {
		own.successor = successor
	}
	return r.add(own)
}
