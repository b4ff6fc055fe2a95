package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/testbed/redistest"
)

func TestLateDeletesAcrossAFailover(t *testing.T) {
	t.Parallel()
	proveFence(t, 1, 600)
}

// proveFence has old publishers return after the gate has opened, and send a late delete for each
// of a number of live routes. It does so behind the fence, and then on the same cluster without it.
func proveFence(t *testing.T, seed uint64, routes int) {
	f, ok := fencedFleet(clustered(t, 1, redistest.Options{}))
	if !ok {
		return
	}
	run := lateDeletes{stockFleet: f, routes: routes, random: rand.New(rand.NewPCG(seed, 0))}
	run.writeRoutes()

	f.run("apply").exits(0).gate(true, 1)
	behind := run.acrossFailover()
	t.Logf("with the fence: %+v", behind)
	if behind.lost > 0 || behind.refused != behind.sent || behind.otherErrors > 0 || behind.otherCalls == 0 {
		t.Error("want every late delete refused, no route lost, and no error for the other service")
	}
	if answer := redis.NewScript(scriptWithFix.Source).Run(t.Context(), f.client, []string{liveKey(0)}, liveExecution(0), "live"); answer.Val() != int64(1) {
		t.Errorf("a current publisher's delete: %v", answer)
	}

	f.rollBackWithoutPlan().exits(0)
	run.writeRoutes()
	without := run.acrossFailover()
	t.Logf("without the fence: %+v", without)
	if without.lost == 0 {
		t.Error("want routes lost without the fence, or this test cannot see the fault")
	}
}

const oldHosts = 4

func oldHost(i int) string       { return fmt.Sprint("127.0.3.", i+1) }
func liveKey(i int) string       { return fmt.Sprintf("%si%020d", catalog.DefaultPrefix, i) }
func liveExecution(i int) string { return fmt.Sprint("execution-", i) }

type lateDeletes struct {
	stockFleet
	routes int
	random *rand.Rand
}

// lateDeleteTally counts only the late deletes that Redis answered.
type lateDeleteTally struct{ sent, refused, lost, otherCalls, otherErrors int64 }

// eachRoute queues a command for every route, and returns the commands once they have run.
func (l lateDeletes) eachRoute(queue func(pipe redis.Pipeliner, i int)) []redis.Cmder {
	commands, err := l.client.Pipelined(context.Background(), func(pipe redis.Pipeliner) error {
		for i := range l.routes {
			queue(pipe, i)
		}
		return nil
	})
	check(l.t, err)
	return commands
}

// writeRoutes stores the routes of replacement VMs, each of which kept its predecessor's execution ID.
func (l lateDeletes) writeRoutes() {
	owner := l.fleet[0]
	l.eachRoute(func(pipe redis.Pipeliner, i int) {
		pipe.Set(context.Background(), liveKey(i), fmt.Sprintf(
			`{"orchestrator_id":%q,"orchestrator_ip":%q,"execution_id":%q,"lifecycle_id":"live","sandbox_started_at":%q,"sandbox_max_length_in_hours":1}`,
			owner.Info().Instance, owner.IP(), liveExecution(i), time.Now().UTC().Format(time.RFC3339)), time.Hour)
	})
}

// clientOn connects from a host's own address, as the default user.
func (l lateDeletes) clientOn(host string) *redis.ClusterClient {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(host)}}
	return redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{l.server.Addr}, Dialer: dialer.DialContext, ReadTimeout: time.Minute})
}

// acrossFailover sends a third of the deletes, keeps sending while a shard fails over, and then sends the last third.
func (l lateDeletes) acrossFailover() lateDeleteTally {
	var sent, refused, otherCalls, otherErrors atomic.Int64
	var next, limit atomic.Int64
	order := l.random.Perm(l.routes)
	oldDelete := redis.NewScript(scriptBeforeFix.Source)
	var clients []*redis.ClusterClient
	for i := range oldHosts {
		clients = append(clients, l.clientOn(oldHost(i)))
		defer clients[i].Close()
	}
	// send has every old publisher delete routes, round and round, until limit deletes have been started.
	send := func() {
		var publishers sync.WaitGroup
		for _, client := range clients {
			publishers.Go(func() {
				for next.Load() < limit.Load() {
					route := order[(next.Add(1)-1)%int64(l.routes)]
					err := oldDelete.Run(context.Background(), client, []string{liveKey(route)}, liveExecution(route)).Err()
					if err != nil && !redis.HasErrorPrefix(err, "NOPERM") {
						l.t.Errorf("a late delete: %v", err)
						return
					}
					sent.Add(1)
					if err != nil {
						refused.Add(1)
					}
				}
			})
		}
		publishers.Wait()
	}

	ctx, stop := context.WithCancel(context.Background())
	var background sync.WaitGroup
	end := func() {
		stop()
		limit.Store(0)
		background.Wait()
	}
	defer end()
	background.Go(func() {
		client := l.clientOn("127.0.4.1")
		defer client.Close()
		count := redis.NewScript("return redis.call('INCR', KEYS[1])")
		for ctx.Err() == nil {
			key := fmt.Sprint("sandbox:storage:", otherCalls.Add(1)%100)
			err := count.Run(ctx, client, []string{key}).Err()
			if err != nil && !errors.Is(err, context.Canceled) {
				otherErrors.Add(1)
				l.t.Logf("the other service: %v", err)
			}
		}
	})

	third := int64(l.routes / 3)
	limit.Store(third)
	send()

	limit.Store(1 << 62)
	duringFailover := make(chan struct{})
	background.Go(func() {
		defer close(duringFailover)
		send()
	})
	primaries := l.cluster.Primaries()
	l.cluster.Failover(primaries[l.random.IntN(len(primaries))])
	limit.Store(0)
	<-duringFailover

	limit.Store(max(int64(l.routes), next.Load()+third))
	send()
	end()

	tally := lateDeleteTally{sent: sent.Load(), refused: refused.Load(), otherCalls: otherCalls.Load(), otherErrors: otherErrors.Load()}
	for _, exists := range l.eachRoute(func(pipe redis.Pipeliner, i int) { pipe.Exists(context.Background(), liveKey(i)) }) {
		tally.lost += 1 - exists.(*redis.IntCmd).Val()
	}
	return tally
}
