//go:build chaos

package e2e_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/stockfleet"
)

// siege is the deployment that TestChaosFence strikes: a cluster, or a primary and its replicas under a Sentinel.
type siege struct {
	*stockWorld
	random  *rand.Rand
	servers []*redistest.Server
	grown   int
	admin   redis.UniversalClient

	publisher *stockfleet.Publisher
	// steady sandboxes run throughout. Each brief one is stopped a second or two after its start.
	steady, brief    []stockfleet.VM
	deletes, refused atomic.Int64
	// refusing and unfenced are how long nodes were in those states.
	refusing, unfenced []time.Duration
}

const siegeMaster = "routes"

// siegeConfig keeps the data through a crash, and adds a user that may run only some scripts, and only by SHA.
var siegeConfig = []string{"appendonly yes", "appendfsync no", "user limited on >secret ~sandbox:* +get +del +evalsha"}

func newSiege(t *testing.T, cluster bool, random *rand.Rand) *siege {
	s := &siege{random: random}
	if cluster {
		s.stockWorld = withStockFleet(clustered(t, 1, redistest.Options{Config: siegeConfig}))
		s.servers = slices.Clone(s.cluster.Nodes)
	} else {
		s.stockWorld = withStockFleet(standalone(t, siegeConfig...))
		s.servers = []*redistest.Server{s.server, s.server.AddReplica(), s.server.AddReplica()}
		s.server, s.redisKeys = s.server.AddSentinel(siegeMaster, ""), []string{"sentinel: {master: " + siegeMaster + "}"}
	}
	s.admin = s.connect("127.0.0.1")
	s.client, s.probeKeys, s.topKeys = s.admin, ", timeout: 10s", []string{"fence: {users: [default, limited]}"}
	s.stock.IdleConnections = 0
	s.publisher = s.stock.Publisher(insideHost(0), stockfleet.Fixed)
	s.list(s.publisher)
	for range 20 {
		s.steady = append(s.steady, s.startSandbox(s.admin))
	}
	return s
}

// connect makes a client that follows failovers, on a host's own address.
func (s *siege) connect(host string) redis.UniversalClient {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(host)}}
	options := &redis.UniversalOptions{Addrs: []string{s.server.Addr}, IsClusterMode: s.cluster != nil, Dialer: dialer.DialContext}
	if s.cluster == nil {
		options.MasterName = siegeMaster
	}
	client := redis.NewUniversalClient(options)
	s.t.Cleanup(func() { _ = client.Close() })
	return client
}

// startSandbox backdates the route, so that prune need not wait. A write that fails is not tried again.
func (s *siege) startSandbox(client redis.Cmdable) stockfleet.VM {
	vm := stockfleet.NewVM()
	vm.RanFor = longAgo
	_ = s.publisher.Enter(vm) // only a publisher that has gone refuses
	client.Set(s.t.Context(), vm.Key(), fmt.Sprintf(
		`{"orchestrator_id":%q,"orchestrator_ip":%q,"execution_id":%q,"lifecycle_id":%q,"sandbox_started_at":%q,"sandbox_max_length_in_hours":%d}`,
		s.publisher.Instance, insideHost(0), vm.Execution, vm.Lifecycle, time.Now().Add(-longAgo).UTC().Format(time.RFC3339), vm.MaxHours,
	), time.Duration(vm.MaxHours)*time.Hour-longAgo)
	return vm
}

// runSandboxes starts and stops sandboxes as a stock publisher does, which never repeats a delete.
func (s *siege) runSandboxes() (stop func()) {
	client, script := s.connect(insideHost(0)), redis.NewScript(scriptWithFix.Source)
	return repeatUntilStopped(s.t, 20*time.Millisecond, func() {
		if s.brief = append(s.brief, s.startSandbox(client)); len(s.brief) <= 50 {
			return
		}
		vm := s.brief[0]
		s.brief = s.brief[1:]
		s.publisher.Leave(vm)
		s.deletes.Add(1)
		if err := script.Run(s.t.Context(), client, []string{vm.Key()}, vm.Execution, vm.Lifecycle).Err(); redis.HasErrorPrefix(err, "NOPERM") {
			s.refused.Add(1)
		}
	})
}

