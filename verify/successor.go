package verify

import (
	"slices"
	"time"

	"example.com/routegate/internal/gate"
)

// handoverTime is how long after its successor's start a process may still have written. It allows for their clocks too.
const handoverTime = time.Minute

// whyNotReplaced says why another instance's answer does not show that an owner is gone.
func (r *roster) whyNotReplaced(where location, successor *process, lastWrite time.Time) string {
	if where.vague {
		return "its host has publishers on several ports, and its own port is unknown"
	}
	for _, at := range where.endpoints {
		if why := r.whyAddressProvesNothing(at, successor); why != "" {
			return why
		}
	}
	ranTogether := !successor.started.IsZero() && lastWrite.After(successor.started.Add(handoverTime))
	switch {
	case !oneHost(successor.endpoints):
		return "the instance at its address answers at other hosts too"
	case ranTogether:
		return "the instance at its address was already running when it last wrote"
	}
	return ""
}

func (r *roster) whyAddressProvesNothing(at *endpoint, successor *process) string {
	for _, reply := range at.replies {
		if reply.Answer.Instance != "" && !slices.Contains(successor.instances, reply.Answer.Instance) {
			return "its address answers as several other instances"
		}
		if reply.Answer.BuildsOnly {
			return "the instance at its address only builds templates"
		}
	}
	_, failed := at.failure()
	switch {
	case failed:
		return "its address did not answer every time"
	case r.lacksAnswer[at.ip]:
		return "its host has a listed port or workload that gave no answer"
	case at.ip.IsLoopback() && r.hasRemoteHosts:
		return "its records give a loopback address, which may mean any machine"
	}
	return ""
}

// findSuccessorOfSilent is for an owner of records that was current when its heartbeat stopped.
func (r *roster) findSuccessorOfSilent(p *process) {
	_, standing := worstReport(r.rules.requirement, p)
	if !p.silent() || standing != gate.Current || len(p.records) == 0 || len(p.endpoints) == 0 {
		return
	}
	for _, at := range p.endpoints {
		if !at.answered() || r.anonymousAt(at) != nil {
			return
		}
	}
	successor := r.answering[p.endpoints[0]][0]
	if r.whyNotReplaced(location{endpoints: p.endpoints}, successor, p.lastWrite()) == "" {
		p.successor = successor
	}
}
