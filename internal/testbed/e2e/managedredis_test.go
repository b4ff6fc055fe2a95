package e2e_test

import (
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/routetest"
)

func TestALoadBalancedAddressGivesTheExactCountOrUnknown(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t, "repl-diskless-sync yes", "repl-diskless-sync-delay 600")
	routetest.Set{Owner: "a", Legacy: 20000}.Write(t, primary.Client)
	empty := redistest.Start(t)
	empty.Do("REPLICAOF", primary.Host, strconv.Itoa(primary.Port))
	for name, order := range map[string][]string{
		"in turn":             {primary.Addr, empty.Addr},
		"after the first few": {primary.Addr, primary.Addr, primary.Addr, primary.Addr, empty.Addr, empty.Addr, empty.Addr},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			balancer := redistest.NewProxy(t, primary.Addr, 0)
			balancer.Spread(order...)
			o := run(t, nil, "scan", "--redis", balancer.Addr)
			if o.Records.Complete {
				o.exits(0).counts(0, 20000, 0)
			} else {
				o.exits(3, "unknown redis-unsettled")
			}
			if empty.Info("cmdstat_scan")+empty.Info("cmdstat_mget")+empty.Info("cmdstat_getrange") != "" {
				o.fail("the empty replica was read")
			}
		})
	}
}

// enterpriseInfo is INFO as Redis Enterprise and Azure Managed Redis give it.
var enterpriseInfo = redistest.InfoEdits{
	"run_id": "fixed", "process_id": "1", "tcp_port": "10000", "master_replid": "", "master_replid2": "", "master_repl_offset": "",
	"maxmemory_policy": "", "slave0": "ip=0.0.0.0,port=0,state=online,offset=0,lag=0",
}

func TestAServiceThatHidesReplicasAndFailovers(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	replica := primary.AddReplica()
	// Other keys make the scan take several pages. Each record costs round trips, since the facade does not pipeline.
	routetest.Set{Owner: "a", Legacy: 500}.Write(t, primary.Client)
	routetest.Batch(t, primary.Client, 4500, func(pipe redis.Pipeliner, i int) { pipe.Set(t.Context(), "other:"+strconv.Itoa(i), "", 0) })
	primary.Do("WAIT", "1", "10000")
	service := redistest.NewFacade(t, primary.Addr, enterpriseInfo)
	run(t, nil, "pin", "--redis", service.Addr).exits(0, "warn redis-unseen").says("hides its replicas", "no replication ID")

	// The cursor goes on in a table with another order, and so misses records.
	service.Observe(redistest.Once(word("scan"), 2, func() redistest.Action {
		_, _ = replica.Try("REPLICAOF", "NO", "ONE")
		service.SwitchTo(replica.Addr)
		return redistest.Forward
	}))
	o := run(t, nil, "scan", "--redis", service.Addr).exits(0, "warn redis-unseen").counts(0, 500, 0)
	if replica.Info("cmdstat_scan") == "" {
		o.fail("the scan ended before the failover")
	}
}

func TestAServerWithoutARunID(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion)
	w.run("apply").exits(0).gate(true, 1)
	service := redistest.NewFacade(t, w.server.Addr, redistest.InfoEdits{"run_id": ""})
	for _, command := range []string{"scan", "pin"} {
		run(t, nil, command, "--redis", service.Addr).exits(3, "unknown redis-mismatch").says("run_id")
	}
	run(t, nil, "status", "--redis", service.Addr).exits(0).gate(true, 1)
	run(t, nil, "explain", "--redis", service.Addr, "absent").exits(1, "fail record-absent")
	run(t, nil, "rollback", "--redis", service.Addr, "--reason", "r").exits(0).gate(false, 2)
}
