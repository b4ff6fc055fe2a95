package catalog_test

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/redistest"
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
	check(t, errors.Join(p.Start(ctx, placed), p.Start(ctx, unplaced)))
	equal(t, "with a placement", route(t, client, "placed"), "l")
	equal(t, "with no gate yet", route(t, client, "before"), "legacy")

	openGate(t, client)
	p.Poll()
	check(t, p.Start(ctx, vm("during", "l")))
	equal(t, "while open", route(t, client, "during"), "l")
	stops(t, p, unplaced, catalog.Deleted)

	closeGate(t, client)
	p.Poll()
	check(t, p.Start(ctx, vm("after", "l")))
	equal(t, "after the rollback", route(t, client, "after"), "legacy")
	stops(t, p, vm("during", "l"), catalog.Deleted)
	stops(t, p, placed, catalog.Deleted)
}

func TestStartRepeatedAcrossAGateChange(t *testing.T) {
	t.Parallel()
	client, calls := intercepted(t, redistest.Start(t))
	p := stepped(t, client, config("o"))
	for sandbox, fault := range map[string]func(func() error) error{"still-legacy": dropRequest, "overwritten": dropReply} {
		closeGate(t, client)
		p.Poll()
		check(t, p.Start(ctx, vm(sandbox, "l")))
		openGate(t, client)
		p.Poll()
		calls.once("set", fault)
		failsWith(t, p.Start(ctx, vm(sandbox, "l")), errInjected)
		stops(t, p, vm(sandbox, "l"), catalog.Deleted)
	}
}

func TestOpenGateRefusesOtherBuilds(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client
	opened := openGate(t, client)
	for version, want := range map[string]gate.Standing{"0.16.1": gate.Outdated, "dev": gate.Undecided} {
		c := config("o")
		c.Version = version
		refusal, ok := errors.AsType[*catalog.RequirementError](errorOf(catalog.NewPublisher(ctx, client, c)))
		if !ok || refusal.Standing != want {
			t.Errorf("%s: got %v", version, refusal)
		}
		equal(t, "registry", instances(t, client), "")
	}
	stepped(t, client, config("o"))
	equal(t, "applied on return", heartbeats(t, client)[0].Applied(opened), true)
}

func TestOldPublisherAndOpenNeverBothSucceed(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	old := config("old")
	old.Version = "0.16.1"
	for round := range 100 {
		server.Do("FLUSHALL")
		var wg sync.WaitGroup
		var openErr error
		wg.Go(func() { _, openErr = gate.NewStore(server.Client).Open(ctx, 0, nil, opening) })
		time.Sleep(time.Duration(round) * 10 * time.Microsecond)
		p, err := catalog.NewPublisher(ctx, server.Client, old)
		wg.Wait()
		if err == nil {
			check(t, p.Close())
			failsWith(t, openErr, gate.ErrNewPublisher)
		} else {
			check(t, openErr)
		}
	}
}

func TestFirstReadIsNeverGuessed(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	client, calls := intercepted(t, server)
	check(t, stepped(t, client, config("o")).Close())

	calls.once("evalsha", dropReply)
	failsWith(t, errorOf(catalog.NewPublisher(ctx, client, config("o"))), errInjected)
	server.Do("SET", gate.StateKey, "{")
	failsWith(t, errorOf(catalog.NewPublisher(ctx, client, config("o"))), catalog.ErrGateUnreadable)
	server.Do("SET", gate.StateKey, `{"format":2}`)
	failsWith(t, errorOf(catalog.NewPublisher(ctx, client, config("o"))), catalog.ErrGateNewer)
	equal(t, "registry", instances(t, client), "")
}

func TestLostGateKeepsTheLastState(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	opened := openGate(t, server.Client)
	p := stepped(t, server.Client, config("o"))
	for _, damage := range [][]string{
		{"FLUSHALL"}, {"LPUSH", gate.StateKey, "x"}, {"SET", gate.StateKey, `{"format":2}`}, {"SET", gate.StateKey, "{"},
	} {
		server.Do(damage...)
		p.Poll()
		state, problem := p.Gate()
		equal(t, "state", state, opened)
		equal(t, "a problem is reported", problem != nil, true)
		equal(t, "heartbeat", heartbeats(t, server.Client)[0].Applied(opened), true)
	}
	closed := closeGate(t, server.Client)
	p.Poll()
	state, problem := p.Gate()
	check(t, problem)
	equal(t, "state", state, closed)
}

