package shards

import (
	"testing"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/plans/connect"
)

func TestAddressesMustAgree(t *testing.T) {
	t.Parallel()
	primary, stranger := redistest.Start(t), redistest.Start(t)
	replica := primary.AddReplica()
	cluster := redistest.StartCluster(t, 2, 0, redistest.Options{}).Nodes
	otherCluster := redistest.StartCluster(t, 1, 0, redistest.Options{}).Nodes
	listing := func(first, second *redistest.Server) *Pool {
		return open(t, connect.Redis{Addr: first.Addr, MoreSeeds: []string{nowhere(), second.Addr}})
	}
	sound(t, listing(primary, replica), 2)
	sound(t, listing(replica, primary), 2)
	sound(t, listing(cluster[0], cluster[1]), 2)
	for _, pair := range [][2]*redistest.Server{{primary, stranger}, {stranger, replica}, {cluster[0], primary}, {cluster[0], otherCluster[0]}} {
		only(t, listing(pair[0], pair[1]).Discover(t.Context(), Primaries).Faults, finding.Unknown, "different deployments")
	}
}

func TestSentinelsMustAgree(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	first, second, stale := primary.AddSentinel("routes", ""), primary.AddSentinel("routes", ""), redistest.Start(t).AddSentinel("routes", "")
	sound(t, open(t, connect.Redis{Addr: first.Addr, MoreSeeds: []string{second.Addr}, SentinelMaster: "routes"}), 1)
	split := open(t, connect.Redis{Addr: stale.Addr, MoreSeeds: []string{first.Addr}, SentinelMaster: "routes"})
	only(t, split.Discover(t.Context(), Primaries).Faults, finding.Unknown, "config-epoch")
}

func TestASilentAddressIsHeardOnceItAnswers(t *testing.T) {
	t.Parallel()
	primary, stranger := redistest.Start(t), redistest.Start(t)
	stranger.Freeze()
	pool := open(t, connect.Redis{Addr: primary.Addr, MoreSeeds: []string{stranger.Addr}})
	sound(t, pool, 1)
	if !pool.witnesses[1].silent.Load() {
		t.Error("the next discovery would wait for the frozen server again")
	}
	stranger.Thaw()
	testbed.Eventually(t, "the objection", func() bool { return len(pool.Discover(t.Context(), Primaries).Faults) > 0 })
}
