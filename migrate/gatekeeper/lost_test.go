package gatekeeper_test

import (
	"errors"
	"testing"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/internal/testbed/gatetest"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/migrate/gatekeeper"
)

func TestLost(t *testing.T) {
	open := gate.State{Epoch: 1, Enabled: true}
	opened := gatekeeper.HistoryEntry{Kind: gatekeeper.KindOpen, Epoch: 1, Enabled: true, Change: gatekeeper.Change{By: "deploy"}}
	rolledBack := gatekeeper.HistoryEntry{Kind: gatekeeper.KindRollback, Epoch: 2, Change: gatekeeper.Change{By: "ops", Reason: "errors"}}
	note := gatekeeper.HistoryEntry{Kind: gatekeeper.KindPrune, Epoch: 5}
	beat := func(epoch int64, enabled bool) gate.Heartbeat {
		return gate.Heartbeat{Instance: "p", Epoch: epoch, Enabled: enabled}
	}
	type entries = []gatekeeper.HistoryEntry
	type beats = []gate.Heartbeat
	rollbackInHeartbeat := gatekeeper.Loss{State: gate.State{Epoch: 2, RolledBack: true}, Publisher: "p"}
	for name, row := range map[string]struct {
		state   gate.State
		entries entries
		beats   beats
		want    gatekeeper.Loss
	}{
		"no gate yet":                 {entries: entries{note}, beats: beats{beat(0, false)}},
		"nothing lost":                {state: open, entries: entries{note, opened}, beats: beats{beat(1, true)}},
		"changed between reads":       {state: gate.State{Epoch: 2}, entries: entries{opened}, beats: beats{beat(1, true)}},
		"an epoch that was reused":    {state: open, beats: beats{beat(1, false)}},
		"an absurd epoch":             {state: open, beats: beats{beat(1<<53-1, true)}},
		"an evicted open gate":        {entries: entries{opened}, want: gatekeeper.Loss{State: gate.State{Epoch: 1, Enabled: true, By: "deploy"}}},
		"everything evicted":          {beats: beats{beat(1, true)}, want: gatekeeper.Loss{State: open, Publisher: "p"}},
		"a stale heartbeat beside it": {beats: beats{beat(2, false), beat(1, true)}, want: rollbackInHeartbeat},
		"heartbeats that disagree":    {beats: beats{beat(2, true), beat(2, false), beat(2, true)}, want: rollbackInHeartbeat},
		"a failover":                  {state: open, entries: entries{opened}, beats: beats{beat(2, false)}, want: rollbackInHeartbeat},
		"an evicted rollback": {
			entries: entries{note, rolledBack, opened}, beats: beats{beat(2, false)},
			want: gatekeeper.Loss{State: gate.State{Epoch: 2, RolledBack: true, By: "ops", Reason: "errors"}},
		},
	} {
		loss, lost := gatekeeper.Lost(row.state, row.entries, row.beats)
		expect.Equal(t, name, loss, row.want)
		expect.Equal(t, name+" is a loss", lost, row.want.Epoch > 0)
	}
}

func TestFollowerKeepsShowingALostRollback(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	opened := gatetest.Open(t, server.Client)
	replicated := server.Do("GET", gate.StateKey)
	gatetest.RollBack(t, server.Client)
	follower := gatetest.NewFollower(server.Client, gate.Build{Version: "0.17.0"})
	expect.NoError(t, follower.Register(ctx))

	server.Do("FLUSHALL")
	server.Do("SET", gate.StateKey, replicated)
	expect.NoError(t, errors.Join(follower.Poll(ctx), follower.Poll(ctx)))
	expect.Equal(t, "follows the stored gate", gatetest.Heartbeats(t, server.Client)[0].Applied(opened), true)
	loss, _ := gatekeeper.Lost(opened, nil, gatetest.Heartbeats(t, server.Client))
	expect.Equal(t, "the loss", loss.State, gate.State{Epoch: 2, RolledBack: true})

	repaired := gatetest.RollBack(t, server.Client)
	expect.Equal(t, "epoch", repaired.Epoch, 3)
	expect.NoError(t, follower.Poll(ctx))
	expect.Equal(t, "still shown", gatetest.Heartbeats(t, server.Client)[0].Lost, gate.Position{})
}
