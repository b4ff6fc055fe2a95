package gatekeeper_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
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

var ctx = context.Background()

func TestOpenAndRollBackOnEachKindOfClient(t *testing.T) {
	t.Parallel()
	conn := redistest.Start(t).Client.Conn()
	defer conn.Close()
	change := gatekeeper.Change{
		ID: "c1", By: "ops", Reason: "why <&>", Plan: "p", PlanDigest: "d",
		Requirement: gate.Requirement{MinVersion: "1.10", Commits: []string{"0012345"}, Scripts: map[lua.Contract]string{lua.OwnerDelete: "abc"}},
		Counts:      &gatekeeper.Counts{Lifecycle: 1, Legacy: 2, Unverifiable: 3, Publishers: 4},
		Waivers:     []gatekeeper.Waiver{{Publisher: "127.0.0.9", Reason: "off", Until: time.Date(2027, 2, 1, 0, 0, 0, 0, time.UTC)}},
	}
	for _, client := range []redis.Cmdable{redistest.Start(t).Client, conn, redistest.StartCluster(t, 3, 0, redistest.Options{}).Client} {
		store := gatekeeper.NewStore(client)
		expect.Equal(t, "no gate", gatetest.Read(t, client), gate.State{})

		opened, err := store.Open(ctx, 0, nil, change)
		expect.NoError(t, err)
		expect.Equal(t, "opened", opened, gate.State{
			Enabled: true, Epoch: 1, Requirement: change.Requirement, ChangeID: "c1", ChangedAt: opened.ChangedAt, By: "ops", Reason: "why <&>",
		})
		expect.Equal(t, "its time is recent", time.Since(opened.ChangedAt).Abs() < gatetest.Patient, true)
		expect.Equal(t, "read back", gatetest.Read(t, client), opened)
		expect.ErrorIs(t, expect.ErrorOf(store.Open(ctx, 0, nil, gatetest.Opening)), gatekeeper.ErrEpochMoved)

		closed := gatetest.RollBack(t, client)
		expect.Equal(t, "closed", !closed.Enabled && closed.RolledBack && closed.Epoch == 2, true)
		expect.Equal(t, "read back", gatetest.Read(t, client), closed)
		expect.Equal(t, "history", gatetest.History(t, client), []gatekeeper.HistoryEntry{
			{Kind: gatekeeper.KindRollback, Epoch: 2, At: closed.ChangedAt, Change: gatekeeper.Change{ID: closed.ChangeID, Reason: "test"}},
			{Kind: gatekeeper.KindOpen, Epoch: 1, Enabled: true, At: opened.ChangedAt, Change: change},
		})
		expect.Equal(t, "rolled back after reopening", gatetest.Open(t, client).RolledBack, false)
	}
}

func TestOpenNeedsARequirement(t *testing.T) {
	for _, r := range []gate.Requirement{{}, {MinVersion: "latest"}} {
		if _, err := gatekeeper.NewStore(nil).Open(ctx, 0, nil, gatekeeper.Change{Requirement: r}); err == nil {
			t.Errorf("opened with %+v", r)
		}
	}
}

