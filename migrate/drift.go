package migrate

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/shards"
)

// Changes is how a round of watch differs from the one before.
type Changes struct {
	At time.Time `json:"at"`
	// First is set for the first round, in which every finding has appeared.
	First    bool              `json:"first"`
	Appeared []finding.Finding `json:"appeared"`
	Cleared  []finding.Finding `json:"cleared"`
	// Events are changes that are no findings, such as a node that joined.
	Events []string `json:"events"`
}

// drift remembers earlier rounds, to find what no single round shows. What a
// round could not read stays as it was last seen.
type drift struct {
	started  bool
	findings []finding.Finding
	nodes    map[string]shards.Role
	gate     gate.State
	// newest is the latest change seen, which gate differs from only if Redis lost it.
	newest gate.State
	// legacy is each owner's records in the last complete scan under the open gate, and nil if there is none.
	legacy map[ownerKey]scan.Owner
	// excused holds the instances that had not applied the gate before that scan.
	excused map[string]bool
	// writers holds the owners caught writing legacy records, until the last of those is gone.
	writers map[ownerKey]bool
}

type ownerKey struct{ id, ip string }

// expirySlack covers the time between reading a TTL and noting the clock.
const expirySlack = 10 * time.Second

// observe adds to r the findings that rest on earlier rounds, and sets its Changes.
func (d *drift) observe(r *Result, repinned []string) {
	c := &Changes{At: time.Now().UTC(), First: !d.started, Events: []string{}}
	if r.Gate != nil {
		c.Events = append(c.Events, d.observeGate(r.Gate.State)...)
		if r.Gate.Enabled && r.Records != nil && r.Records.Complete {
			d.observeLegacy(r)
		}
	}
	if d.gate.ChangeID != d.newest.ChangeID {
		// It takes the place of the warning that the history gave.
		r.Findings = slices.DeleteFunc(r.Findings, func(f finding.Finding) bool { return f.Code == finding.GateVanished })
		r.add(CheckGate, vanished(finding.Fail, d.newest.Epoch))
	}
	var caught []finding.Finding
	for owner := range d.writers {
		caught = append(caught, finding.Finding{
			Level: finding.Fail, Code: finding.RecordsLegacyAfterOpen, Subject: owner.id, Note: owner.ip,
			Message: fmt.Sprintf("owner %q at %q wrote legacy records after the gate opened", owner.id, owner.ip),
			Group:   "owners wrote legacy records after the gate opened",
			Hint:    "Upgrade or stop it. If it counts as current, either min_version is too low or it has not been switched to lifecycle-bearing writes.",
		})
	}
	r.add(CheckRecords, caught...)
	c.Events = append(c.Events, d.observeNodes(r)...)
	for _, addr := range repinned {
		c.Events = append(c.Events, addr+" lacked a script, and was given it again")
	}
	c.Appeared, c.Cleared = without(r.Findings, d.findings), without(d.findings, r.Findings)
	d.started, d.findings = true, r.Findings
	if r.Records == nil || !r.Records.Complete {
		// A round that could not see a finding's evidence has not seen it clear.
		d.findings, c.Cleared = merged(r.Findings, c.Cleared), []finding.Finding{}
	}
	if c.First || len(c.Appeared)+len(c.Cleared)+len(c.Events) > 0 {
		r.Changes = c
	}
}

// without returns the findings of a that b lacks. Messages are not compared: they hold counts.
func without(a, b []finding.Finding) []finding.Finding {
	identity := func(f finding.Finding) finding.Finding {
		return finding.Finding{Level: f.Level, Code: f.Code, Subject: f.Subject, Group: f.Group}
	}
	known := map[finding.Finding]bool{}
	for _, f := range b {
		known[identity(f)] = true
	}
	return slices.DeleteFunc(append([]finding.Finding{}, a...), func(f finding.Finding) bool { return known[identity(f)] })
}

func (d *drift) observeGate(read gate.State) []string {
	changed := read.ChangeID != d.gate.ChangeID
	d.gate = read
	if !changed {
		return nil
	}
	d.legacy, d.writers = nil, nil
	// After a total loss the epochs start again, so the time of the change decides.
	if !read.ChangedAt.After(d.newest.ChangedAt) && read.Epoch <= d.newest.Epoch {
		return nil
	}
	d.newest = read
	if !d.started {
		return nil
	}
	verb := "closed"
	if read.Enabled {
		verb = "opened"
	}
	return []string{fmt.Sprintf("%s %s the gate (epoch %d)", read.By, verb, read.Epoch)}
}

// observeLegacy catches owners whose legacy records grow in number or in
// lifetime: records that only drain can do neither.
func (d *drift) observeLegacy(r *Result) {
	legacy, writers := map[ownerKey]scan.Owner{}, map[ownerKey]bool{}
	unnamed := scan.Owner{Counts: scan.Counts{Legacy: r.Records.WithoutOwner}}
	for _, o := range append(slices.Clone(r.Records.Owners), unnamed) {
		if o.Legacy == 0 {
			continue
		}
		key := ownerKey{o.ID, o.IP}
		was := d.legacy[key]
		grew := o.Legacy > was.Legacy || o.LastLegacyExpiry.After(was.LastLegacyExpiry.Add(expirySlack))
		if d.writers[key] || d.legacy != nil && !d.excused[o.ID] && grew {
			writers[key] = true
		}
		if was.Legacy > 0 && !d.excused[o.ID] {
			o.LastLegacyExpiry = was.LastLegacyExpiry // or steps within the slack would never add up
		}
		legacy[key] = o
	}
	d.legacy, d.writers, d.excused = legacy, writers, map[string]bool{}
	for _, a := range r.Gate.Acknowledgements {
		d.excused[a.Instance] = !a.Applied
	}
}

func (d *drift) observeNodes(r *Result) []string {
	if len(r.Scripts) == 0 || len(r.Scripts[0].Nodes) == 0 {
		return nil
	}
	var events []string
	nodes := map[string]shards.Role{}
	for _, n := range r.Scripts[0].Nodes {
		nodes[n.Addr] = n.Role
		if was, known := d.nodes[n.Addr]; d.nodes != nil && !known {
			events = append(events, fmt.Sprintf("%s joined as a %s", n.Addr, n.Role))
		} else if known && was != n.Role {
			events = append(events, fmt.Sprintf("%s is now a %s", n.Addr, n.Role))
		}
	}
	for _, addr := range slices.Sorted(maps.Keys(d.nodes)) {
		if _, stays := nodes[addr]; !stays {
			events = append(events, addr+" left")
		}
	}
	d.nodes = nodes
	return events
}
