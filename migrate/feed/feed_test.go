package feed

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/route"
	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/routetest"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/plans/connect"
)

var everyRecord = scan.Options{Prefix: catalog.DefaultPrefix, Expiries: true}

func open(t *testing.T, conn connect.Redis) *Feed {
	pool := shards.Open(t.Context(), conn)
	f := New(pool, catalog.DefaultPrefix, true)
	t.Cleanup(pool.Close)
	t.Cleanup(f.Close)
	return f
}

func mustScan(t *testing.T, f *Feed) {
	t.Helper()
	census := f.Scan(t.Context(), everyRecord)
	if !census.Complete || !f.Mirrors() {
		t.Fatal(census.Findings(), f.Unfollowed())
	}
}

func countsOf(census scan.Census) map[string]scan.Counts {
	counts := map[string]scan.Counts{"all": census.Counts}
	for _, owner := range census.Owners {
		counts[owner.ID] = owner.Counts
	}
	for _, shard := range census.Shards {
		counts[shard.Addr] = shard.Counts
	}
	return counts
}

func TestTheMirrorCountsAsAScanDoesAfterChurn(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 3, 0, redistest.Options{})
	set := routetest.Set{Name: "churn", Owners: 5, IP: "127.0.0.1", Lifecycle: 3000, Legacy: 3000}
	set.Write(t, cluster.Client)
	f := open(t, connect.Redis{Addr: cluster.Nodes[0].Addr})

	var churn sync.WaitGroup
	churn.Go(func() {
		random := rand.New(rand.NewPCG(1, 2))
		for range 4000 {
			key := set.Key(random.IntN(7000))
			value := fmt.Sprintf(`{"orchestrator_id":"owner-%d","execution_id":"e"}`, random.IntN(3))
			var err error
			switch random.IntN(4) {
			case 0:
				err = cluster.Client.Del(t.Context(), key).Err()
			case 1:
				err = cluster.Client.Set(t.Context(), key, "not JSON", 0).Err()
			default:
				err = cluster.Client.Set(t.Context(), key, value, time.Hour).Err()
			}
			if err != nil {
				t.Error(err)
			}
		}
	})
	slow := everyRecord
	slow.Rate = 20_000
	census := f.Scan(t.Context(), slow)
	churn.Wait()
	if !census.Complete || !f.CatchUp(t.Context()) {
		t.Fatal(census.Findings(), f.Unfollowed())
	}
	mirrored, _ := f.Census(time.Now())
	scanned := scan.Run(t.Context(), f.pool, everyRecord).Census
	if !reflect.DeepEqual(countsOf(mirrored), countsOf(scanned)) || scanned.Total == 0 {
		t.Errorf("the mirror has %v, and a scan finds %v", countsOf(mirrored), countsOf(scanned))
	}
}

func TestAnOwnerIsSeenAfterItsRecordHasGone(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	f := open(t, connect.Redis{Addr: server.Addr})
	mustScan(t, f)
	set := routetest.Set{Name: "brief", Owner: "brief", IP: "127.0.0.2", Legacy: 1, Age: routetest.JustWritten}
	set.Write(t, server.Client)
	<-f.News()
	server.Do("DEL", set.Key(0))
	if !f.CatchUp(t.Context()) {
		t.Fatal("the feed broke")
	}

	census, _ := f.Census(time.Now())
	owners := map[route.Owner]route.Holdings{}
	f.AddWriters(owners, time.Now())
	if census.Total != 0 || len(owners) != 1 || time.Since(owners[route.Owner{ID: "brief", IP: "127.0.0.2"}].LastLegacyWrite) > time.Minute {
		t.Fatalf("got %d records and the owners %+v", census.Total, owners)
	}
	f.AddWriters(owners, time.Now().Add(2*legacyWriterKeptFor))
	left := map[route.Owner]route.Holdings{}
	if f.AddWriters(left, time.Now()); len(left) > 0 {
		t.Errorf("still remembers %+v", left)
	}
}

func TestEveryBreakAsksForAScan(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	f := open(t, connect.Redis{Addr: server.Addr})
	for name, strike := range map[string]func(){
		"a flush":           func() { server.Do("FLUSHALL") },
		"a swap":            func() { server.Do("SWAPDB", "0", "1") },
		"a lost connection": func() { server.Do("CLIENT", "KILL", "TYPE", "pubsub") },
		"a restart":         func() { server.Kill(); server.Restart() },
		"a burst": func() {
			server.Do("EVAL", "for i = 0, ARGV[2] do redis.call('SET', ARGV[1] .. i, '', 'PX', 1) end return 1", "0", catalog.DefaultPrefix, fmt.Sprint(maxUnread))
		},
		"a huge key": func() { server.Do("SET", catalog.DefaultPrefix+strings.Repeat("k", scan.MaxKey), "", "PX", "1") },
	} {
		testbed.Eventually(t, "a quiet server", func() bool { return server.Do("DBSIZE") == "0" })
		mustScan(t, f)
		if !f.CatchUp(t.Context()) {
			t.Fatalf("the feed broke before %s", name)
		}
		strike()
		if f.CatchUp(t.Context()) || f.Mirrors() {
			t.Errorf("the feed outlasted %s", name)
		}
	}
}

func TestADeniedFeedSaysSoAndScans(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	routetest.Set{Name: "s", Legacy: 3}.Write(t, server.Client)
	for _, denial := range []string{"-client", "-ping", "-subscribe"} {
		server.Do("ACL", "SETUSER", "plain", "on", ">secret", "~*", "allchannels", "+@all", denial)
		f := open(t, connect.Redis{Addr: server.Addr, Username: "plain", Password: "secret"})
		census := f.Scan(t.Context(), everyRecord)
		why := f.Unfollowed()
		if census.Total != 3 || f.Mirrors() || why == nil || Unfollowed(*why).Level != finding.Warn {
			t.Errorf("%s: got %d records and %+v", denial, census.Total, why)
		}
	}
}