func (s *siege) withRole(role string) []*redistest.Server {
	return slices.DeleteFunc(slices.Clone(s.servers), func(node *redistest.Server) bool { return node.Info("role") != role })
}

// requireOnePruneIsEnough returns how many orphans there were.
func (s *siege) requireOnePruneIsEnough() int {
	routes := func() (live, orphans int) {
		for _, node := range s.withRole("master") {
			keys, err := node.Client.Keys(s.t.Context(), catalog.DefaultPrefix+"*").Result()
			check(s.t, err)
			for _, key := range keys {
				if slices.ContainsFunc(slices.Concat(s.steady, s.brief), func(vm stockfleet.VM) bool { return vm.Key() == key }) {
					live++
				} else {
					orphans++
				}
			}
		}
		return live, orphans
	}
	live, orphans := routes()
	pruned := s.run("prune", "--yes", "--backup", newBackup(s.t)).exits(0)
	if liveNow, left := routes(); liveNow != live || left > 0 {
		pruned.fail("%d live routes became %d, and %d of %d orphans are left", live, liveNow, left, orphans)
	}
	return orphans
}

// crash restarts a node. A replica that never saved its configuration is told its primary again.
func (s *siege) crash(node *redistest.Server) {
	if port := node.Info("master_port"); s.cluster == nil && port != "" {
		node.Restart("--replicaof", node.Host, port)
		return
	}
	node.Restart()
}

func (s *siege) addNode() *redistest.Server {
	if s.cluster != nil {
		return s.cluster.AddShard()
	}
	return s.withRole("master")[0].AddReplica()
}

func (s *siege) failOver() {
	replicas := s.withRole("slave")
	port := replicas[s.random.IntN(len(replicas))].Info("master_port")
	primary := s.servers[slices.IndexFunc(s.servers, func(node *redistest.Server) bool { return strconv.Itoa(node.Port) == port })]
	s.t.Logf("fail %s over", primary.Addr)
	if s.cluster != nil {
		s.cluster.Failover(primary)
		return
	}
	testbed.Eventually(s.t, "Sentinel to fail over", func() bool {
		if s.sentinelsPrimary() != primary {
			return true
		}
		_, _ = s.server.Try("SENTINEL", "FAILOVER", siegeMaster) // it is refused while one is under way
		return false
	})
}

func (s *siege) sentinelsPrimary() *redistest.Server {
	named := s.server.Do("SENTINEL", "GET-MASTER-ADDR-BY-NAME", siegeMaster)
	return s.servers[slices.IndexFunc(s.servers, func(node *redistest.Server) bool { return named == fmt.Sprint([]any{node.Host, node.Port}) })]
}

// settle waits until every node has its data, and all agree on the primaries.
func (s *siege) settle() {
	if s.cluster != nil {
		s.cluster.Settle()
	}
	testbed.Eventually(s.t, "the nodes to settle", func() bool {
		if slices.ContainsFunc(s.servers, func(node *redistest.Server) bool { return node.Info("loading") != "0" }) {
			return false
		}
		if s.cluster != nil {
			return true
		}
		// A failover would leave behind a replica that Sentinel has not learnt of yet.
		replicas, known := strconv.Itoa(len(s.servers)-1), s.server.Do("SENTINEL", "MASTER", siegeMaster)
		sentinelReady := strings.Contains(known, "num-slaves "+replicas+" ") && !strings.Contains(known, "failover_in_progress")
		syncing := slices.ContainsFunc(s.servers, func(node *redistest.Server) bool { return node.Info("master_link_status") == "down" })
		return sentinelReady && !syncing && s.sentinelsPrimary().Info("connected_slaves") == replicas && len(s.withRole("master")) == 1
	})
}
