package e2e_test

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/certtest"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/routetest"
)

func nowhere() string { return "127.0.0.1:" + strconv.Itoa(testbed.FreePort()) }

func TestUnreachableRedis(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion)
	w.server.Kill()
	for _, args := range [][]string{{"scan"}, {"pin"}, {"verify"}, {"preflight"}, {"apply"}, {"status"}, {"rollback", "--reason", "r"}, {"explain", "x"}} {
		want := []string{"unknown redis-unreachable"}
		if args[0] == "rollback" {
			want = append(want, "unknown fence-left") // what it could not undo
		}
		if o := w.run(args...).exits(3, want...).says(w.server.Addr); len(o.Findings) != len(want) {
			o.fail("want one finding for one fault")
		}
	}
	w.run("rollback", "--reason", "r", "--format", "text").exits(3).says("The gate may still be open")
}

func TestStandaloneWithChainedReplicas(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion)
	primary, replica := w.server, w.server.AddReplica()
	chained := replica.AddReplica()
	for _, w.server = range []*redistest.Server{primary, chained} {
		if o := w.run("apply").exits(0).counts(2, 2, 0).pinned(3); o.Records.Shards[0].Addr != primary.Addr {
			o.fail("want the primary scanned")
		}
	}

	// The replica answers in the place of the one behind it.
	w.server, w.redisKeys = primary, []string{fmt.Sprintf("address_map: {%q: %q}", chained.Addr, replica.Addr)}
	w.run("pin").exits(3, "unknown redis-mismatch")

	// A replica whose primary is gone holds data of unknown age.
	w.server, w.redisKeys = replica, nil
	primary.Kill()
	w.run("scan").exits(3, "unknown redis-unreachable").says(primary.Addr)
}

func TestReplicaInItsFirstSyncIsNotScanned(t *testing.T) {
	t.Parallel()
	w := standalone(t, "repl-diskless-sync yes", "repl-diskless-sync-delay 600").publishers(newVersion)
	empty := redistest.Start(t)
	empty.Do("REPLICAOF", w.server.Host, strconv.Itoa(w.server.Port))
	w.server = empty
	if o := w.run("scan").exits(3); o.Records.Complete {
		o.fail("want an incomplete scan")
	}
}

func TestDatabaseNumberAndIPv6(t *testing.T) {
	t.Parallel()
	w := around(t, redistest.StartWith(t, redistest.Options{Host: "::1"}))
	w.server.AddReplica()
	third := redis.NewClient(&redis.Options{Addr: w.server.Addr, DB: 3})
	defer third.Close()
	routetest.Set{Owner: "a", Legacy: 2}.Write(t, third)
	run(t, nil, "scan", "--redis", w.server.Addr).counts(0, 0, 0)
	run(t, nil, "scan", "--redis", "redis://"+w.server.Addr+"/3").exits(0).counts(0, 2, 0)
	run(t, nil, "scan", "--redis", "redis://"+w.server.Addr+"/99").exits(3).says("out of range")
	run(t, nil, "pin", "--redis", w.server.Addr).exits(0).pinned(2)

	clustered(t, 0, redistest.Options{Host: "::1"}).publishers(newVersion).run("apply").exits(0).pinned(3)
}

func TestPasswords(t *testing.T) {
	t.Parallel()
	w := around(t, redistest.StartWith(t, redistest.Options{Password: password}))
	w.run("status").exits(3, "unknown redis-auth")
	run(t, variables{"REDIS_URL": w.server.Addr, "REDIS_PASSWORD": password}, "status").exits(0)
	run(t, variables{"REDIS_CLUSTER_URL": "redis://:" + password + "@" + w.server.Addr}, "status").exits(0)
	w.redisKeys = []string{"password_file: " + file(t, "password", password+"\r\n")}
	w.run("status").exits(0)
	w.redisKeys = []string{"password_env: NOT_SET"}
	w.run("status").exits(2).says("NOT_SET")
}

