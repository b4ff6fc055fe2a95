//go:build chaos

package e2e_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/routetest"
)

var (
	chaosSeed     = flag.Uint64("chaos.seed", 1, "what picks the commands, faults, victims and moments")
	chaosClusters = flag.Int("chaos.clusters", 20, "how many clusters to wear out, in twelve runs each")
)

// moments are requests, and how many of each a run sends at least before its last look at the topology.
var moments = map[string][]moment{
	"scan":  {{"nodes", 3}, {"scan", 7}, {"mget", 7}, {"pttl", 6}},
	"apply": {{"lrange", 1}, {"nodes", 9}, {"scan", 7}, {"mget", 7}, {"pttl", 6}, {"load", 6}, {"exec", 6}},
}

type moment struct {
	request string
	count   int
}

func TestChaos(t *testing.T) {
	var mu sync.Mutex
	tally := map[string]int{}
	t.Cleanup(func() {
		fmt.Printf("seed %d: %d runs (%d scans, %d applies), %d struck; %d pass, %d fail, %d unknown; "+
			"%d wrong counts marked complete, %d false passes, %d records changed\n",
			*chaosSeed, tally["scan"]+tally["apply"], tally["scan"], tally["apply"], tally["struck"], tally["pass"], tally["fail"], tally["unknown"],
			tally["wrong count"], tally["false pass"], tally["changed"])
	})
	for n := range *chaosClusters {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(*chaosSeed, uint64(n)))
			a := newArena(t)
			if n%2 == 1 {
				// One record on one shard is all that gives this publisher away.
				old := a.unlisted("127.0.2.1:0", oldVersion)
				a.publisherKeys = []string{fmt.Sprintf("probe: {type: grpc, port: %d}", old.Port()), "owner_networks: [127.0.2.0/24]"}
				routetest.Set{Name: "hidden", Owner: old.Info().Instance, IP: old.IP(), Legacy: 1}.Write(t, a.client)
				a.hidden, a.before = 1, a.snapshot()
			}
			for range 12 {
				for event, count := range a.strikeAtRandom(t, random) {
					mu.Lock()
					tally[event] += count
					mu.Unlock()
				}
			}
		})
	}
}

// strikeAtRandom makes one run, and returns what to count.
func (a *arena) strikeAtRandom(t *testing.T, random *rand.Rand) map[string]int {
	choices := slices.Clone(faults)
	if a.server.MovesAtomically() {
		choices = append(choices, atomicMove)
	}
	choices = append(choices, fault{name: "a lost reply"})
	command := []string{"scan", "apply"}[random.IntN(2)]
	f, at := choices[random.IntN(len(choices))], moments[command][random.IntN(len(moments[command]))]
	victim := a.victim(random.IntN(6))

	a.reset()
	var heal func()
	o, struck := a.during(func() *running { return a.start(command) }, word(at.request), 1+random.IntN(at.count), func(*running) redistest.Action {
		if f.strike == nil {
			return redistest.LoseReply
		}
		heal = f.strike(a, victim)
		return redistest.Forward
	})
	events := map[string]int{command: 1, o.Verdict: 1}
	if struck {
		events["struck"] = 1
	}
	if a.wrongCount(o) {
		events["wrong count"] = 1
	}
	why := a.falsePass(o)
	if why != "" {
		events["false pass"] = 1
	}
	events["changed"] = a.recover(heal)
	if events["wrong count"]+events["false pass"]+events["changed"] > 0 || o.Verdict == "" {
		t.Errorf("%s at %s during %s: %v %s\n%s", f.name, at.request, command, events, why, o.stdout)
	}
	return events
}
