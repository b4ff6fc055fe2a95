package migrate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/prose"
	"example.com/routegate/migrate/gatekeeper"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/verify"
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
	started bool
	verdict finding.Verdict
	// sawOutdated is when a publisher was last seen to be outdated.
	sawOutdated time.Time
	// findings are those that have been announced, and heldSince says when each that was held back first appeared.
	findings  []finding.Finding
	heldSince map[finding.Finding]time.Time
	// publishers counts those of the last round. progress is the share of hosts that was last announced as current, in steps.
	publishers, progress int
	nodes                map[string]shards.Role
	gate                 gate.State
	// newest is the latest change seen, which gate differs from only if Redis lost it.
	newest gate.State
}

// observe adds to r the findings that rest on earlier rounds, and sets its Changes.
// lossKnown says that the round itself has found that Redis lost a change of the gate.
func (d *drift) observe(r *Result, lossKnown bool, events []string, now time.Time) {
	c := &Changes{At: now.UTC(), First: !d.started, Events: []string{}}
	if r.Gate != nil {
		c.Events = append(c.Events, d.observeGate(r.Gate.State)...)
	}
	if d.gate.ChangeID != d.newest.ChangeID && !lossKnown {
		r.add(CheckGate, gatekeeper.Forgotten(d.newest))
		if r.Gate != nil && r.Gate.Enabled {
			r.Gate.Promise = PromiseBroken
		}
	}
	c.Events = append(append(c.Events, d.observeNodes(r)...), events...)

	outdated := slices.ContainsFunc(r.Publishers, func(p verify.Publisher) bool { return p.State == verify.Outdated })
	if outdated {
		d.sawOutdated = now
	}
	// A deploy goes on while its last hosts restart.
	deploying := now.Sub(d.sawOutdated) < lastsFor
	news := d.holdBack(r.Findings, deploying, now)
	c.Appeared, c.Cleared = without(news, d.findings), without(d.findings, news)
	if r.Records == nil || !r.Records.Complete {
		// A round that could not see a finding's evidence has not seen it clear.
		news, c.Cleared = merged(news, c.Cleared), []finding.Finding{}
	}
	if outdated {
		c.Cleared = slices.DeleteFunc(c.Cleared, func(f finding.Finding) bool { return f.InDeploy == finding.ClearsAsProgress })
	}
	if progress := d.observeDeploy(r.Publishers); progress != "" && deploying && d.started {
		c.Events = append(c.Events, progress)
	}
	newVerdict := r.Verdict != d.verdict
	if newVerdict && !r.passed() && finding.Judge(news) == finding.Passed {
		c.Events = append(c.Events, "waiting for publishers that may be restarting")
	}
	if c.First || newVerdict || len(c.Appeared)+len(c.Cleared)+len(c.Events) > 0 {
		r.Changes = c
	}
	d.started, d.verdict, d.findings, d.publishers = true, r.Verdict, news, len(r.Publishers)
}

// lastsFor is how long a finding that comes and goes in a deploy must stay to be announced. A restart clears within it.
const lastsFor = 2 * verify.QuietTime

// holdBack returns the findings without those that are only the noise of restarts so far. The verdict still has them.
// One that blocks is held back only in a deploy.
func (d *drift) holdBack(findings []finding.Finding, deploying bool, now time.Time) []finding.Finding {
	held := map[finding.Finding]time.Time{}
	for _, f := range without(findings, d.findings) {
		since := cmp.Or(d.heldSince[identity(f)], now)
		expected := f.InDeploy == finding.ComesAndGoes && (deploying || f.Level == finding.Warn)
		if d.started && expected && now.Sub(since) < lastsFor {
			held[identity(f)] = since
		}
	}
	d.heldSince = held
	return slices.DeleteFunc(slices.Clone(findings), func(f finding.Finding) bool { return !held[identity(f)].IsZero() })
}

// progressSteps is how many lines of progress a whole deploy gets.
const progressSteps = 5

// observeDeploy returns a line when a further step of the hosts has become current.
func (d *drift) observeDeploy(publishers []verify.Publisher) string {
	current, all := verify.Hosts(publishers)
	step := progressSteps * current / max(all, 1)
	rose := step > d.progress
	// A host that restarts does not take a step back.
	if rose || step < d.progress-1 {
		d.progress = step
	}
	if !rose {
		return ""
	}
	return fmt.Sprintf("%s of %s current", prose.Number(current), prose.Count(all, "host"))
}

// identity leaves out the message, which holds counts.
func identity(f finding.Finding) finding.Finding {
	return finding.Finding{Level: f.Level, Code: f.Code, Subject: f.Subject, Group: f.Group}
}

// without returns the findings of a that b lacks.
func without(a, b []finding.Finding) []finding.Finding {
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

// events are what has happened beside the rounds since the last report. It is safe for concurrent use.
type events struct {
	mu    sync.Mutex
	lines []string
	// urgent has a signal while some of them should not wait for the next round.
	urgent chan struct{}
}

// addQuietly leaves the line for the next round.
func (e *events) addQuietly(line string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.lines = append(e.lines, line)
}

func (e *events) add(line string) {
	e.addQuietly(line)
	select {
	case e.urgent <- struct{}{}:
	default:
	}
}

func (e *events) take() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	lines := e.lines
	e.lines = nil
	select {
	case <-e.urgent:
	default:
	}
	return lines
}
