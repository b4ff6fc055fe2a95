//go:build bench

package e2e_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/testbed/redistest"
)

// BenchmarkFenceUpkeep measures `watch --repin` on a fenced cluster of three primaries: what it adds to the
// CPU time of the busiest node, and how soon it reloads a flushed script while the gate's primary hangs.
func BenchmarkFenceUpkeep(b *testing.B) {
	const span, flushes = 15 * time.Second, 20
	f, ok := idleFencedFleet(clustered(b, 0, redistest.Options{}))
	if !ok {
		b.Fatal("this benchmark needs Redis 7 or later")
	}
	f.run("apply").exits(0)
	percentOfACore := func() []float64 {
		var used []float64
		for _, node := range f.nodes() {
			used = append(used, node.CPUTime().Seconds())
		}
		time.Sleep(span)
		for i, node := range f.nodes() {
			used[i] = 100 * (node.CPUTime().Seconds() - used[i]) / span.Seconds()
		}
		return used
	}
	idle := percentOfACore()
	f.repin()
	added := percentOfACore()
	for i := range added {
		added[i] -= idle[i]
	}

	hung := f.cluster.PrimaryOf(gate.StateKey)
	hung.Freeze()
	defer hung.Thaw()
	random := rand.New(rand.NewPCG(1, 0))
	var took []float64
	for i := range flushes {
		time.Sleep(time.Duration(random.IntN(2000)) * time.Millisecond)
		node, began := f.nodesBut(hung)[i%2], time.Now()
		node.Do("SCRIPT", "FLUSH")
		f.awaitScript(node, scriptWithFix)
		took = append(took, time.Since(began).Seconds())
	}
	slices.Sort(took)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(slices.Max(idle), "idle-%core")
	b.ReportMetric(slices.Max(added), "added-%core")
	b.ReportMetric(took[flushes/2], "median-reload-s")
	b.ReportMetric(took[flushes-1], "longest-reload-s")
}