func TestRacingChanges(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	store := gatekeeper.NewStore(server.Client)
	var wg sync.WaitGroup
	var opened atomic.Int64
	for range 8 {
		wg.Go(func() {
			if _, err := store.Open(ctx, 0, nil, gatetest.Opening); err == nil {
				opened.Add(1)
			} else if !errors.Is(err, gatekeeper.ErrEpochMoved) {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	expect.Equal(t, "opens that succeeded", opened.Load(), 1)
	for range 8 {
		wg.Go(func() {
			if _, err := store.RollBack(ctx, gatekeeper.Change{}); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	expect.Equal(t, "epoch", gatetest.Read(t, server.Client).Epoch, 9)
	expect.Equal(t, "history", len(gatetest.History(t, server.Client)), 9)
}

func TestRollbackBeatsAnOpenInFlight(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	client, calls := gatetest.Intercepted(t, server)
	calls.Once("evalsha", func(send func() error) error {
		gatetest.RollBack(t, server.Client)
		return send()
	})
	expect.ErrorIs(t, expect.ErrorOf(gatekeeper.NewStore(client).Open(ctx, 0, nil, gatetest.Opening)), gatekeeper.ErrEpochMoved)
	expect.Equal(t, "rolled back", gatetest.Read(t, server.Client).RolledBack, true)
}

func TestRepeatedChangesCountOnce(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	gatetest.RollBack(t, server.Client)
	gatetest.Open(t, server.Client)

	// This client sends a script again by itself when the reply is lost.
	proxy := redistest.NewProxy(t, server.Addr, 0)
	store := gatekeeper.NewStore(gatetest.Connect(t, redis.Options{Addr: proxy.Addr, ReadTimeout: gatetest.Patient}))
	loseReply := func() {
		proxy.SetHook(redistest.Once("evalsha", 1, func() redistest.Action { return redistest.LoseReply }))
	}
	loseReply()
	expect.NoError(t, expect.ErrorOf(store.RollBack(ctx, gatekeeper.Change{ID: "brake"})))
	expect.NoError(t, expect.ErrorOf(store.RollBack(ctx, gatekeeper.Change{ID: "brake"})))
	loseReply()
	opened, err := store.Open(ctx, 3, nil, gatetest.Opening)
	expect.NoError(t, err)
	late, err := store.RollBack(ctx, gatekeeper.Change{ID: "brake"})
	expect.NoError(t, err)
	expect.Equal(t, "after a late repeat", late, opened)
	expect.Equal(t, "history", len(gatetest.History(t, server.Client)), 4)
}

func TestOpenHoldsTheRegistryToWhatWasJudged(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	client, calls := gatetest.Intercepted(t, server)
	const addr = "127.0.0.7"
	withScript := `{"scripts":{"owner-delete":"abc"},` + gatetest.Reported(addr, "0.17.0", 0)[1:]
	for _, row := range []struct {
		name, instance, entry string
		want                  error
	}{
		{"another heartbeat", "live", gatetest.Reported(addr, "0.17.0", -time.Second), nil},
		{"a current one returns", "resting", gatetest.Reported(addr, "0.17.0", 0), nil},
		{"a clean stop", "live", "", nil},
		{"a new instance", "new", gatetest.Reported(addr, "0.17.0", 0), gatekeeper.ErrNewPublisher},
		{"another version", "live", gatetest.Reported(addr, "0.16.0", 0), gatekeeper.ErrNewPublisher},
		{"another address", "live", gatetest.Reported("127.0.0.8", "0.17.0", 0), gatekeeper.ErrNewPublisher},
		{"other scripts", "live", withScript, gatekeeper.ErrNewPublisher},
		{"garbage", "live", "{", gatekeeper.ErrNewPublisher},
		{"a waived one returns", "waived", gatetest.Reported(addr, "0.16.0", 0), gatekeeper.ErrNewPublisher},
	} {
		for _, lastMoment := range []bool{false, true} {
			server.Do("FLUSHALL")
			server.Do("HSET", gate.HeartbeatsKey, "live", gatetest.Reported(addr, "0.17.0", 0), "damaged", "?",
				"resting", gatetest.Reported(addr, "0.17.0", time.Hour), "waived", gatetest.Reported(addr, "0.16.0", time.Hour))
			known := gatetest.Heartbeats(t, client)
			happen := func() {
				server.Do("HDEL", gate.HeartbeatsKey, row.instance)
				if row.entry != "" {
					server.Do("HSET", gate.HeartbeatsKey, row.instance, row.entry)
				}
			}
			if lastMoment {
				calls.Once("evalsha", func(send func() error) error { happen(); return send() })
			} else {
				happen()
			}
			_, err := gatekeeper.NewStore(client).Open(ctx, 0, known, gatetest.Opening)
			if !errors.Is(err, row.want) || gatetest.Read(t, client).Enabled != (row.want == nil) {
				t.Errorf("%s, at the last moment %t: %v", row.name, lastMoment, err)
			}
		}
	}
}

func TestDamagedAndNewerGates(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	store := gatekeeper.NewStore(server.Client)
	for _, row := range []struct {
		command, value string
		want           error
	}{
		{"SET", ``, gate.ErrUnreadable},
		{"SET", "\xff{", gate.ErrUnreadable},
		{"SET", `null`, gate.ErrUnreadable},
		{"SET", `{"enabled":true,"epoch":1}`, gate.ErrUnreadable},
		{"SET", `{"format":1,"epoch":1}`, gate.ErrUnreadable},
		{"SET", `{"format":1,"enabled":true,"epoch":0}`, gate.ErrUnreadable},
		{"SET", `{"format":1,"enabled":true,"epoch":9223372036854775807}`, gate.ErrUnreadable},
		{"SET", `{"format":1,"enabled":true,"epoch":1,"requirement":7}`, gate.ErrUnreadable},
		{"RPUSH", `x`, gate.ErrUnreadable},
		{"SET", `{"epoch":"other","format":2}`, gate.ErrNewer},
	} {
		server.Do("FLUSHALL")
		server.Do(row.command, gate.StateKey, row.value)
		before := server.Do("DUMP", gate.StateKey)
		expect.ErrorIs(t, expect.ErrorOf(store.Read(ctx)), row.want)
		expect.ErrorIs(t, expect.ErrorOf(store.Open(ctx, 0, nil, gatetest.Opening)), row.want)
		expect.Equal(t, "the key after Open", server.Do("DUMP", gate.StateKey), before)

		closed, err := store.RollBack(ctx, gatekeeper.Change{})
		if errors.Is(row.want, gate.ErrNewer) {
			expect.ErrorIs(t, err, row.want)
			expect.Equal(t, "the key after RollBack", server.Do("DUMP", gate.StateKey), before)
		} else {
			expect.NoError(t, err)
			expect.Equal(t, "the replacement", gatetest.Read(t, server.Client), closed)
		}
	}
}

func TestDamagedNeighboursStopOpenButNotRollBack(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	for _, key := range []string{gate.HistoryKey, gate.HeartbeatsKey} {
		server.Do("FLUSHALL")
		server.Do("SET", key, "x")
		if _, err := gatekeeper.NewStore(server.Client).Open(ctx, 0, nil, gatetest.Opening); err == nil || gatetest.Read(t, server.Client).Epoch != 0 {
			t.Errorf("opened beside a damaged %s", key)
		}
		server.Do("CONFIG", "SET", "maxmemory", "1")
		closed := gatetest.RollBack(t, server.Client)
		server.Do("CONFIG", "SET", "maxmemory", "0")
		expect.Equal(t, "the gate", gatetest.Read(t, server.Client), closed)
		expect.Equal(t, "the damaged key", server.Do("GET", key), "x")
	}
}

func TestOutOfMemory(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "maxmemory 1")
	if _, err := gatekeeper.NewStore(server.Client).Open(ctx, 0, nil, gatetest.Opening); err == nil {
		t.Error("opened without memory")
	}
	expect.Equal(t, "keys after a refused Open", server.Do("DBSIZE"), "0")
	closed := gatetest.RollBack(t, server.Client)
	expect.Equal(t, "the gate", gatetest.Read(t, server.Client), closed)
	expect.Equal(t, "history", len(gatetest.History(t, server.Client)), 1)
}

func TestEpochOutlivesTheGatesKey(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	gatetest.RollBack(t, server.Client)
	server.Do("DEL", gate.StateKey)
	expect.Equal(t, "after the history's", gatetest.Open(t, server.Client).Epoch, 2)

	server.Do("FLUSHALL")
	for _, epoch := range []int64{41, 1<<53 - 1} {
		server.Do("HSET", gate.HeartbeatsKey, fmt.Sprint(epoch), fmt.Sprintf(`{"format":1,"seen_ms":1,"epoch":%d,"enabled":true}`, epoch))
	}
	expect.Equal(t, "after the heartbeats'", gatetest.RollBack(t, server.Client).Epoch, 42)
}

func TestHistoryIsBoundedAndReportsDamage(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	for range gatekeeper.HistoryLimit + 1 {
		gatetest.RollBack(t, server.Client)
	}
	expect.Equal(t, "length after RollBack", server.Client.LLen(ctx, gate.HistoryKey).Val(), gatekeeper.HistoryLimit)
	server.Do("LSET", gate.HistoryKey, "0", "{")
	gatetest.Open(t, server.Client)
	expect.Equal(t, "length after Open", server.Client.LLen(ctx, gate.HistoryKey).Val(), gatekeeper.HistoryLimit)

	entries, err := gatekeeper.NewStore(server.Client).History(ctx)
	expect.ErrorIs(t, err, gatekeeper.ErrHistoryUnreadable)
	expect.Equal(t, "readable entries", len(entries), gatekeeper.HistoryLimit-1)
	expect.Equal(t, "newest epoch", entries[0].Epoch, gatekeeper.HistoryLimit+2)
}
