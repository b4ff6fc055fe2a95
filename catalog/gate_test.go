package catalog_test

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/lua"
)

func history(t *testing.T, client redis.Cmdable) []gate.HistoryEntry {
	t.Helper()
	entries, err := gate.NewStore(client).History(ctx)
	check(t, err)
	return entries
}

func TestOpenAndCloseOnEachKindOfClient(t *testing.T) {
	t.Parallel()
	conn := redistest.Start(t).Client.Conn()
	defer conn.Close()
	change := gate.Change{
		ID: "c1", By: "ops", Reason: "why <&>", Plan: "p", PlanDigest: "d",
		Requirement: gate.Requirement{MinVersion: "1.10", Commits: []string{"0012345"}, Scripts: map[lua.Contract]string{lua.OwnerDelete: "abc"}},
		Counts:      &gate.Counts{Lifecycle: 1, Legacy: 2, Unverifiable: 3, Publishers: 4},
		Waivers:     []gate.Waiver{{Publisher: "127.0.0.9", Reason: "off", Until: time.Date(2027, 2, 1, 0, 0, 0, 0, time.UTC)}},
	}
	for _, client := range []redis.Cmdable{redistest.Start(t).Client, conn, redistest.StartCluster(t, 3, 0, redistest.Options{}).Client} {
		store := gate.NewStore(client)
		equal(t, "no gate", readGate(t, client), catalog.GateState{})

		opened, err := store.Open(ctx, 0, nil, change)
		check(t, err)
		equal(t, "opened", opened, catalog.GateState{
			Enabled: true, Epoch: 1, Requirement: change.Requirement, ChangeID: "c1", ChangedAt: opened.ChangedAt, By: "ops", Reason: "why <&>",
		})
		equal(t, "its time is recent", time.Since(opened.ChangedAt).Abs() < patient, true)
		equal(t, "read back", readGate(t, client), opened)
		failsWith(t, errorOf(store.Open(ctx, 0, nil, opening)), gate.ErrEpochMoved)

		closed := closeGate(t, client)
		equal(t, "closed", !closed.Enabled && closed.RolledBack && closed.Epoch == 2, true)
		equal(t, "read back", readGate(t, client), closed)
		equal(t, "history", history(t, client), []gate.HistoryEntry{
			{Epoch: 2, At: closed.ChangedAt, Change: gate.Change{ID: closed.ChangeID, Reason: "test"}},
			{Epoch: 1, Enabled: true, At: opened.ChangedAt, Change: change},
		})
		equal(t, "rolled back after reopening", openGate(t, client).RolledBack, false)
	}
}

func TestOpenNeedsARequirement(t *testing.T) {
	for _, r := range []gate.Requirement{{}, {MinVersion: "latest"}} {
		if _, err := gate.NewStore(nil).Open(ctx, 0, nil, gate.Change{Requirement: r}); err == nil {
			t.Errorf("opened with %+v", r)
		}
	}
}

