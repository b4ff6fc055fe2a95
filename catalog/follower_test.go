package catalog_test

import (
	"errors"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/internal/testbed/gatetest"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/gatekeeper"
)

// awaitApplied waits until n live publishers have applied a state, and no other is registered.
func awaitApplied(t *testing.T, client redis.Cmdable, state catalog.GateState, n int) {
	t.Helper()
	began := time.Now()
	testbed.Eventually(t, "the publishers to apply the gate", func() bool {
		all, err := gate.NewStore(client).Heartbeats(ctx)
		for _, h := range all {
			if !h.Live || !h.Applied(state) {
				return false
			}
		}
		return err == nil && len(all) == n
	})
	t.Logf("epoch %d was applied in %s", state.Epoch, time.Since(began).Round(time.Millisecond))
}

func TestEachRouteIsDeletedAsItWasWritten(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client
	p := stepped(t, client, config("o"))
	placed, unplaced := vm("placed", "l"), vm("before", "l")
	placed.NetworkPlacement, unplaced.NetworkPlacement = []byte(`{}`), []byte(`null`)
	expect.NoError(t, errors.Join(p.Start(ctx, placed), p.Start(ctx, unplaced)))
	expect.Equal(t, "with a placement", route(t, client, "placed"), "l")
	expect.Equal(t, "with no gate yet", route(t, client, "before"), "legacy")

	gatetest.Open(t, client)
	p.Poll()
	expect.NoError(t, p.Start(ctx, vm("during", "l")))
	expect.Equal(t, "while open", route(t, client, "during"), "l")
	stops(t, p, unplaced, catalog.Deleted)

	gatetest.RollBack(t, client)
	p.Poll()
	expect.NoError(t, p.Start(ctx, vm("after", "l")))
	expect.Equal(t, "after the rollback", route(t, client, "after"), "legacy")
	stops(t, p, vm("during", "l"), catalog.Deleted)
	stops(t, p, placed, catalog.Deleted)
}

func TestStartRepeatedAcrossAGateChange(t *testing.T) {
	t.Parallel()
	client, calls := gatetest.Intercepted(t, redistest.Start(t))
	p := stepped(t, client, config("o"))
	for sandbox, fault := range map[string]func(func() error) error{"still-legacy": gatetest.DropRequest, "overwritten": gatetest.DropReply} {
		gatetest.RollBack(t, client)
		p.Poll()
		expect.NoError(t, p.Start(ctx, vm(sandbox, "l")))
		gatetest.Open(t, client)
		p.Poll()
		calls.Once("set", fault)
		expect.ErrorIs(t, p.Start(ctx, vm(sandbox, "l")), gatetest.ErrInjected)
		stops(t, p, vm(sandbox, "l"), catalog.Deleted)
	}
}

func TestOpenGateRefusesOtherBuilds(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client
	opened := gatetest.Open(t, client)
	for version, want := range map[string]gate.Standing{"0.16.1": gate.Outdated, "dev": gate.Undecided} {
		c := config("o")
		c.Version = version
		refusal, ok := errors.AsType[*catalog.RequirementError](expect.ErrorOf(catalog.NewPublisher(ctx, client, c)))
		if !ok || refusal.Standing != want {
			t.Errorf("%s: got %v", version, refusal)
		}
		expect.Equal(t, "registry", gatetest.Instances(t, client), "")
	}
	stepped(t, client, config("o"))
	expect.Equal(t, "applied on return", gatetest.Heartbeats(t, client)[0].Applied(opened), true)
}

func TestAPublisherStartsWithAVersionThatEarlierReleasesMisread(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client
	required := gate.NewRequirement("0.16.202609130627", nil, lua.Builtins())
	expect.NoError(t, expect.ErrorOf(gatekeeper.NewStore(client).Open(ctx, 0, nil, gatekeeper.Change{Requirement: required})))
	for _, version := range []string{"0.16.202609130627-59497eb9134", "0.17.0.4"} {
		c := config(version)
		c.Version = version
		stepped(t, client, c)
	}
	heartbeats := gatetest.Heartbeats(t, client)
	expect.Equal(t, "heartbeats", len(heartbeats), 2)
	for _, h := range heartbeats {
		standing, _ := required.Judge(h.Build)
		expect.Equal(t, h.Version, standing, gate.Current)
	}
}

