package verify

import (
	"cmp"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/verify/probe"
)

// cause is the reason for a finding about one publisher.
type cause struct {
	code finding.Code
	// one follows a publisher's name, and many follows "3 publishers".
	one, many string
	// detail may hold foreign text.
	detail string
	hint   string
	// waivable is set only where the publisher has given no sign of life.
	waivable bool
}

const (
	hintWaive        = "If it is gone for good, add a waiver to the plan."
	hintWaiveAddress = "If it is gone for good, add a waiver for its address to the plan."
)

// causeAt says why no answer came from an endpoint.
func causeAt(r rules, at *endpoint) *cause {
	reply, failed := at.failure()
	switch {
	case failed && reply.Outcome == probe.Silent:
		what := "did not answer"
		if reply.TimedOut() {
			what += " in " + r.plan.Probe.Timeout.String()
		}
		return &cause{code: finding.PublisherUnreachable, one: what, many: what, detail: reply.Problem, hint: hintWaiveAddress, waivable: true}
	case failed && reply.Outcome == probe.Garbled:
		return &cause{
			code: finding.PublisherUnreadable, one: "gave no readable answer", many: "gave no readable answer", detail: reply.Problem,
			hint: "Check the probe's type, port, path, token and TLS settings. Something runs there, so no waiver covers it.",
		}
	case !r.dials():
		return &cause{
			code: finding.PublisherNoHeartbeat, one: "has no live heartbeat", many: "have no live heartbeat", waivable: true,
			hint: "Upgrade it to a build that sends heartbeats. If it is gone for good, add a waiver: for its address if the inventory lists it.",
		}
	case at.unresolved != "":
		return &cause{
			code: finding.PublisherUnreachable, one: "has a name that does not resolve", many: "have names that do not resolve",
			detail: at.unresolved, hint: "Correct the name. " + hintWaive, waivable: true,
		}
	case at.ip.IsValid() && permit(at.origin, at.ip, r.plan.OwnerNetworks) == noDial:
		return &cause{
			code: finding.PublisherNotDialled,
			one:  "is in neither the inventory nor owner_networks", many: "are in neither the inventory nor owner_networks",
			hint: "Add it to the inventory, or its network to owner_networks. " + hintWaiveAddress,
		}
	case at.addr.Port == 0:
		return &cause{code: finding.PublisherNoAddress, one: "has no port", many: "have no port", hint: "Set the probe's port in the plan."}
	}
	return &cause{
		code: finding.PublisherUnchecked, one: "was not checked", many: "were not checked",
		detail: cmp.Or(reply.Problem, probe.Abandoned().Problem),
		hint:   "The cause is on this machine. Allow more time or more open files, and run again.",
	}
}

func causeUnplacedWorkload() *cause {
	return &cause{
		code: finding.PublisherNoAddress, one: "has no address yet", many: "have no address yet", waivable: true,
		hint: "Wait for it with --wait. If it will never run, remove it or add a waiver that names it.",
	}
}

func causeUnplacedOwner() *cause {
	return &cause{
		code: finding.PublisherNoAddress, waivable: true,
		one: "is named in records with no usable address", many: "are named in records with no usable address",
		hint: "Add its host to the inventory. If it is gone for good, add a waiver for its instance ID.",
	}
}

func causeBadHeartbeat(err error) *cause {
	return &cause{
		code: finding.PublisherUnreadable, one: "has an unreadable heartbeat", many: "have unreadable heartbeats", detail: err.Error(),
		hint: "Upgrade routegate if the format is newer. Otherwise correct the publisher, or delete its entry once it is gone.",
	}
}

func causeAmbiguous(why string) *cause {
	return &cause{
		code: finding.PublisherAmbiguous, one: "may still be running", many: "may still be running", detail: why, waivable: true,
		hint: "Give the plan each publisher's own address and the probe's port. If it is gone for good, add a waiver for its instance ID.",
	}
}

func causeSharedAddress(workloads string) *cause {
	return &cause{
		code: finding.PublisherSharedAddress, detail: workloads, waivable: true,
		one: "has more workloads than answers", many: "share an address with another, which answers in their place",
		hint: "Wait for the old one to end, or narrow the selector or job prefix. If one is gone for good, add a waiver that names it.",
	}
}

// causeSilent is for a heartbeat that stopped while its build was not current.
// The process may have lost only its connection, and may delete again.
func causeSilent(standing gate.Standing, reason string) *cause {
	if standing == gate.Outdated {
		reason = "it last ran " + reason
	}
	return &cause{
		code: finding.PublisherSilent, detail: reason, hint: hintWaiveAddress, waivable: true,
		one: "stopped its heartbeat before it was current", many: "stopped their heartbeats before they were current",
	}
}
