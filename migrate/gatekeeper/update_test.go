package gatekeeper_test

import (
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/internal/testbed/gatetest"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/gatekeeper"
)

func TestOpenGateTakesANewRequirement(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client
	first := gatetest.Open(t, client)
	follower := gatetest.NewFollower(client, gate.Build{Version: "0.19.0"})
	expect.NoError(t, follower.Register(ctx))
	follower.BeginWrite() // a write under the open gate must not hold up the acknowledgement

	for i, version := range []string{"0.18.0", "0.19.0"} {
		required := gate.NewRequirement(version, nil, []lua.Script{gatetest.ChangedScript, gatetest.Builtin(lua.OwnerDelete)})
		expect.ErrorIs(t, expect.ErrorOf(gatekeeper.NewStore(client).Open(ctx, int64(i+1), nil, gatekeeper.Change{Requirement: required})), gatekeeper.ErrNewPublisher)
		updated, err := gatekeeper.NewStore(client).Open(ctx, int64(i+1), gatetest.Heartbeats(t, client), gatekeeper.Change{Requirement: required})
		expect.NoError(t, err)
		expect.Equal(t, "read back", gatetest.Read(t, client), updated)
		expect.Equal(t, "requirement", updated.Requirement, required)
		expect.Equal(t, "epoch", updated.Epoch, int64(i+2))
		expect.Equal(t, "open since", updated.OpenSince(), first.ChangedAt)
		expect.NoError(t, follower.Poll(ctx))
		expect.Equal(t, "acknowledged", gatetest.Heartbeats(t, client)[0].Applied(updated), true)
	}
	expect.Equal(t, "history", kinds(t, client), "update update open")
	expect.Equal(t, "open since, once closed", gatetest.RollBack(t, client).OpenSince(), time.Time{})
	reopened := gatetest.Open(t, client)
	expect.Equal(t, "open since, once reopened", reopened.OpenSince(), reopened.ChangedAt)
}

func kinds(t *testing.T, client redis.Cmdable) string {
	t.Helper()
	var names []string
	for _, entry := range gatetest.History(t, client) {
		names = append(names, string(entry.Kind))
	}
	return strings.Join(names, " ")
}

func TestEnvironmentIsKeptAndGuarded(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	store := gatekeeper.NewStore(server.Client)
	production, staging := gatetest.Opening, gatetest.Opening
	production.Environment, staging.Environment = "production", "staging"
	expect.NoError(t, expect.ErrorOf(store.Open(ctx, 0, nil, production)))

	for name, happen := range map[string]func(){
		"nothing":                         func() {},
		"an eviction":                     func() { server.Do("DEL", gate.StateKey) },
		"a rollback by the first release": func() { server.Do("SET", gate.StateKey, firstRelease(t, "rolled-back.json")) },
	} {
		happen()
		before, entries := gatetest.Read(t, server.Client), kinds(t, server.Client)
		expect.ErrorIs(t, expect.ErrorOf(store.Open(ctx, before.Epoch, nil, staging)), gatekeeper.ErrOtherEnvironment)
		expect.ErrorIs(t, expect.ErrorOf(store.RollBack(ctx, staging)), gatekeeper.ErrOtherEnvironment)
		expect.Equal(t, "the gate after "+name, gatetest.Read(t, server.Client), before)
		expect.Equal(t, "the history after "+name, kinds(t, server.Client), entries)
		expect.Equal(t, "a rollback after "+name, gatetest.RollBack(t, server.Client).Environment, "production")
		expect.Equal(t, "an opening after "+name, gatetest.Open(t, server.Client).Environment, "production")
	}
}

func TestNotesLeaveTheGateAlone(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	server.Do("ACL", "SETUSER", "pruner", "on", ">pw", "~"+gate.NotesKey, "+evalsha", "+script|load", "+time", "+lpush", "+ltrim")
	pruner := gatekeeper.NewStore(gatetest.Connect(t, redis.Options{Addr: server.Addr, Username: "pruner", Password: "pw", ReadTimeout: gatetest.Patient}))

	server.Do("CONFIG", "SET", "maxmemory", "1")
	expect.NoError(t, pruner.Note(ctx, gatekeeper.Change{ID: "run", By: "ops", Pruned: 10}))
	expect.NoError(t, pruner.Note(ctx, gatekeeper.Change{ID: "run", By: "ops", Pruned: 87}))
	server.Do("CONFIG", "SET", "maxmemory", "0")
	expect.Equal(t, "keys", server.Do("KEYS", "*"), "["+gate.NotesKey+"]")
	expect.Equal(t, "the note", gatetest.History(t, server.Client)[0].Change, gatekeeper.Change{ID: "run", By: "ops", Pruned: 87})

	opened := gatetest.Open(t, server.Client)
	expect.NoError(t, pruner.Note(ctx, gatekeeper.Change{Restored: 2}))
	expect.Equal(t, "history", kinds(t, server.Client), "restore open prune")
	for range gatekeeper.HistoryLimit {
		expect.NoError(t, pruner.Note(ctx, gatekeeper.Change{Pruned: 1}))
	}
	expect.Equal(t, "history", kinds(t, server.Client), strings.Repeat("prune ", gatekeeper.HistoryLimit)+"open")
	expect.Equal(t, "notes kept", server.Client.LLen(ctx, gate.NotesKey).Val(), gatekeeper.HistoryLimit)
	expect.Equal(t, "the gate", gatetest.Read(t, server.Client), opened)
	expect.Equal(t, "a note without a count is refused", pruner.Note(ctx, gatekeeper.Change{}) != nil, true)
}

func TestLongTextIsCut(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client
	long := strings.Repeat("€", 20_000)
	expect.NoError(t, expect.ErrorOf(gatekeeper.NewStore(client).RollBack(ctx, gatekeeper.Change{By: long, Reason: long, Plan: long})))
	state := gatetest.Read(t, client)
	expect.Equal(t, "reason", state.Reason, strings.Repeat("€", gatekeeper.MaxReason/3))
	expect.Equal(t, "by", state.By, strings.Repeat("€", gatekeeper.MaxName/3))
	expect.Equal(t, "plan", gatetest.History(t, client)[0].Plan, state.By)
}
