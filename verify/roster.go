package verify

import (
	"net/netip"
	"slices"
	"time"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/route"
	"example.com/routegate/plans"
	"example.com/routegate/verify/probe"
)

// State is the judgement of one publisher.
type State string

// The states. Outdated and Unknown do not pass.
const (
	Current  State = "current"
	Outdated State = "outdated"
	Unknown  State = "unknown"
	// Silent does not answer, and gives no reason to fear an old build.
	Silent   State = "silent"
	Replaced State = "replaced"
	Waived   State = "waived"
)

// States lists every state.
func States() []State { return []State{Current, Outdated, Unknown, Silent, Replaced, Waived} }

// Publisher is one instance that reports, or all that is unaccounted for at one address.
type Publisher struct {
	Addr     string `json:"addr"`
	Instance string `json:"instance"`
	Version  string `json:"version"`
	Commit   string `json:"commit"`
	State    State  `json:"state"`
	// Status is the publisher's own word, such as "draining", or "silent" when
	// the version comes from a heartbeat that has stopped.
	Status string `json:"status"`
	// Sources are the inventory entries that name it, and the other kinds of sighting, such as "records".
	Sources []string `json:"sources"`
	Records int      `json:"records"`
	// Instances stands in for Instance where several are unaccounted for at one address.
	Instances []string `json:"instances,omitempty"`
	// Aliases are its other names and addresses.
	Aliases []string `json:"aliases,omitempty"`
	// Workloads are the pods or allocations at its address.
	Workloads []string `json:"workloads,omitempty"`

	// Reports is set if it answers the probe, or has a live heartbeat.
	Reports bool `json:"-"`
	// Heartbeat is set if it sends heartbeats, and so follows the gate.
	Heartbeat bool `json:"-"`
	// IPs are the addresses of its host.
	IPs []netip.Addr `json:"-"`
	// Owners are those whose records it accounts for.
	Owners []route.Owner `json:"-"`

	// LastExpiry is when the last of its records that expire does so.
	LastExpiry time.Time `json:"-"`

	builds []gate.Build
	// probed is set if it has answered the probe, and not as a builder of templates alone.
	probed bool
	// awaitsDeploy is set if it is outdated, and that is expected.
	awaitsDeploy bool
	// problem explains its state, unless it is simply current.
	problem problem
	// legacyAfterOpen is set if it writes legacy records under the open gate.
	legacyAfterOpen bool
	// severalAddresses is set if it answers at more than one.
	severalAddresses bool
}

// Blocks reports whether its state keeps the fleet from passing.
func (p Publisher) Blocks() bool {
	return (p.State == Outdated && !p.awaitsDeploy) || p.State == Unknown
}

// Pending reports whether it is a workload that has no host yet.
func (p Publisher) Pending() bool { return p.Addr == "" && len(p.Workloads) > 0 }

// Standing is what a round knows of the owner of some records.
type Standing struct {
	State State
	// Records counts those of its instance.
	Records int
	// Reports is set if the owner answers the probe, or has a live heartbeat.
	Reports bool
	// ByAddress is set if only the address ties the records to the publisher that reports, so that they may be a predecessor's.
	ByAddress bool
	// Lister is the key in Lists of the owner itself.
	Lister string
	// Misaddressed is set if the records lead to another publisher's host than the one at which the owner answers.
	Misaddressed bool
	// Successor is the key in Lists of the instance that has replaced it, if that one's list speaks for its sandboxes.
	Successor string
	// Active is set if it wrote a record or a heartbeat within QuietTime.
	Active bool
	// HostLife names a sign of life at its host, or is empty.
	HostLife string

	// printable is set if the owner's name holds no secret, and is short enough to show.
	printable bool
}

// Roster is all that one round has established, in a stable order.
type Roster struct {
	Publishers []Publisher
	Owners     map[route.Owner]Standing
	// Lists is filled if the evidence asked for them.
	Lists Lists
	// Waivers are those that excused a publisher.
	Waivers []plans.Waiver
	// OtherClients counts the hosts connected to Redis that are not publishers.
	OtherClients int
	// Complete is set if no source of publishers failed, so that nobody who could be seen is missing.
	Complete bool
	// Memory is for the next round.
	Memory Memory

	// gaps say why it is not complete, and remarks what else was not seen.
	gaps, remarks []problem
	count         count
	refusals      []refusedHost
	unusedWaivers []waiver
	// unownedLegacy is set if legacy records that name no owner are written under the open gate.
	unownedLegacy bool
	// targets are where each instance was asked, by its key in Lists.
	targets map[string][]probe.Target
}

// Ready reports whether the publishers pass.
func (r Roster) Ready() bool {
	unexplained := func(h refusedHost) bool { return h.cause != refusalExplained && h.cause != refusalPending }
	return r.Complete && r.count.enough() && !r.writesLegacy() &&
		!slices.ContainsFunc(r.Publishers, Publisher.Blocks) && !slices.ContainsFunc(r.refusals, unexplained)
}

func (r Roster) writesLegacy() bool {
	return r.unownedLegacy || slices.ContainsFunc(r.Publishers, func(p Publisher) bool { return p.legacyAfterOpen })
}

// Against judges the fleet by an open gate's own requirement, which may ask for less than the plan.
func (r Roster) Against(required gate.Requirement) gate.Standing {
	seen := map[gate.Standing]bool{gate.Outdated: r.writesLegacy(), gate.Undecided: !r.Complete}
	for _, p := range r.Publishers {
		if p.State == Unknown {
			seen[gate.Undecided] = true
		}
		for _, build := range p.builds {
			standing, _ := required.Judge(build)
			seen[standing] = true
		}
	}
	for _, h := range r.refusals {
		seen[gate.Outdated] = seen[gate.Outdated] || h.cause == refusalOfCurrent
		seen[gate.Undecided] = seen[gate.Undecided] || h.cause == refusalUnattributed
	}
	switch {
	case seen[gate.Outdated]:
		return gate.Outdated
	case seen[gate.Undecided]:
		return gate.Undecided
	}
	return gate.Current
}

// Stock returns the publishers that are current or about to be, and send no heartbeats, and so do not say which scripts they run.
func (r Roster) Stock() []Publisher {
	return slices.DeleteFunc(slices.Clone(r.Publishers), func(p Publisher) bool { return (p.State != Current && !p.awaitsDeploy) || p.Heartbeat })
}

// AnyReports reports whether a single publisher answers. If none does, the fault may lie with this machine's network.
func (r Roster) AnyReports() bool {
	return slices.ContainsFunc(r.Publishers, func(p Publisher) bool { return p.Reports })
}

// WritesHere reports whether a publisher that answers owns a record. If none does, the plan may be for another fleet than this Redis.
func (r Roster) WritesHere() bool {
	return slices.ContainsFunc(r.Publishers, func(p Publisher) bool { return p.Reports && p.Records > 0 })
}

// Hosts counts the addresses at which a publisher runs or should, and those of them at which all is current.
// A publisher that has restarted leaves an entry behind, so this is fewer than the publishers.
func Hosts(publishers []Publisher) (current, all int) {
	reports, outdated := map[string]bool{}, map[string]bool{}
	for _, p := range publishers {
		if p.Reports || p.Blocks() {
			reports[p.Name()] = reports[p.Name()] || p.Reports
			outdated[p.Name()] = outdated[p.Name()] || (p.Reports && p.State != Current)
		}
	}
	for name, answers := range reports {
		if answers && !outdated[name] {
			current++
		}
	}
	return current, len(reports)
}