func TestSentinel(t *testing.T) {
	t.Parallel()
	primary := redistest.StartWith(t, redistest.Options{Password: password})
	replica := primary.AddReplica()
	sentinel := primary.AddSentinel("routes", "sentinels-own")
	w := around(t, primary).publishers(newVersion)
	w.server = sentinel
	w.redisKeys = []string{"password_env: FOR_REDIS", "sentinel: {master: routes, password_env: FOR_SENTINEL}"}

	w.env = variables{"FOR_REDIS": password, "FOR_SENTINEL": password}
	w.run("scan").exits(3, "unknown redis-auth").says("Sentinel " + sentinel.Addr + " rejected")
	w.env = variables{"FOR_REDIS": "sentinels-own", "FOR_SENTINEL": "sentinels-own"}
	w.run("scan").exits(3, "unknown redis-auth").says("Redis " + primary.Addr + " rejected")
	run(t, variables{"REDIS_PASSWORD": "sentinels-own"}, "scan", "--redis", sentinel.Addr).exits(3).says("is a Sentinel")

	// The Sentinel learns of this replica only seconds later.
	late := primary.AddReplica()
	w.env["FOR_REDIS"] = password
	w.run("apply").exits(0).counts(2, 2, 0).pinned(3).gate(true, 1)
	late.Do("CONFIG", "SET", "replica-priority", "0")

	testbed.Eventually(t, "a failover to begin", func() bool {
		_, err := sentinel.Try("SENTINEL", "FAILOVER", "routes")
		return err == nil
	})
	testbed.Eventually(t, "a scan of the new primary", func() bool {
		o := w.run("scan")
		return o.code == 0 && o.counts(2, 2, 0).Records.Shards[0].Addr == replica.Addr
	})
	w.run("status").exits(0).gate(true, 1)
	primary.Kill()
	w.run("pin").exits(3).says(primary.Addr)

	w.redisKeys[1] = "sentinel: {master: other, password_env: FOR_SENTINEL}"
	w.run("scan").exits(3, "unknown redis-mismatch").says("no master named")
}

func TestTLS(t *testing.T) {
	t.Parallel()
	ca := certtest.NewCA(t)
	me := ca.Issue(t, "operator")
	w := around(t, redistest.StartWith(t, redistest.Options{CA: ca, CertNames: []string{"cache.test"}, Config: []string{"tls-auth-clients yes"}}))
	for settings, code := range map[string]int{
		"true": 3,
		fmt.Sprintf("{ca_file: %s, cert_file: %s, key_file: %s}", ca.CertFile, me.CertFile, me.KeyFile):                          3,
		fmt.Sprintf("{ca_file: %s, server_name: cache.test}", ca.CertFile):                                                       3,
		fmt.Sprintf("{ca_file: %s, server_name: cache.test, cert_file: %s, key_file: %s}", ca.CertFile, me.CertFile, me.KeyFile): 0,
	} {
		w.redisKeys = []string{"tls: " + settings}
		if o := w.run("status").exits(code); code != 0 {
			o.says("cert")
		}
	}
	w.redisKeys = nil
	w.run("status").exits(3).says("TLS")
}

func TestAPasswordMeantForTLSIsNotSentWithoutIt(t *testing.T) {
	t.Parallel()
	w := standalone(t)
	production := variables{"REDIS_TLS_ENABLED": "true", "REDIS_PASSWORD": "hunter2"}
	throwaway := "redis://" + w.server.Addr
	run(t, production, "pin", "--redis", throwaway).exits(0)

	w.server.Do("CONFIG", "SET", "requirepass", "hunter2")
	run(t, production, "pin", "--redis", throwaway).exits(3).says("No password was sent")
	run(t, variables{"REDIS_PASSWORD": "hunter2"}, "pin", "--redis", throwaway).exits(0)
}

func TestManagedClusters(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ certificate, seed string }{
		"the certificate names only the seed host": {"localhost", "localhost"},
		"the certificate names the nodes' IPs":     {"127.0.0.1", "127.0.0.1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ca := certtest.NewCA(t)
			w := clustered(t, 0, redistest.Options{CA: ca, CertNames: []string{c.certificate}, Password: password}).publishers(newVersion)
			env := variables{
				"REDIS_CLUSTER_URL": c.seed + ":" + strconv.Itoa(w.server.Port), "REDIS_PASSWORD": password,
				"REDIS_TLS_ENABLED": "true", "REDIS_TLS_CA_BASE64": base64.StdEncoding.EncodeToString([]byte(read(t, ca.CertFile))),
			}
			run(t, env, "scan").exits(0).counts(2, 2, 0)
			run(t, env, "pin").exits(0).pinned(3)
			env["REDIS_TLS_CA_BASE64"] = base64.StdEncoding.EncodeToString([]byte(read(t, certtest.NewCA(t).CertFile)))
			run(t, env, "scan").exits(3, "unknown redis-tls")
		})
	}
}

