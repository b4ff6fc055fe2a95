package migrate

import (
	"context"
	"slices"
	"strings"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/hostlist"
	"example.com/routegate/internal/route"
	"example.com/routegate/migrate/gatekeeper"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/migrate/spool"
	"example.com/routegate/verify"
)

// Filter narrows list and prune. An empty list allows everything.
type Filter struct {
	Classes []route.Class `json:"classes,omitempty"`
	// Owners are instance IDs and addresses.
	Owners []string `json:"owners,omitempty"`
}

// compile returns a test for records, which is quick enough to call for each.
func (f Filter) compile() func(spool.Owner, route.Class) bool {
	var hosts []string
	for _, name := range f.Owners {
		hosts = append(hosts, name)
		// Reports give an address with its port, and records give it without.
		addr, err := hostlist.ParseAddr(name)
		if err == nil {
			hosts = append(hosts, addr.Key().Host)
		}
	}
	return func(owner spool.Owner, class route.Class) bool {
		classFits := len(f.Classes) == 0 || slices.Contains(f.Classes, class)
		ownerFits := len(f.Owners) == 0 || containsFold(f.Owners, owner.ID) || containsFold(hosts, owner.IP)
		return classFits && ownerFits
	}
}

func containsFold(names []string, text string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, text) })
}

func ownerOf(record *route.Record) spool.Owner {
	return spool.Owner{ID: record.OrchestratorID, IP: record.OrchestratorIP}
}

// scanSelected scans, and gives visit the records that the filter allows. The census counts them all.
func (ro *Rollout) scanSelected(ctx context.Context, filter Filter, visit func(shards.Node, []scan.Record) error, restart func()) lastScan {
	allows := filter.compile()
	s := lastScan{began: time.Now()}
	s.census, s.findings = scan.Run(ctx, ro.Pool, scan.Options{
		Prefix: ro.Plan.Records.Prefix, Rate: ro.Rate, Progress: ro.OnScan, Restart: restart,
		Visit: func(node shards.Node, records []scan.Record) error {
			return visit(node, slices.DeleteFunc(records, func(r scan.Record) bool { return !allows(ownerOf(&r.Record), r.Class) }))
		},
	})
	s.ended, s.countedAt = time.Now(), s.began
	return s
}

// ownerCheck is one round of probes, read for what it says about the owners of records.
type ownerCheck struct {
	*round
	// publishers has the publisher that accounts for each owner.
	publishers map[spool.Owner]verify.Publisher
	// doubts explain evidence that is missing, and that could show any owner to be alive.
	doubts []finding.Finding
	// remarks are the round's other findings, as warnings. They do not bear on who is gone.
	remarks []finding.Finding
}

// checkOwners probes the publishers. It scans first, unless earlier holds a complete scan.
func (ro *Rollout) checkOwners(ctx context.Context, command string, earlier memory) ownerCheck {
	strict := *ro
	strict.Verifier = ro.Verifier.ForOrphans()
	r := strict.round(ctx, mode{command: command, checks: []Check{CheckPublishers}}, earlier, reuseScan)
	c := ownerCheck{round: r, publishers: map[spool.Owner]verify.Publisher{}}
	owners := r.memory.scan.census.Owners
	for _, p := range r.Publishers {
		for _, i := range p.Owners {
			// The index after the last owner's stands for the records that name none.
			if i < len(owners) {
				c.publishers[spool.Owner{ID: owners[i].ID, IP: owners[i].IP}] = p
			}
		}
	}
	for _, f := range r.Findings {
		emptiedByPrune := f.Code == finding.RecordsNone && r.gate != nil && prunedUnder(ro.Plan.Records.Prefix, r.gate.history)
		if hidesEvidence(f) && !emptiedByPrune {
			c.doubts = append(c.doubts, f)
			continue
		}
		f.Level = finding.Warn
		c.remarks = append(c.remarks, f)
	}
	return c
}

// hidesEvidence reports whether a finding of a round leaves every owner in doubt. A verdict on one
// publisher, or on their number, does not: that publisher's state already says what there is to say.
func hidesEvidence(f finding.Finding) bool {
	if f.Level != finding.Unknown {
		return f.Code == finding.GateOtherEnvironment
	}
	aboutOnePublisher := strings.HasPrefix(string(f.Code), "publisher-")
	return !aboutOnePublisher && f.Code != finding.RosterTooFew && f.Code != finding.RecordsLegacyAfterOpen
}

// prunedUnder reports whether records under a prefix have been pruned from this Redis, which shows that the prefix and database are right.
func prunedUnder(prefix string, history []gatekeeper.HistoryEntry) bool {
	return slices.ContainsFunc(history, func(e gatekeeper.HistoryEntry) bool { return e.Kind == gatekeeper.KindPrune && e.Prefix == prefix })
}

// state is "" for a record that names no owner. While evidence is missing, no owner counts as gone.
func (c ownerCheck) state(owner spool.Owner) verify.State {
	p, judged := c.publishers[owner]
	switch {
	case owner == spool.Owner{}:
		return ""
	case !judged, p.Silent, isGone(p) && len(c.doubts) > 0:
		return verify.Unknown
	default:
		return p.State
	}
}

func (c ownerCheck) isGone(owner spool.Owner) bool {
	return isGone(verify.Publisher{State: c.state(owner)})
}

func asWarnings(findings []finding.Finding) []finding.Finding {
	warnings := slices.Clone(findings)
	for i := range warnings {
		warnings[i].Level = finding.Warn
	}
	return warnings
}