// Both sides have read what they need before either writes, and the test picks which write comes first.
func TestOldPublisherAndOpenNeverBothSucceed(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	old := config("old")
	old.Version = "0.16.1"
	var winners []string
	for _, order := range [][]string{{"open", "publisher"}, {"publisher", "open"}} {
		server.Do("FLUSHALL")
		finish := map[string]func() error{
			"open": heldAtItsScript(t, server, func(client redis.Cmdable) error {
				return expect.ErrorOf(gatekeeper.NewStore(client).Open(ctx, 0, nil, gatetest.Opening))
			}),
			"publisher": heldAtItsScript(t, server, func(client redis.Cmdable) error {
				p, err := catalog.NewPublisher(ctx, client, old)
				if err == nil {
					t.Cleanup(func() { p.Close() })
				}
				return err
			}),
		}
		for _, side := range order {
			err := finish[side]()
			_, refused := errors.AsType[*catalog.RequirementError](err)
			if !refused && !errors.Is(err, gatekeeper.ErrNewPublisher) {
				expect.NoError(t, err)
				winners = append(winners, side)
			}
		}
	}
	expect.Equal(t, "the winner in each order", winners, []string{"open", "publisher"})
}

// heldAtItsScript runs call up to its first script. finish lets it go on, and returns its error.
func heldAtItsScript(t *testing.T, server *redistest.Server, call func(redis.Cmdable) error) (finish func() error) {
	client, calls := gatetest.Intercepted(t, server)
	held, release := calls.Hold("evalsha")
	done := make(chan error, 1)
	go func() { done <- call(client) }()
	<-held
	return func() error {
		release()
		return <-done
	}
}

func TestLateLegacyStopLeavesTheReplacement(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	p := stepped(t, server.Client, config("o"))
	first, second := vm("s", "first"), vm("s", "second")
	first.StartedAt, second.StartedAt = ownedRecord().StartedAt, ownedRecord().StartedAt
	expect.NoError(t, errors.Join(p.Start(ctx, first), p.Start(ctx, second)))
	stops(t, p, first, catalog.Superseded)
	expect.Equal(t, "route", route(t, server.Client, "s"), "legacy")

	outcome, err := newStore(server.Client).DeleteLegacy(ctx, "s", second.ExecutionID)
	expect.NoError(t, err)
	expect.Equal(t, "a delete by execution ID", outcome, catalog.Deleted)
}

// The first release opened a gate for library publishers whichever contracts its plan pinned.
func TestStartsUnderPinsForOtherContracts(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client
	for _, contract := range []lua.Contract{lua.LegacyDelete, lua.LifecycleDelete} {
		required := gate.NewRequirement("0.17.0", nil, []lua.Script{{Contract: contract, Source: "return 0"}})
		expect.NoError(t, expect.ErrorOf(gatekeeper.NewStore(client).Open(ctx, gatetest.Read(t, client).Epoch, nil, gatekeeper.Change{Requirement: required})))
		expect.NoError(t, stepped(t, client, config("o")).Close())
	}
}

func TestFirstReadIsNeverGuessed(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	client, calls := gatetest.Intercepted(t, server)
	expect.NoError(t, stepped(t, client, config("o")).Close())

	calls.Once("evalsha", gatetest.DropReply)
	expect.ErrorIs(t, expect.ErrorOf(catalog.NewPublisher(ctx, client, config("o"))), gatetest.ErrInjected)
	server.Do("SET", gate.StateKey, "{")
	expect.ErrorIs(t, expect.ErrorOf(catalog.NewPublisher(ctx, client, config("o"))), catalog.ErrGateUnreadable)
	server.Do("SET", gate.StateKey, `{"format":2}`)
	expect.ErrorIs(t, expect.ErrorOf(catalog.NewPublisher(ctx, client, config("o"))), catalog.ErrGateNewer)
	expect.Equal(t, "registry", gatetest.Instances(t, client), "")
}

func TestLostGateKeepsTheLastState(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	opened := gatetest.Open(t, server.Client)
	p := stepped(t, server.Client, config("o"))
	for _, damage := range [][]string{
		{"FLUSHALL"}, {"LPUSH", gate.StateKey, "x"}, {"SET", gate.StateKey, `{"format":2}`}, {"SET", gate.StateKey, "{"},
	} {
		server.Do(damage...)
		p.Poll()
		state, problem := p.Gate()
		expect.Equal(t, "state", state, opened)
		expect.Equal(t, "a problem is reported", problem != nil, true)
		expect.Equal(t, "heartbeat", gatetest.Heartbeats(t, server.Client)[0].Applied(opened), true)
	}
	closed := gatetest.RollBack(t, server.Client)
	p.Poll()
	state, problem := p.Gate()
	expect.NoError(t, problem)
	expect.Equal(t, "state", state, closed)
}

