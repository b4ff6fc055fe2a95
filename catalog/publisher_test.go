package catalog_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/internal/testbed/gatetest"
	"example.com/routegate/internal/testbed/redistest"
)

func TestStartAndStopCostOneCallEach(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	gatetest.Open(t, server.Client)
	for _, c := range []catalog.Config{ungated("o"), config("o")} {
		client, calls := gatetest.Intercepted(t, server)
		p := stepped(t, client, c)
		expect.NoError(t, p.Start(ctx, vm("s", "warm-up")))
		stops(t, p, vm("s", "warm-up"), catalog.Deleted)

		var sent []string
		calls.Set(func(cmd redis.Cmder, send func() error) error {
			sent = append(sent, cmd.Name())
			return send()
		})
		s := vm("s", "l")
		s.StartedAt, s.MaxLength, s.NetworkPlacement = ownedRecord().StartedAt, 23*time.Hour+30*time.Minute, ownedRecord().NetworkPlacement
		expect.NoError(t, p.Start(ctx, s))
		got, err := newStore(server.Client).Get(ctx, "s")
		expect.NoError(t, err)
		want := ownedRecord()
		want.OrchestratorIP = "127.0.0.1"
		expect.Equal(t, "record", got, want)
		expect.Equal(t, "TTL", server.Client.TTL(ctx, catalog.DefaultPrefix+"s").Val().Round(10*time.Minute), s.MaxLength)
		stops(t, p, s, catalog.Deleted)
		expect.Equal(t, "commands", sent, []string{"set", "evalsha"})
		expect.Equal(t, "state left", p.Remembered(), 0)
	}
}

func TestBadConfigs(t *testing.T) {
	for _, c := range []catalog.Config{
		{Addr: "127.0.0.1"},
		{Instance: "o"},
		{Instance: "o", Addr: ":5008"},
		{Instance: "o", Addr: "127.0.0.1", FollowGate: true},
		{Instance: "o", Addr: "127.0.0.1", Timeout: -1},
	} {
		if _, err := catalog.NewPublisher(ctx, nil, c); err == nil {
			t.Errorf("accepted %+v", c)
		}
	}
}

func TestCallsThatNeedNoRedis(t *testing.T) {
	p := running(t, nil, ungated("o"))
	stops(t, p, vm("s", "early"), catalog.Unpublished)
	expect.NoError(t, p.Start(ctx, vm("s", "early")))

	expect.ErrorIs(t, p.Start(ctx, vm("s", "")), catalog.ErrIncompleteOwner)
	expect.ErrorIs(t, p.Start(ctx, catalog.Sandbox{ID: "s", LifecycleID: "invalid"}), catalog.ErrIncompleteOwner)
	stops(t, p, vm("s", "invalid"), catalog.Unpublished)

	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	expect.ErrorIs(t, p.Start(cancelled, vm("s", "cancelled")), context.Canceled)
	stops(t, p, vm("s", "cancelled"), catalog.Unpublished)
	expect.Equal(t, "state left", p.Remembered(), 0)

	expect.NoError(t, p.Close())
	expect.ErrorIs(t, p.Start(ctx, vm("s", "l")), catalog.ErrClosed)
	expect.ErrorIs(t, expect.ErrorOf(p.Stop(ctx, "s", "l")), catalog.ErrClosed)
}

func TestStopWaitsForItsOwnWriteOnly(t *testing.T) {
	t.Parallel()
	client, calls := gatetest.Intercepted(t, redistest.Start(t))
	p := running(t, client, ungated("o"))
	held, release := calls.Hold("set")
	var wg sync.WaitGroup
	var startErr, stopErr error
	var outcome catalog.Outcome
	wg.Go(func() { startErr = p.Start(ctx, vm("s", "slow")) })
	<-held
	wg.Go(func() { outcome, stopErr = p.Stop(ctx, "s", "slow") })
	testbed.Eventually(t, "the stop to wait", func() bool { return p.Callers() == 2 })

	expect.NoError(t, p.Start(ctx, vm("s", "other")))
	stops(t, p, vm("s", "other"), catalog.Deleted)

	release()
	wg.Wait()
	expect.NoError(t, startErr)
	expect.NoError(t, stopErr)
	expect.Equal(t, "outcome", outcome, catalog.Deleted)
	expect.Equal(t, "state left", p.Remembered(), 0)
}

func TestStopCleansUpAfterFaults(t *testing.T) {
	t.Parallel()
	client, calls := gatetest.Intercepted(t, redistest.Start(t))
	p := stepped(t, client, ungated("o"))

	calls.Once("set", gatetest.DropReply)
	expect.ErrorIs(t, p.Start(ctx, vm("s", "l")), gatetest.ErrInjected)
	calls.Once("evalsha", gatetest.DropRequest)
	expect.ErrorIs(t, expect.ErrorOf(p.Stop(ctx, "s", "l")), gatetest.ErrInjected)
	expect.Equal(t, "route", route(t, client, "s"), "l")

	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	expect.NoError(t, expect.ErrorOf(p.Stop(cancelled, "s", "l")))
	expect.Equal(t, "route", route(t, client, "s"), "none")
	expect.Equal(t, "state left", p.Remembered(), 0)
}

