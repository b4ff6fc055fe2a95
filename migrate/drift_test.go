package migrate

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/migrate/pin"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/verify"
)

var watchBegan = time.Unix(1e9, 0)

// watched is one round of watch.
type watched struct {
	// at counts from the first round.
	at time.Duration
	// hosts has a letter for each: current, outdated, unknown or silent. They are named a, b, c and so on.
	hosts    string
	findings []finding.Finding
	// blind is set if the records could not be read.
	blind     bool
	gate      *gate.State
	lossKnown bool
	nodes     map[string]shards.Role
	// want is the verdict, the events, and the subjects that appear (+) or clear (-). It is empty if nothing is printed.
	want string
}

func (w watched) result() *Result {
	r := &Result{Records: &scan.Census{Complete: !w.blind}}
	r.add(CheckRecords, w.findings...)
	for n, letter := range w.hosts {
		p := verify.Publisher{Addr: string(rune('a' + n))}
		f := finding.Finding{Subject: p.Addr, InDeploy: finding.ComesAndGoes}
		switch letter {
		case 'c':
			p.State, p.Reports = verify.Current, true
		case 'o':
			p.State, p.Reports = verify.Outdated, true
			f.Level, f.Code, f.InDeploy = finding.Fail, finding.PublisherOutdated, finding.ClearsAsProgress
		case 'u':
			p.State, f.Level, f.Code = verify.Unknown, finding.Unknown, finding.PublisherUnreachable
		case 's':
			p.State, f.Level, f.Code = verify.Silent, finding.Warn, finding.PublisherSilent
		}
		r.Publishers = append(r.Publishers, p)
		if p.State != verify.Current {
			r.add(CheckPublishers, f)
		}
	}
	if w.gate != nil {
		r.Gate = &Gate{State: *w.gate}
	}
	if w.nodes != nil {
		r.Scripts = make([]pin.Script, 1)
	}
	for addr, role := range w.nodes {
		r.Scripts[0].Nodes = append(r.Scripts[0].Nodes, pin.Placement{Addr: addr, Role: role})
	}
	return r
}

func printed(r *Result) string {
	if r.Changes == nil {
		return ""
	}
	parts := append([]string{string(r.Verdict)}, r.Changes.Events...)
	for _, f := range r.Changes.Appeared {
		parts = append(parts, "+"+f.Subject)
	}
	for _, f := range r.Changes.Cleared {
		parts = append(parts, "-"+f.Subject)
	}
	return strings.Join(parts, "; ")
}

func TestWhatWatchPrints(t *testing.T) {
	legacy := func(records int) []finding.Finding {
		return []finding.Finding{{Level: finding.Fail, Code: finding.RecordsLegacy, Subject: "records", Message: fmt.Sprint(records, " legacy records")}}
	}
	change := func(epoch int64, at time.Duration, enabled bool) *gate.State {
		return &gate.State{Epoch: epoch, Enabled: enabled, By: "ops", ChangeID: at.String(), ChangedAt: watchBegan.Add(at)}
	}
	opened, updated, closed := change(1, time.Second, true), change(2, time.Minute, true), change(3, time.Hour, false)
	updated.OpenedAt = opened.ChangedAt
	type roles = map[string]shards.Role

	for name, rounds := range map[string][]watched{
		"nothing changes":                    {{hosts: "cc", want: "pass"}, {hosts: "cc"}},
		"the first round holds nothing back": {{hosts: "ous", want: "fail; +a; +b; +c"}},
		"only a count changes":               {{findings: legacy(2), want: "fail; +records"}, {findings: legacy(1)}, {want: "pass; -records"}},
		"a blind round clears nothing": {
			{hosts: "o", findings: legacy(2), want: "fail; +a; +records"}, {hosts: "o", blind: true}, {hosts: "o", findings: legacy(2)},
			{hosts: "o", blind: true}, {hosts: "o", want: "fail; -records"},
		},

		"a deploy": {
			{hosts: "ooo", want: "fail; +a; +b; +c"},
			{hosts: "uoo"}, {hosts: "coo", want: "fail; 1 of 3 hosts current"},
			{hosts: "cuo"}, {hosts: "cco", want: "fail; 2 of 3 hosts current"},
			{hosts: "ccu", want: "unknown; waiting for publishers that may be restarting; -c"},
			{hosts: "ccu"}, {hosts: "ccc", want: "pass; 3 of 3 hosts current"},
		},
		"a step of progress is told once": {
			{hosts: "ccoo", want: "fail; +c; +d"}, {hosts: "cuoo"}, {hosts: "ccoo"},
		},
		"a host stays down in a deploy": {
			{hosts: "oo", want: "fail; +a; +b"}, {at: time.Minute, hosts: "uo"}, {at: time.Minute + lastsFor - time.Second, hosts: "uo"},
			{at: time.Minute + lastsFor, hosts: "uo", want: "fail; +a"},
		},
		"a verdict changes with nothing else": {
			{hosts: "co", want: "fail; +b"}, {hosts: "cc", want: "pass; 2 of 2 hosts current; -b"},
			{hosts: "ccccu", want: "unknown; waiting for publishers that may be restarting"}, {hosts: "ccccs", want: "pass"},
		},
		"a blocker long after a deploy is news at once": {
			{hosts: "o", want: "fail; +a"}, {hosts: "c", want: "pass; 1 of 1 host current; -a"}, {at: lastsFor, hosts: "u", want: "unknown; +a"},
		},
		"an old build is news at once, even in a deploy": {{hosts: "oc", want: "fail; +a"}, {hosts: "oo", want: "fail; +b"}},
		"a restart under the open gate":                  {{hosts: "cc", want: "pass"}, {hosts: "cs"}, {hosts: "cc"}, {at: lastsFor, hosts: "cs"}},
		"a host is lost under the open gate": {
			{hosts: "cc", want: "pass"}, {hosts: "cs"}, {at: lastsFor, hosts: "cs", want: "pass; +b"}, {at: time.Hour, hosts: "c", want: "pass; -b"},
		},

		"the gate changes": {
			{gate: &gate.State{}, want: "pass"}, {gate: opened, want: "pass; ops opened the gate (epoch 1)"}, {gate: opened}, {},
			{gate: updated, want: "pass; ops updated the gate (epoch 2)"}, {gate: closed, want: "pass; ops closed the gate (epoch 3)"},
		},
		"Redis loses a change": {
			{gate: updated, want: "pass"}, {gate: opened, want: "fail; +" + gate.StateKey}, {}, {gate: updated, want: "pass; -" + gate.StateKey},
		},
		"Redis loses the gate, and it is opened again": {
			{gate: updated, want: "pass"}, {gate: &gate.State{}, want: "fail; +" + gate.StateKey},
			{gate: change(1, time.Hour, true), want: "pass; ops opened the gate (epoch 1); -" + gate.StateKey},
		},
		"a loss that the round has found is not added": {{gate: updated, want: "pass"}, {gate: opened, lossKnown: true}},

		"nodes come and go": {
			{nodes: roles{"a": shards.Primary}, want: "pass"}, {},
			{nodes: roles{"a": shards.Primary, "b": shards.Replica}, want: "pass; b joined as a replica"},
			{nodes: roles{"b": shards.Primary}, want: "pass; b is now a primary; a left"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var d drift
			for n, round := range rounds {
				r := round.result()
				d.observe(r, round.lossKnown, nil, watchBegan.Add(round.at))
				expect.Equal(t, fmt.Sprint("round ", n+1), printed(r), round.want)
			}
		})
	}
}
