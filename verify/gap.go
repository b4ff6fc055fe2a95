package verify

import (
	"cmp"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/verify/probe"
)

// gap is a reason why a publisher's build is not known.
type gap struct {
	code finding.Code
	// one follows a publisher's name, and many follows "3 publishers".
	one, many string
	// detail may hold foreign text.
	detail string
	hint   string
	// waivable is set only where the publisher has given no sign of life.
	waivable bool
}

const hintWaive = "If it is gone for good, add a waiver to the plan."

// gapAt says why no answer came from a site.
func (s *survey) gapAt(at *site) *gap {
	reply, failed := at.failure()
	switch problem := s.lookups[at.addr.Host].problem; {
	case failed && reply.Outcome == probe.Silent:
		what := "did not answer"
		if reply.Problem == "" {
			what += " in " + s.plan.Probe.Timeout.String()
		}
		return &gap{code: finding.PublisherUnreachable, one: what, many: what, detail: reply.Problem, hint: hintWaive, waivable: true}
	case failed && reply.Outcome == probe.Garbled:
		return &gap{
			code: finding.PublisherUnreadable, one: "gave no readable answer", many: "gave no readable answer", detail: reply.Problem,
			hint: "Check the probe's type, port, path, token and TLS settings. Something runs there, so no waiver covers it.",
		}
	case s.prober == nil:
		return &gap{
			code: finding.PublisherNoHeartbeat, one: "has no live heartbeat", many: "have no live heartbeat", waivable: true,
			hint: "Upgrade it to a build that sends heartbeats. If it is gone for good, add a waiver: for its address if the inventory lists it.",
		}
	case problem != "":
		return &gap{
			code: finding.PublisherUnreachable, one: "has a name that does not resolve", many: "have names that do not resolve",
			detail: problem, hint: "Correct the name. " + hintWaive, waivable: true,
		}
	case at.ip.IsValid() && !s.mayDial(at):
		return &gap{
			code: finding.PublisherNotDialled, waivable: true,
			one: "is in neither the inventory nor owner_networks", many: "are in neither the inventory nor owner_networks",
			hint: "Add it to the inventory, or its network to owner_networks. " + hintWaive,
		}
	case at.addr.Port == 0:
		return &gap{code: finding.PublisherNoAddress, one: "has no port", many: "have no port", hint: "Set the probe's port in the plan."}
	}
	return &gap{
		code: finding.PublisherUnchecked, one: "was not checked", many: "were not checked",
		detail: cmp.Or(reply.Problem, probe.Abandoned().Problem),
		hint:   "The cause is on this machine. Allow more time or more open files, and run again.",
	}
}

func gapUnplacedWorkload() *gap {
	return &gap{
		code: finding.PublisherNoAddress, one: "has no address yet", many: "have no address yet", waivable: true,
		hint: "Wait for it with --wait. If it will never run, remove it or add a waiver that names it.",
	}
}

func gapUnplacedOwner() *gap {
	return &gap{
		code: finding.PublisherNoAddress, waivable: true,
		one: "is named in records with no usable address", many: "are named in records with no usable address",
		hint: "Add its host to the inventory. If it is gone for good, add a waiver for its instance ID.",
	}
}

func gapBadHeartbeat(err error) *gap {
	return &gap{
		code: finding.PublisherUnreadable, one: "has an unreadable heartbeat", many: "have unreadable heartbeats", detail: err.Error(),
		hint: "Upgrade routegate if the format is newer. Otherwise correct the publisher, or delete its entry once it is gone.",
	}
}

func gapAmbiguous(why string) *gap {
	return &gap{
		code: finding.PublisherAmbiguous, one: "may still be running", many: "may still be running", detail: why, waivable: true,
		hint: "Give the plan each publisher's own address and the probe's port. If it is gone for good, add a waiver for its instance ID.",
	}
}

func gapSharedAddress(workloads string) *gap {
	return &gap{
		code: finding.PublisherSharedAddress, detail: workloads, waivable: true,
		one: "has more workloads than answers", many: "share an address with another, which answers in their place",
		hint: "Wait for the old one to end, or narrow the selector or job prefix. If one is gone for good, add a waiver that names it.",
	}
}

// gapSilent is for a heartbeat that stopped while its build was not current.
// The process may have lost only its connection, and may delete again.
func gapSilent(standing gate.Standing, reason string) *gap {
	if standing == gate.Outdated {
		reason = "it last ran " + reason
	}
	return &gap{
		code: finding.PublisherSilent, detail: reason, hint: hintWaive, waivable: true,
		one: "stopped its heartbeat before it was current", many: "stopped their heartbeats before they were current",
	}
}