func TestWriteThatLandsAfterTheDelete(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	client, calls := gatetest.Intercepted(t, server)
	p := stepped(t, client, ungated("o"))
	p.SetSettle(3 * time.Second)

	var inTransit []any
	calls.Set(func(cmd redis.Cmder, send func() error) error {
		if cmd.Name() == "set" {
			inTransit = cmd.Args()
			return context.DeadlineExceeded
		}
		err := send()
		if cmd.Name() == "evalsha" && err == nil && inTransit != nil {
			err, inTransit = server.Client.Do(ctx, inTransit...).Err(), nil
		}
		return err
	})
	expect.ErrorIs(t, p.Start(ctx, vm("s", "l")), context.DeadlineExceeded)
	stops(t, p, vm("s", "l"), catalog.Deleted)
	expect.Equal(t, "route", route(t, server.Client, "s"), "none")
}

func TestHalfLifecyclesAreForgotten(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	client, calls := gatetest.Intercepted(t, server)
	p := stepped(t, client, config("o"))
	stops(t, p, vm("never-started", "l"), catalog.Unpublished)
	expect.NoError(t, p.Start(ctx, vm("legacy", "l")))
	gatetest.Open(t, server.Client)
	p.Poll()
	for _, s := range []catalog.Sandbox{vm("expired", "l"), vm("replaced", "old"), {ID: "endless", ExecutionID: "e", LifecycleID: "l"}} {
		expect.NoError(t, p.Start(ctx, s))
	}
	server.Do("DEL", catalog.DefaultPrefix+"expired")
	expect.NoError(t, newStore(server.Client).Put(ctx, "replaced", ownedRecord(), 0))

	p.SweepAfter(30 * time.Minute)
	expect.Equal(t, "remembered at first", p.Remembered(), 5)
	calls.Set(func(redis.Cmder, func() error) error { return gatetest.ErrInjected })
	p.SweepAfter(3 * time.Hour)
	expect.Equal(t, "remembered while Redis is down", p.Remembered(), 4)
	calls.Set(nil)
	p.SweepAfter(5 * time.Hour)
	expect.Equal(t, "remembered while their records exist", p.Remembered(), 2)
	stops(t, p, vm("endless", "l"), catalog.Deleted)
	stops(t, p, vm("legacy", "l"), catalog.Deleted)
}

func TestCounters(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	client, calls := gatetest.Intercepted(t, server)
	reader, c := sdk.NewManualReader(), config("o")
	c.MeterProvider = sdk.NewMeterProvider(sdk.WithReader(reader))
	p := stepped(t, client, c)

	expect.NoError(t, p.Start(ctx, vm("s", "legacy")))
	gatetest.Open(t, server.Client)
	p.Poll()
	expect.NoError(t, p.Start(ctx, vm("s", "new")))
	stops(t, p, vm("s", "legacy"), catalog.Superseded)
	stops(t, p, vm("s", "new"), catalog.Deleted)
	stops(t, p, vm("s", "early"), catalog.Unpublished)
	expect.NoError(t, p.Start(ctx, vm("s", "early")))
	expect.NoError(t, p.Start(ctx, vm("damaged", "l")))
	server.Do("SET", catalog.DefaultPrefix+"damaged", "{")
	stops(t, p, vm("damaged", "l"), catalog.Unverifiable)
	calls.Set(func(redis.Cmder, func() error) error { return gatetest.ErrInjected })
	expect.ErrorIs(t, p.Start(ctx, vm("s", "l")), gatetest.ErrInjected)
	expect.ErrorIs(t, expect.ErrorOf(p.Stop(ctx, "s", "l")), gatetest.ErrInjected)
	p.Poll()
	calls.Set(nil)
	stops(t, p, vm("s", "l"), catalog.Absent)

	var data metricdata.ResourceMetrics
	expect.NoError(t, reader.Collect(ctx, &data))
	got := map[string]int64{}
	for _, m := range data.ScopeMetrics[0].Metrics {
		for _, point := range m.Data.(metricdata.Sum[int64]).DataPoints {
			result, _ := point.Attributes.Value("result")
			got[m.Name+" "+result.AsString()] = point.Value
		}
	}
	expect.Equal(t, "counters", got, map[string]int64{
		"routegate.publishes legacy": 1, "routegate.publishes lifecycle": 2, "routegate.publishes suppressed": 1, "routegate.publishes error": 1,
		"routegate.cleanups deleted": 1, "routegate.cleanups absent": 1, "routegate.cleanups superseded": 1,
		"routegate.cleanups unverifiable": 1, "routegate.cleanups error": 1,
		"routegate.gate.polls ok": 1, "routegate.gate.polls error": 1,
	})
}