func TestRacingChanges(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	store := gate.NewStore(server.Client)
	var wg sync.WaitGroup
	var opened atomic.Int64
	for range 8 {
		wg.Go(func() {
			if _, err := store.Open(ctx, 0, nil, opening); err == nil {
				opened.Add(1)
			} else if !errors.Is(err, gate.ErrEpochMoved) {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	equal(t, "opens that succeeded", opened.Load(), 1)
	for range 8 {
		wg.Go(func() {
			if _, err := store.RollBack(ctx, gate.Change{}); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	equal(t, "epoch", readGate(t, server.Client).Epoch, 9)
	equal(t, "history", len(history(t, server.Client)), 9)
}

func TestRollbackBeatsAnOpenInFlight(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	client, calls := intercepted(t, server)
	calls.once("evalsha", func(send func() error) error {
		closeGate(t, server.Client)
		return send()
	})
	failsWith(t, errorOf(gate.NewStore(client).Open(ctx, 0, nil, opening)), gate.ErrEpochMoved)
	equal(t, "rolled back", readGate(t, server.Client).RolledBack, true)
}

func TestRepeatedChangesCountOnce(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	closeGate(t, server.Client)
	openGate(t, server.Client)

	// This client sends a script again by itself when the reply is lost.
	proxy := redistest.NewProxy(t, server.Addr, 0)
	store := gate.NewStore(connect(t, redis.Options{Addr: proxy.Addr, ReadTimeout: patient}))
	loseReply := func() {
		proxy.SetHook(redistest.Once("evalsha", 1, func() redistest.Action { return redistest.LoseReply }))
	}
	loseReply()
	check(t, errorOf(store.RollBack(ctx, gate.Change{ID: "brake"})))
	check(t, errorOf(store.RollBack(ctx, gate.Change{ID: "brake"})))
	loseReply()
	opened, err := store.Open(ctx, 3, nil, opening)
	check(t, err)
	late, err := store.RollBack(ctx, gate.Change{ID: "brake"})
	check(t, err)
	equal(t, "after a late repeat", late, opened)
	equal(t, "history", len(history(t, server.Client)), 4)
}

func TestOpenHoldsTheRegistryToWhatWasJudged(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	client, calls := intercepted(t, server)
	const addr = "127.0.0.7"
	withScript := `{"scripts":{"owner-delete":"abc"},` + reported(addr, "0.17.0", 0)[1:]
	for _, row := range []struct {
		name, instance, entry string
		want                  error
	}{
		{"another heartbeat", "live", reported(addr, "0.17.0", -time.Second), nil},
		{"a current one returns", "resting", reported(addr, "0.17.0", 0), nil},
		{"a clean stop", "live", "", nil},
		{"a new instance", "new", reported(addr, "0.17.0", 0), gate.ErrNewPublisher},
		{"another version", "live", reported(addr, "0.16.0", 0), gate.ErrNewPublisher},
		{"another address", "live", reported("127.0.0.8", "0.17.0", 0), gate.ErrNewPublisher},
		{"other scripts", "live", withScript, gate.ErrNewPublisher},
		{"garbage", "live", "{", gate.ErrNewPublisher},
		{"a waived one returns", "waived", reported(addr, "0.16.0", 0), gate.ErrNewPublisher},
	} {
		for _, lastMoment := range []bool{false, true} {
			server.Do("FLUSHALL")
			server.Do("HSET", gate.HeartbeatsKey, "live", reported(addr, "0.17.0", 0), "damaged", "?",
				"resting", reported(addr, "0.17.0", time.Hour), "waived", reported(addr, "0.16.0", time.Hour))
			known := heartbeats(t, client)
			happen := func() {
				if server.Do("HDEL", gate.HeartbeatsKey, row.instance); row.entry != "" {
					server.Do("HSET", gate.HeartbeatsKey, row.instance, row.entry)
				}
			}
			if lastMoment {
				calls.once("evalsha", func(send func() error) error { happen(); return send() })
			} else {
				happen()
			}
			_, err := gate.NewStore(client).Open(ctx, 0, known, opening)
			if !errors.Is(err, row.want) || readGate(t, client).Enabled != (row.want == nil) {
				t.Errorf("%s, at the last moment %t: %v", row.name, lastMoment, err)
			}
		}
	}
}

func TestDamagedAndNewerGates(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	store := gate.NewStore(server.Client)
	for _, row := range []struct {
		command, value string
		want           error
	}{
		{"SET", ``, catalog.ErrGateUnreadable},
		{"SET", "\xff{", catalog.ErrGateUnreadable},
		{"SET", `null`, catalog.ErrGateUnreadable},
		{"SET", `{"enabled":true,"epoch":1}`, catalog.ErrGateUnreadable},
		{"SET", `{"format":1,"epoch":1}`, catalog.ErrGateUnreadable},
		{"SET", `{"format":1,"enabled":true,"epoch":0}`, catalog.ErrGateUnreadable},
		{"SET", `{"format":1,"enabled":true,"epoch":9223372036854775807}`, catalog.ErrGateUnreadable},
		{"SET", `{"format":1,"enabled":true,"epoch":1,"requirement":7}`, catalog.ErrGateUnreadable},
		{"RPUSH", `x`, catalog.ErrGateUnreadable},
		{"SET", `{"epoch":"other","format":2}`, catalog.ErrGateNewer},
	} {
		server.Do("FLUSHALL")
		server.Do(row.command, gate.StateKey, row.value)
		before := server.Do("DUMP", gate.StateKey)
		failsWith(t, errorOf(store.Read(ctx)), row.want)
		failsWith(t, errorOf(store.Open(ctx, 0, nil, opening)), row.want)
		equal(t, "the key after Open", server.Do("DUMP", gate.StateKey), before)

		if closed, err := store.RollBack(ctx, gate.Change{}); errors.Is(row.want, catalog.ErrGateNewer) {
			failsWith(t, err, row.want)
			equal(t, "the key after Close", server.Do("DUMP", gate.StateKey), before)
		} else {
			check(t, err)
			equal(t, "the replacement", readGate(t, server.Client), closed)
		}
	}
}

func TestDamagedNeighboursStopOpenButNotClose(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	for _, key := range []string{gate.HistoryKey, gate.HeartbeatsKey} {
		server.Do("FLUSHALL")
		server.Do("SET", key, "x")
		if _, err := gate.NewStore(server.Client).Open(ctx, 0, nil, opening); err == nil || readGate(t, server.Client).Epoch != 0 {
			t.Errorf("opened beside a damaged %s", key)
		}
		server.Do("CONFIG", "SET", "maxmemory", "1")
		closed := closeGate(t, server.Client)
		server.Do("CONFIG", "SET", "maxmemory", "0")
		equal(t, "the gate", readGate(t, server.Client), closed)
		equal(t, "the damaged key", server.Do("GET", key), "x")
	}
}

func TestOutOfMemory(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "maxmemory 1")
	if _, err := gate.NewStore(server.Client).Open(ctx, 0, nil, opening); err == nil {
		t.Error("opened without memory")
	}
	equal(t, "keys after a refused Open", server.Do("DBSIZE"), "0")
	closed := closeGate(t, server.Client)
	equal(t, "the gate", readGate(t, server.Client), closed)
	equal(t, "history", len(history(t, server.Client)), 1)
}

func TestEpochOutlivesTheGatesKey(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	closeGate(t, server.Client)
	server.Do("DEL", gate.StateKey)
	equal(t, "after the history's", openGate(t, server.Client).Epoch, 2)

	server.Do("FLUSHALL")
	for _, epoch := range []int64{41, 1<<53 - 1} {
		server.Do("HSET", gate.HeartbeatsKey, fmt.Sprint(epoch), fmt.Sprintf(`{"format":1,"seen_ms":1,"epoch":%d,"enabled":true}`, epoch))
	}
	equal(t, "after the heartbeats'", closeGate(t, server.Client).Epoch, 42)
}

func TestHistoryIsBoundedAndReportsDamage(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	for range gate.HistoryLimit + 1 {
		closeGate(t, server.Client)
	}
	equal(t, "length after Close", server.Client.LLen(ctx, gate.HistoryKey).Val(), gate.HistoryLimit)
	server.Do("LSET", gate.HistoryKey, "0", "{")
	openGate(t, server.Client)
	equal(t, "length after Open", server.Client.LLen(ctx, gate.HistoryKey).Val(), gate.HistoryLimit)

	entries, err := gate.NewStore(server.Client).History(ctx)
	failsWith(t, err, gate.ErrHistoryUnreadable)
	equal(t, "readable entries", len(entries), gate.HistoryLimit-1)
	equal(t, "newest epoch", entries[0].Epoch, gate.HistoryLimit+2)
}
