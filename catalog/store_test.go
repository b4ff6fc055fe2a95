package catalog_test

import (
	"errors"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/internal/testbed/gatetest"
	"example.com/routegate/internal/testbed/redistest"
)

var owner = catalog.Owner{ExecutionID: "e", LifecycleID: "l", OrchestratorID: "o"}

func ownedRecord() catalog.Record {
	return catalog.Record{
		OrchestratorID: "o", OrchestratorIP: "127.0.0.7", ExecutionID: "e", LifecycleID: "l",
		StartedAt: time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC), MaxLengthInHours: 24,
		NetworkPlacement: []byte(`{"slot":12345678901234567890,"z":[null]}`),
	}
}

func TestStoreRoundTrip(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	store := catalog.NewStore(server.Client, catalog.WithPrefix("r:"), catalog.WithTimeout(gatetest.Patient))
	expect.ErrorIs(t, expect.ErrorOf(store.Get(ctx, "s")), catalog.ErrNotFound)

	expect.NoError(t, store.Put(ctx, "s", ownedRecord(), time.Hour))
	expect.Equal(t, "value", server.Do("GET", "r:s"), `{"orchestrator_id":"o","orchestrator_ip":"127.0.0.7","execution_id":"e",`+
		`"lifecycle_id":"l","sandbox_started_at":"2027-01-02T03:04:05Z","sandbox_max_length_in_hours":24,`+
		`"network_placement":{"slot":12345678901234567890,"z":[null]}}`)
	expect.Equal(t, "TTL", server.Client.TTL(ctx, "r:s").Val().Round(10*time.Minute), time.Hour)
	got, err := store.Get(ctx, "s")
	expect.NoError(t, err)
	expect.Equal(t, "record", got, ownedRecord())

	expect.NoError(t, store.Put(ctx, "s", ownedRecord(), 0))
	expect.Equal(t, "TTL", server.Do("TTL", "r:s"), "-1")

	server.Do("SET", "r:s", `{"execution_id":"e","sandbox_started_at":"noon"}`)
	if got, err := store.Get(ctx, "s"); got.ExecutionID != "e" || err == nil || errors.Is(err, catalog.ErrUnverifiable) {
		t.Errorf("a malformed time gave %+v, %v", got, err)
	}
	server.Do("SET", "r:s", `{"execution_id":"e","lifecycle_id":"","orchestrator_ip":"127.0.0.7","sandbox_max_length_in_hours":24}`)
	got, err = store.Get(ctx, "s")
	expect.ErrorIs(t, err, catalog.ErrUnverifiable)
	expect.Equal(t, "what could be read", got, catalog.Record{ExecutionID: "e", OrchestratorIP: "127.0.0.7", MaxLengthInHours: 24})

	server.Do("HSET", "r:hash", "execution_id", "e")
	expect.ErrorIs(t, expect.ErrorOf(store.Get(ctx, "hash")), catalog.ErrUnverifiable)
}

func TestStoreDeleteOutcomes(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	store := newStore(server.Client)
	is := func(want catalog.Outcome) func(catalog.Outcome, error) {
		return func(got catalog.Outcome, err error) {
			t.Helper()
			expect.NoError(t, err)
			expect.Equal(t, "outcome", got, want)
		}
	}
	expect.NoError(t, store.Put(ctx, "s", ownedRecord(), 0))
	is(catalog.Superseded)(store.Delete(ctx, "s", catalog.Owner{ExecutionID: "e", LifecycleID: "old", OrchestratorID: "o"}))
	is(catalog.Superseded)(store.DeleteLegacy(ctx, "s", "e"))
	is(catalog.Deleted)(store.Delete(ctx, "s", owner))
	is(catalog.Absent)(store.Delete(ctx, "s", owner))

	expect.NoError(t, store.Put(ctx, "s", catalog.Record{ExecutionID: "e"}, 0))
	is(catalog.Unverifiable)(store.Delete(ctx, "s", owner))
	is(catalog.Superseded)(store.DeleteLegacy(ctx, "s", "other"))
	is(catalog.Deleted)(store.DeleteLegacy(ctx, "s", "e"))
	expect.Equal(t, "use of EVAL", server.Info("cmdstat_eval"), "")
}