func TestRollbackArrivesWhenWritesFail(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	openGate(t, server.Client)
	p := stepped(t, server.Client, config("o"))

	server.Do("CONFIG", "SET", "maxmemory", "1")
	closed := closeGate(t, server.Client)
	p.Poll()
	equal(t, "acknowledged without memory", heartbeats(t, server.Client)[0].Applied(closed), true)
	server.Do("CONFIG", "SET", "maxmemory", "0")

	server.Do("SET", gate.HeartbeatsKey, "x")
	closed = closeGate(t, server.Client)
	p.Poll()
	state, problem := p.Gate()
	equal(t, "state beside a damaged registry", state, closed)
	equal(t, "a problem is reported", problem != nil, true)
}

func TestOutdatedPublisherThatWasMissedStaysVisible(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	old := config("old")
	old.Version = "0.16.1"
	p := stepped(t, server.Client, old)
	server.Do("DEL", gate.HeartbeatsKey)
	openGate(t, server.Client)
	p.Poll()
	_, reportsIt := errors.AsType[*catalog.RequirementError](errorOf(p.Gate()))
	equal(t, "the requirement error", reportsIt, true)
	equal(t, "registry", instances(t, server.Client), "old")
}

func TestEpochIsAcknowledgedAfterTheLastOldWrite(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	client, calls := intercepted(t, server)
	p := stepped(t, client, config("o"))
	held, release := calls.hold("set")
	started := make(chan error)
	go func() { started <- p.Start(ctx, vm("slow", "l")) }()
	<-held

	opened := openGate(t, server.Client)
	p.Poll()
	p.Poll()
	check(t, p.Start(ctx, vm("next", "l")))
	equal(t, "a new route", route(t, client, "next"), "l")
	equal(t, "acknowledged early", heartbeats(t, client)[0].Applied(opened), false)

	release()
	check(t, <-started)
	p.Poll()
	equal(t, "acknowledged", heartbeats(t, client)[0].Applied(opened), true)
}

func TestCloseDeregistersAfterTheLastDelete(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	client, calls := intercepted(t, server)
	p := stepped(t, client, config("o"))
	check(t, p.Start(ctx, vm("s", "l")))
	held, release := calls.hold("evalsha")
	done := make(chan error, 2)
	go func() { done <- errorOf(p.Stop(ctx, "s", "l")) }()
	<-held
	go func() { done <- p.Close() }()
	testbed.Eventually(t, "Close to begin", func() bool { return errors.Is(errorOf(p.Stop(ctx, "other", "l")), catalog.ErrClosed) })
	equal(t, "registry during the delete", instances(t, server.Client), "o")

	release()
	check(t, errors.Join(<-done, <-done))
	equal(t, "route", route(t, client, "s"), "none")
	equal(t, "registry", instances(t, server.Client), "")
}

func TestFollowsAcrossARestart(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	running(t, connect(t, redis.Options{Addr: server.Addr}), config("o"))
	opened := openGate(t, server.Client)
	awaitApplied(t, server.Client, opened, 1)

	server.Restart()
	awaitApplied(t, server.Client, opened, 1)
	closed := closeGate(t, server.Client)
	equal(t, "the epoch after losing everything", closed.Epoch, opened.Epoch+1)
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
			client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{primary.Addr}, ContextTimeoutEnabled: true})
			t.Cleanup(func() { client.Close() })
			c := config("o")
			c.Timeout = 0
			var p *catalog.Publisher
			testbed.Eventually(t, "the publisher to register", func() bool {
				p, _ = catalog.NewPublisher(ctx, client, c)
				return p != nil
			})
			defer p.Close()
			awaitApplied(t, cluster.Client, openGate(t, cluster.Client), 1)

			fail(primary)
			testbed.Eventually(t, "the failover", func() bool { return errorOf(replica.Try("EXISTS", gate.StateKey)) == nil })
			awaitApplied(t, replica.Client, closeGate(t, replica.Client), 1)
		})
	}
}
