package verify

import (
	"net/netip"
	"slices"
	"time"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/route"
	"example.com/routegate/verify/probe"
)

// statusSilent marks a report from a heartbeat that has stopped.
const statusSilent = "silent"

// instance is one publisher process, however many addresses it has.
type instance struct {
	// id is empty if neither its answer nor its records give one.
	id string
	// addresses are where it answers, or else where it is said to be.
	addresses []*address
	// addrInRedis is the text that a record or heartbeat gives.
	addrInRedis string
	// otherIPs are further addresses from which it connects to Redis.
	otherIPs []netip.Addr
	sources  []string

	// reports are what it has said of itself, in answers and in its heartbeat.
	reports   []report
	probed    bool
	heartbeat *gate.Heartbeat
	// anonymous is set if the probe's answer had no instance ID.
	anonymous bool
	// answer is its last, and lists has one entry for each answer that came with a list.
	answer probe.Answer
	lists  []*probe.List

	owners []route.Owner
	held   route.Holdings
}

type report struct {
	build  gate.Build
	status string
}

// live reports whether it answers the probe or has a live heartbeat.
func (i *instance) live() bool {
	return i.probed || (i.heartbeat != nil && i.heartbeat.Live && i.heartbeat.Err == nil)
}

// key names the instance in Lists.
func (i *instance) key() string {
	if i.id == "" && len(i.addresses) > 0 {
		return "@" + i.addresses[0].addr.String()
	}
	return i.id
}

func (i *instance) ips() []netip.Addr {
	ips := slices.Clone(i.otherIPs)
	for _, at := range i.addresses {
		for _, ip := range at.ips() {
			ips = with(ips, ip)
		}
	}
	return ips
}

// lastLife is the time of its last record or heartbeat, and zero if neither tells.
func (i *instance) lastLife() time.Time {
	if i.heartbeat == nil {
		return i.held.LastWrite
	}
	return route.Later(i.held.LastWrite, i.heartbeat.Seen)
}

// livedAfter reports whether it showed life more than slack after a moment, if that is known.
func (i *instance) livedAfter(moment time.Time, slack time.Duration) bool {
	return !moment.IsZero() && i.lastLife().After(moment.Add(slack))
}

// worstReport lets no report hide another: each must be current.
func (i *instance) worstReport(requirement gate.Requirement) (worst report, standing gate.Standing) {
	rank := map[gate.Standing]int{gate.Current: 0, gate.Undecided: 1, gate.Outdated: 2}
	for n, r := range i.reports {
		next, _ := requirement.Judge(r.build)
		if n == 0 || rank[next] > rank[standing] {
			worst, standing = r, next
		}
	}
	if i.live() {
		worst.status = i.reports[0].status
	}
	return worst, standing
}

// hasFix goes by what the instance last said of itself, and failing that by its records.
func (i *instance) hasFix(requirement gate.Requirement) bool {
	if len(i.reports) == 0 {
		return i.held.ShowsFix
	}
	_, standing := i.worstReport(requirement)
	return standing == gate.Current
}
