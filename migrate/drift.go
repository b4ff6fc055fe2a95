package migrate

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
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
}

// observe adds to r the findings that rest on earlier rounds, and sets its Changes.
func (d *drift) observe(r *Result, events []string) {
	c := &Changes{At: time.Now().UTC(), First: !d.started, Events: []string{}}
	if r.Gate != nil {
		c.Events = append(c.Events, d.observeGate(r.Gate.State)...)
	}
	// The round itself finds a loss that the history or a heartbeat shows.
	if d.gate.ChangeID != d.newest.ChangeID && !r.blockedBy(finding.GateVanished) {
		lost := vanished(finding.Fail, d.newest)
		lost.Hint = "Only this watcher remembers it. Run `routegate apply` or `routegate rollback` again, whichever was last."
		r.add(CheckGate, lost)
		if r.Gate != nil && r.Gate.Enabled {
			r.Gate.Promise = PromiseBroken
		}
	}
	c.Events = append(c.Events, d.observeNodes(r)...)
	c.Events = append(c.Events, events...)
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

func (d *drift) observeGate(state gate.State) []string {
	changed := state.ChangeID != d.gate.ChangeID
	d.gate = state
	if !changed || state.Epoch == 0 {
		return nil
	}
	// After a total loss the epochs start again, so the time of the change decides.
	if !state.ChangedAt.After(d.newest.ChangedAt) && state.Epoch <= d.newest.Epoch {
		return nil
	}
	d.newest = state
	if !d.started {
		return nil
	}
	verb := "closed"
	switch {
	case state.Enabled && state.OpenedAt.IsZero():
		verb = "opened"
	case state.Enabled:
		verb = "updated"
	}
	return []string{fmt.Sprintf("%s %s the gate (epoch %d)", state.By, verb, state.Epoch)}
}

func (d *drift) observeNodes(r *Result) []string {
	if len(r.Scripts) == 0 || len(r.Scripts[0].Nodes) == 0 {
		return nil
	}
	var events []string
	nodes := map[string]shards.Role{}
	for _, n := range r.Scripts[0].Nodes {
		nodes[n.Addr] = n.Role
		was, known := d.nodes[n.Addr]
		if d.nodes != nil && !known {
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
