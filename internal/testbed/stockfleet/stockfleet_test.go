package stockfleet_test

import (
	"strings"
	"testing"
	"time"

	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/stockfleet"
)

func TestOnlyAnOldPublisherDeletesAReplacementsRoute(t *testing.T) {
	fleet := stockfleet.New(t, redistest.Start(t))
	old, fixed := fleet.Publisher("127.0.5.1", stockfleet.Old), fleet.Publisher("127.0.5.2", stockfleet.Fixed)
	stopped := stockfleet.NewVM()
	fixed.Write(stopped.Replacement(), 0)

	deleted, err := fixed.Delete(stopped)
	expect.NoError(t, err)
	expect.Equal(t, "deleted by the fixed release", deleted, false)
	deleted, err = old.Delete(stopped)
	expect.NoError(t, err)
	expect.Equal(t, "deleted by the old release", deleted, true)
}

func TestAnOldPublishersRecords(t *testing.T) {
	server := redistest.Start(t)
	old := stockfleet.New(t, server).Publisher("127.0.5.1", stockfleet.Old)
	vm := stockfleet.NewVM()
	for _, placed := range []bool{false, true} {
		vm.Placed = placed
		old.Write(vm, time.Hour)
		expect.Equal(t, "a lifecycle ID", strings.Contains(server.Do("GET", vm.Key()), "lifecycle_id"), placed)
	}
	expect.Equal(t, "the TTL", server.Client.TTL(t.Context(), vm.Key()).Val().Round(time.Hour), 23*time.Hour)
	vm.MaxHours = 0
	old.Write(vm, time.Hour)
	expect.Equal(t, "the TTL without a maximum length", server.Do("TTL", vm.Key()), "-1")
}

func TestAPublisherIsConnectedToEveryNodeUntilItDies(t *testing.T) {
	cluster := redistest.StartCluster(t, 3, 0, redistest.Options{})
	p := stockfleet.New(t, cluster.Nodes[0]).Publisher("127.0.5.1", stockfleet.Old)
	connections := func(node *redistest.Server) int { return strings.Count(node.Do("CLIENT", "LIST"), " addr=127.0.5.1:") }
	p.ClosePort()
	for _, node := range cluster.Nodes {
		testbed.Eventually(t, "ten connections", func() bool { return connections(node) >= 10 })
	}
	p.Die()
	for _, node := range cluster.Nodes {
		testbed.Eventually(t, "no connections", func() bool { return connections(node) == 0 })
	}
}
