package gatekeeper

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/routegate/internal/gate"
)

// summary lists what holds of a check.
func summary(c Check) string {
	var words []string
	for word, holds := range map[string]bool{
		"foreign": c.Foreign, "stops": c.MayBeForeign(), "rolled-back": c.RolledBack, "vanished": c.Vanished, "lowers": c.Lowers != "",
		"pending": len(c.Pending) > 0, "refuses": c.Refuses(), "has-plan": c.HasPlan(), "up-to-date": c.UpToDate(),
	} {
		if holds {
			words = append(words, word)
		}
	}
	slices.Sort(words)
	return strings.Join(words, " ")
}

func TestJudge(t *testing.T) {
	lower, same, higher := gate.Requirement{MinVersion: "1.0.0"}, gate.Requirement{MinVersion: "2.0.0"}, gate.Requirement{MinVersion: "3.0.0"}
	opened := gate.State{Enabled: true, Epoch: 1, Requirement: same}
	inProduction := gate.State{Enabled: true, Epoch: 1, Requirement: same, Environment: "production"}
	rolledBack := gate.State{Epoch: 2, RolledBack: true}
	for name, c := range map[string]struct {
		reading *Reading
		intent  Intent
		want    string
	}{
		"unread":                      {nil, Intent{}, ""},
		"unread, with an environment": {nil, Intent{Environment: "production"}, "stops"},
		"never opened":                {&Reading{}, Intent{Requirement: same, Environment: "production"}, ""},
		"open with the plan":          {&Reading{State: opened}, Intent{Requirement: same}, "has-plan up-to-date"},
		"a higher plan":               {&Reading{State: opened}, Intent{Requirement: higher}, "pending"},
		"a lower plan":                {&Reading{State: opened}, Intent{Requirement: lower}, "lowers pending refuses"},
		"a downgrade":                 {&Reading{State: opened}, Intent{Requirement: lower, Downgrade: true}, "pending"},
		"an environment to record":    {&Reading{State: opened}, Intent{Requirement: same, Environment: "production"}, "has-plan pending"},
		"its own environment":         {&Reading{State: inProduction}, Intent{Requirement: same, Environment: "production"}, "has-plan up-to-date"},
		"a plan with no environment":  {&Reading{State: inProduction}, Intent{Requirement: same}, "has-plan up-to-date"},
		"another environment":         {&Reading{State: inProduction}, Intent{Requirement: higher, Environment: "staging"}, "foreign pending refuses stops"},
		"rolled back":                 {&Reading{State: rolledBack}, Intent{FirstEpoch: NotRead}, "refuses rolled-back"},
		"overridden at first sight":   {&Reading{State: rolledBack}, Intent{AfterRollback: true, FirstEpoch: NotRead}, ""},
		"overridden in a later round": {&Reading{State: rolledBack}, Intent{AfterRollback: true, FirstEpoch: 2}, ""},
		"rolled back since the start": {&Reading{State: rolledBack}, Intent{AfterRollback: true, FirstEpoch: 1}, "refuses rolled-back"},
		"lost":                        {&Reading{Lost: &Loss{State: opened}}, Intent{Requirement: same}, "vanished"},
		"lost, in a dry run":          {&Reading{Lost: &Loss{State: opened}}, Intent{Requirement: same, Applies: true}, "vanished"},
		"lost and written again":      {&Reading{Lost: &Loss{State: opened}}, Intent{Requirement: same, Applies: true, Writes: true}, ""},
		"lost, and the plan is lower": {&Reading{Lost: &Loss{State: opened}}, Intent{Requirement: lower, Applies: true, Writes: true}, "lowers refuses"},
		"a lost rollback":             {&Reading{State: opened, Lost: &Loss{State: rolledBack}}, Intent{Requirement: same}, "refuses rolled-back vanished"},
		"a lost rollback, overridden": {&Reading{State: opened, Lost: &Loss{State: rolledBack}}, Intent{Requirement: same, AfterRollback: true, FirstEpoch: 1}, ""},
	} {
		if got := summary(Judge(c.reading, c.intent)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestWhoIsAwaitedAndOverdue(t *testing.T) {
	now := time.Unix(1e9, 0)
	heartbeat := func(epoch int64, age time.Duration) gate.Heartbeat {
		return gate.Heartbeat{Instance: "a", Epoch: epoch, Enabled: true, Seen: now.Add(-age), Live: age <= gate.LiveFor}
	}
	current, lagging := heartbeat(3, 0), heartbeat(2, 0)
	earlier := HistoryEntry{Epoch: 2, At: now.Add(-40 * time.Second)}
	note := earlier
	note.Kind = KindPrune
	for name, c := range map[string]struct {
		changed                   time.Duration
		closed                    bool
		history                   []HistoryEntry
		heartbeat                 gate.Heartbeat
		later                     []gate.Heartbeat
		applied, awaited, overdue bool
	}{
		"applied":                      {changed: time.Hour, heartbeat: current, later: []gate.Heartbeat{current}, applied: true},
		"lags just after the change":   {changed: acknowledgeWithin, heartbeat: lagging, later: []gate.Heartbeat{lagging}, awaited: true},
		"lags for too long":            {changed: time.Hour, heartbeat: lagging, later: []gate.Heartbeat{lagging}, awaited: true, overdue: true},
		"has caught up since":          {changed: time.Hour, heartbeat: lagging, later: []gate.Heartbeat{current}, awaited: true},
		"has left since":               {changed: time.Hour, heartbeat: lagging, awaited: true},
		"lags behind a closed gate":    {changed: time.Hour, closed: true, heartbeat: current, later: []gate.Heartbeat{current}, awaited: true},
		"stalled at the change":        {changed: 30 * time.Second, heartbeat: heartbeat(2, 35*time.Second), later: []gate.Heartbeat{lagging}, awaited: true},
		"still for a minute":           {changed: 55 * time.Second, heartbeat: heartbeat(2, time.Minute)},
		"silent before the change":     {heartbeat: heartbeat(1, 45*time.Second)},
		"stalled at an earlier change": {history: []HistoryEntry{earlier}, heartbeat: heartbeat(1, 45*time.Second), awaited: true},
		"applied that earlier change":  {history: []HistoryEntry{earlier}, heartbeat: heartbeat(2, 45*time.Second)},
		"a note is no change":          {history: []HistoryEntry{note}, heartbeat: heartbeat(1, 45*time.Second)},
		"unreadable":                   {changed: time.Hour, heartbeat: gate.Heartbeat{Instance: "a", Err: errors.New("not JSON")}, awaited: true},
	} {
		g := Reading{
			State: gate.State{Enabled: !c.closed, Epoch: 3, ChangedAt: now.Add(-c.changed)}, History: c.history, Heartbeats: []gate.Heartbeat{c.heartbeat}, Now: now,
		}
		a, overdue := g.Acknowledgements()[0], len(g.Overdue(c.later)) > 0
		if a.Applied != c.applied || a.Awaited != c.awaited || overdue != c.overdue {
			t.Errorf("%s: applied %t, awaited %t, overdue %t", name, a.Applied, a.Awaited, overdue)
		}
	}
}

func TestTheGatesAgeIsByTheClockOfRedis(t *testing.T) {
	now := time.Unix(1e9, 0)
	for _, offset := range []time.Duration{-2 * time.Minute, 2 * time.Minute} {
		g := Reading{State: gate.State{Enabled: true, ChangedAt: now.Add(-time.Second)}, Now: now, localNow: now.Add(offset)}
		if age := g.localNow.Sub(g.OpenSince()); age != time.Second {
			t.Errorf("with this machine's clock off by %s, the gate has been open for %s", offset, age)
		}
	}
}