func TestStoreRefusesWithoutCallingRedis(t *testing.T) {
	store := catalog.NewStore(nil)
	for _, o := range []catalog.Owner{
		{LifecycleID: "l", OrchestratorID: "o"}, {ExecutionID: "e", OrchestratorID: "o"}, {ExecutionID: "e", LifecycleID: "l"},
	} {
		expect.ErrorIs(t, expect.ErrorOf(store.Delete(ctx, "s", o)), catalog.ErrIncompleteOwner)
	}
	expect.ErrorIs(t, expect.ErrorOf(store.DeleteLegacy(ctx, "s", "")), catalog.ErrIncompleteOwner)
	for name, err := range map[string]error{
		"no sandbox":        store.Put(ctx, "", ownedRecord(), 0),
		"delete of nothing": expect.ErrorOf(store.Delete(ctx, "", owner)),
		"negative TTL":      store.Put(ctx, "s", ownedRecord(), -1),
		"no execution":      store.Put(ctx, "s", catalog.Record{}, 0),
		"no orchestrator":   store.Put(ctx, "s", catalog.Record{ExecutionID: "e", LifecycleID: "l"}, 0),
		"ID is not UTF-8":   store.Put(ctx, "s", catalog.Record{ExecutionID: "\xff"}, 0),
		"broken placement":  store.Put(ctx, "s", catalog.Record{ExecutionID: "e", NetworkPlacement: []byte(`{`)}, 0),
		"half a surrogate":  store.Put(ctx, "s", catalog.Record{ExecutionID: "e", NetworkPlacement: []byte(`"\ud800"`)}, 0),
	} {
		if err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

// What Get returns, the scripts delete with the IDs that it returned.
func TestGetAgreesWithTheScripts(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	store := newStore(server.Client)
	nested := func(depth int) string { return `"x":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) }
	for fields, want := range map[string]string{
		`"lifecycle_id":"l"`:                     "l",
		`"lifecycle\u005fid":"l"`:                "l",
		`"lifecycle_id":null,"lifecycle_id":"l"`: "l",
		`"lifecycle_id":"\ud83d\ude00"`:          "\U0001F600",
		`"Lifecycle_ID":"l"`:                     "legacy",
		`"EXECUTION_ID":"other"`:                 "legacy",
		`"x":"\\ud800 \" [["`:                    "legacy",
		`"x":{"lifecycle_id":"l"}`:               "legacy",
		nested(1000):                             "legacy",
		nested(1001):                             "",
		`"lifecycle_id":"l","lifecycle_id":null`: "",
		`"lifecycle_id":null`:                    "",
		`"lifecycle_id":""`:                      "",
		`"lifecycle_id":7`:                       "",
		`"execution_id":null`:                    "",
		`"lifecycle_id":"l","orchestrator_id":1`: "",
		"\"execution_id\":\"\xff\"":              "legacy",
		`"x":"\ud800"`:                           "",
		`"x":"\udc00\ud800"`:                     "",
		`"x":"\ud800\u0041"`:                     "",
	} {
		server.Do("SET", catalog.DefaultPrefix+"s", `{"execution_id":"e","orchestrator_id":"o",`+fields+`}`)
		record, err := store.Get(ctx, "s")
		var outcome catalog.Outcome
		switch want {
		case "":
			expect.ErrorIs(t, err, catalog.ErrUnverifiable)
			expect.NoError(t, expect.ErrorOf(store.Delete(ctx, "s", owner)))
			expect.NoError(t, expect.ErrorOf(store.DeleteLegacy(ctx, "s", "e")))
			expect.Equal(t, fields+" is kept", server.Do("EXISTS", catalog.DefaultPrefix+"s"), "1")
			continue
		case "legacy":
			expect.NoError(t, err)
			outcome, err = store.DeleteLegacy(ctx, "s", record.ExecutionID)
		default:
			expect.NoError(t, err)
			expect.Equal(t, fields, record.LifecycleID, want)
			outcome, err = store.Delete(ctx, "s", record.Owner())
		}
		expect.NoError(t, err)
		expect.Equal(t, fields, outcome, catalog.Deleted)
	}
	for _, value := range []string{``, `null`, `[]`, `"e"`, `{"execution_id":"e","x":NaN}`} {
		server.Do("SET", catalog.DefaultPrefix+"s", value)
		expect.ErrorIs(t, expect.ErrorOf(store.Get(ctx, "s")), catalog.ErrUnverifiable)
	}
}

func TestEmptyScriptCachesInACluster(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 3, 1, redistest.Options{})
	client := connectCluster(t, redis.ClusterOptions{Addrs: []string{cluster.Nodes[0].Addr}, ReadTimeout: gatetest.Patient})
	store := newStore(client)
	const key = catalog.DefaultPrefix + "s"
	deletes := func(when string) {
		t.Helper()
		outcome, err := store.Delete(ctx, "s", owner)
		expect.NoError(t, err)
		expect.Equal(t, when, outcome, catalog.Deleted)
	}
	put := func() {
		t.Helper()
		expect.NoError(t, store.Put(ctx, "s", ownedRecord(), 0))
		for _, node := range cluster.Nodes {
			node.Do("SCRIPT", "FLUSH")
		}
	}

	put()
	deletes("on a new cluster")

	put()
	promoted := cluster.Failover(cluster.PrimaryOf(key))
	deletes("after a failover that the client has not seen")

	put()
	other := cluster.Primaries()[0]
	if other == promoted {
		other = cluster.Primaries()[1]
	}
	slot, _ := strconv.Atoi(promoted.Do("CLUSTER", "KEYSLOT", key))
	cluster.BeginMove(slot, promoted, other)
	deletes("while the slot moves")
	cluster.FinishMove(slot, promoted, other)

	put()
	cluster.ReplicaOf(promoted).Kill()
	deletes("with a dead node elsewhere")

	for _, node := range cluster.Nodes {
		expect.Equal(t, "use of EVAL", node.Info("cmdstat_eval"), "")
	}
}

func TestClusterClientKeepsItsHooksAndSettings(t *testing.T) {
	t.Parallel()
	server := redistest.StartCluster(t, 1, 0, redistest.Options{}).Nodes[0]
	client := connectCluster(t, redis.ClusterOptions{Addrs: []string{server.Addr}, ReadTimeout: gatetest.Patient})
	onCluster, onNode, addedLater := &gatetest.Interceptor{}, &gatetest.Interceptor{}, &gatetest.Interceptor{}
	client.AddHook(onCluster)
	client.OnNewNode(func(node *redis.Client) { node.AddHook(onNode) })
	store := newStore(client)
	expect.NoError(t, store.Put(ctx, "s", ownedRecord(), 0))
	client.AddHook(addedLater)

	for _, hook := range []*gatetest.Interceptor{onCluster, onNode, addedLater} {
		var seen atomic.Bool
		hook.Once("set", func(send func() error) error {
			seen.Store(true)
			return send()
		})
		expect.NoError(t, store.Put(ctx, "s", ownedRecord(), 0))
		expect.Equal(t, "the hook saw the command", seen.Load(), true)
	}
	node, err := client.MasterForKey(ctx, "s")
	expect.NoError(t, err)
	expect.Equal(t, "deadlines were switched on", client.Options().ContextTimeoutEnabled || node.Options().ContextTimeoutEnabled, false)
	expect.NoError(t, client.Ping(ctx).Err())
}

// The clients would wait 5 seconds to connect and a minute for a reply, so returning sooner shows whose timeout held.
func TestTimeoutHoldsOnAnyClient(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 1, 0, redistest.Options{})
	server := cluster.Nodes[0]
	var clients []redis.Cmdable
	for _, deadlines := range []bool{false, true} {
		for _, warm := range []bool{false, true} {
			plain := gatetest.Connect(t, redis.Options{Addr: server.Addr, ContextTimeoutEnabled: deadlines, ReadTimeout: gatetest.Patient})
			sharded := connectCluster(t, redis.ClusterOptions{Addrs: []string{server.Addr}, ContextTimeoutEnabled: deadlines, ReadTimeout: gatetest.Patient})
			if warm {
				expect.NoError(t, errors.Join(plain.Ping(ctx).Err(), sharded.Ping(ctx).Err()))
			}
			clients = append(clients, plain, sharded)
		}
	}
	var stores []*catalog.Store
	for _, client := range clients {
		stores = append(stores, catalog.NewStore(client, catalog.WithTimeout(50*time.Millisecond)))
	}
	server.Freeze()
	defer server.Thaw()
	for i, store := range stores {
		began := time.Now()
		if store.Put(ctx, "s", ownedRecord(), 0) == nil || expect.ErrorOf(store.Delete(ctx, "s", owner)) == nil || expect.ErrorOf(store.Get(ctx, "s")) == nil {
			t.Errorf("client %d: a call to a frozen server succeeded", i)
		}
		if waited := time.Since(began); waited > 4*time.Second {
			t.Errorf("client %d waited %s", i, waited)
		}
	}
}