func TestAddressMap(t *testing.T) {
	t.Parallel()
	w := clustered(t, 0, redistest.Options{}).publishers(newVersion)
	hidden, announced := w.cluster.Nodes[1], nowhere()
	hidden.Do("CONFIG", "SET", "cluster-announce-port", announced[len("127.0.0.1:"):])
	hidden.Do("CONFIG", "SET", "cluster-announce-bus-port", strconv.Itoa(hidden.Port+10000))
	testbed.Eventually(t, "the new address to spread", func() bool { return w.run("scan").code == 3 })
	w.run("scan").exits(3, "unknown redis-unreachable").says(announced, "address_map")

	w.redisKeys = []string{fmt.Sprintf("address_map: {%q: %q}", announced, w.cluster.Nodes[2].Addr)}
	w.run("scan").exits(3, "unknown redis-mismatch")
	w.redisKeys = []string{fmt.Sprintf("address_map: {%q: %q}", announced, hidden.Addr)}
	w.run("apply").exits(0).counts(2, 2, 0).pinned(3)
}

func TestDeadNodesThatServeNoSlots(t *testing.T) {
	t.Parallel()
	w := clustered(t, 1, redistest.Options{}).publishers(newVersion)
	replica, former := w.cluster.Nodes[4], w.cluster.Nodes[2]
	heir := w.cluster.ReplicaOf(former)
	former.Do("WAIT", "1", "10000")
	replica.Kill()
	former.Kill()
	heir.Do("CLUSTER", "FAILOVER", "TAKEOVER")
	testbed.Eventually(t, "a complete scan", func() bool { return w.run("scan").code == 0 })

	w.run("scan").exits(0).counts(2, 2, 0)
	w.run("apply").exits(3, "unknown redis-unreachable").says(replica.Addr, former.Addr, "redis.replicas").gate(false, 0)
	w.redisKeys = []string{"replicas: optional"}
	w.run("apply").exits(0, "warn redis-unreachable").gate(true, 1)

	heir.Kill()
	w.run("pin").exits(3, "unknown redis-unreachable")
}

func TestAReplicaThatAnswersAsAPrimaryIsNeverOptional(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion)
	replica := w.server.AddReplica()
	w.redisKeys = []string{"replicas: optional", fmt.Sprintf("address_map: {%q: %q}", replica.Addr, redistest.Start(t).Addr)}
	w.run("apply").exits(3, "unknown redis-unsettled").says("answers as a primary")
}

// unlink keeps a replica running and away from its primary.
func unlink(t *testing.T, replica *redistest.Server) {
	replica.Do("CONFIG", "SET", "masteruser", "nobody")
	replica.Do("CONFIG", "SET", "masterauth", "wrong")
	replica.Do("CLIENT", "KILL", "TYPE", "master")
	testbed.Eventually(t, "the link to drop", func() bool { return replica.Info("master_link_status") == "down" })
}

func TestAReplicaWhoseLinkIsDown(t *testing.T) {
	t.Parallel()
	w := standalone(t)
	w.server = w.server.AddReplica()
	run(t, nil, "pin", "--redis", "localhost:"+strconv.Itoa(w.server.Port)).exits(0).pinned(2)
	unlink(t, w.server)
	w.run("pin").exits(0).pinned(2)

	w = clustered(t, 1, redistest.Options{})
	unlink(t, w.cluster.ReplicaOf(w.cluster.PrimaryOf(gate.StateKey)))
	w.run("rollback", "--reason", "r").exits(0, "warn gate-unreplicated")
}

func TestRollbackThroughASentinelThatLags(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	replica := primary.AddReplica()
	w := around(t, primary.AddSentinel("routes", ""))
	w.redisKeys = []string{"sentinel: {master: routes}"}
	testbed.Eventually(t, "the Sentinel to see the replica", func() bool { return w.server.Do("SENTINEL", "REPLICAS", "routes") != "[]" })
	// A Sentinel undoes a promotion that it did not make; this keeps it from that.
	replica.Do("REPLICAOF", "NO", "ONE")
	replica.Do("ACL", "SETUSER", "default", "-replicaof", "-slaveof")
	w.run("rollback", "--reason", "r").exits(3, "unknown redis-unsettled").says("will be lost")
}