func TestRollbackArrivesWhenWritesFail(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	gatetest.Open(t, server.Client)
	p := stepped(t, server.Client, config("o"))

	server.Do("CONFIG", "SET", "maxmemory", "1")
	closed := gatetest.RollBack(t, server.Client)
	p.Poll()
	expect.Equal(t, "acknowledged without memory", gatetest.Heartbeats(t, server.Client)[0].Applied(closed), true)
	server.Do("CONFIG", "SET", "maxmemory", "0")

	server.Do("SET", gate.HeartbeatsKey, "x")
	closed = gatetest.RollBack(t, server.Client)
	p.Poll()
	state, problem := p.Gate()
	expect.Equal(t, "state beside a damaged registry", state, closed)
	expect.Equal(t, "a problem is reported", problem != nil, true)
}

func TestOutdatedPublisherThatWasMissedStaysVisible(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	old := config("old")
	old.Version = "0.16.1"
	p := stepped(t, server.Client, old)
	server.Do("DEL", gate.HeartbeatsKey)
	gatetest.Open(t, server.Client)
	p.Poll()
	_, reportsIt := errors.AsType[*catalog.RequirementError](expect.ErrorOf(p.Gate()))
	expect.Equal(t, "the requirement error", reportsIt, true)
	expect.Equal(t, "registry", gatetest.Instances(t, server.Client), "old")
}

func TestEpochIsAcknowledgedAfterTheLastOldWrite(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	client, calls := gatetest.Intercepted(t, server)
	p := stepped(t, client, config("o"))
	held, release := calls.Hold("set")
	started := make(chan error)
	go func() { started <- p.Start(ctx, vm("slow", "l")) }()
	<-held

	opened := gatetest.Open(t, server.Client)
	p.Poll()
	p.Poll()
	expect.NoError(t, p.Start(ctx, vm("next", "l")))
	expect.Equal(t, "a new route", route(t, client, "next"), "l")
	expect.Equal(t, "acknowledged early", gatetest.Heartbeats(t, client)[0].Applied(opened), false)

	release()
	expect.NoError(t, <-started)
	p.Poll()
	expect.Equal(t, "acknowledged", gatetest.Heartbeats(t, client)[0].Applied(opened), true)
}

func TestCloseDeregistersAfterTheLastDelete(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	client, calls := gatetest.Intercepted(t, server)
	p := stepped(t, client, config("o"))
	expect.NoError(t, p.Start(ctx, vm("s", "l")))
	held, release := calls.Hold("evalsha")
	done := make(chan error, 2)
	go func() { done <- expect.ErrorOf(p.Stop(ctx, "s", "l")) }()
	<-held
	go func() { done <- p.Close() }()
	testbed.Eventually(t, "Close to begin", func() bool { return errors.Is(expect.ErrorOf(p.Stop(ctx, "other", "l")), catalog.ErrClosed) })
	expect.Equal(t, "registry during the delete", gatetest.Instances(t, server.Client), "o")

	release()
	expect.NoError(t, errors.Join(<-done, <-done))
	expect.Equal(t, "route", route(t, client, "s"), "none")
	expect.Equal(t, "registry", gatetest.Instances(t, server.Client), "")
}

func TestFollowsAcrossARestart(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	running(t, gatetest.Connect(t, redis.Options{Addr: server.Addr}), config("o"))
	opened := gatetest.Open(t, server.Client)
	awaitApplied(t, server.Client, opened, 1)

	server.Restart()
	awaitApplied(t, server.Client, opened, 1)
	closed := gatetest.RollBack(t, server.Client)
	expect.Equal(t, "the epoch after losing everything", closed.Epoch, opened.Epoch+1)
	awaitApplied(t, server.Client, closed, 1)
}

func TestFollowsAcrossAFailover(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(*redistest.Server){"crash": (*redistest.Server).Kill, "hang": (*redistest.Server).Freeze} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := redistest.StartCluster(t, 3, 1, redistest.Options{})
			primary := cluster.PrimaryOf(gate.StateKey)
			replica := cluster.ReplicaOf(primary)
			client := connectCluster(t, redis.ClusterOptions{Addrs: []string{primary.Addr}, ContextTimeoutEnabled: true})
			c := config("o")
			c.Timeout = 0
			var p *catalog.Publisher
			testbed.Eventually(t, "the publisher to register", func() bool {
				p, _ = catalog.NewPublisher(ctx, client, c)
				return p != nil
			})
			defer p.Close()
			awaitApplied(t, cluster.Client, gatetest.Open(t, cluster.Client), 1)

			fail(primary)
			testbed.Eventually(t, "the failover", func() bool { return expect.ErrorOf(replica.Try("EXISTS", gate.StateKey)) == nil })
			awaitApplied(t, replica.Client, gatetest.RollBack(t, replica.Client), 1)
		})
	}
}
