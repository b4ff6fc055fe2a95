package e2e_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/stockfleet"
)

func TestSimulatedFleets(t *testing.T) {
	t.Parallel()
	// The race detector and the other tests can hold up a probe for longer than its default timeout.
	simulation{seed: 1, fleets: 9, clusters: 3, probeKeys: ", timeout: 3s"}.run(t)
}

// simulation runs apply once on each of a number of random fleets.
type simulation struct {
	seed   uint64
	fleets int
	// clusters is how many fleets run side by side. Most of a run is spent waiting for silent hosts.
	clusters  int
	probeKeys string
}

// simResult is one fleet's truth, and what apply made of it.
type simResult struct {
	kind simKind
	// why says what keeps an old process from blocking.
	why    string
	passed bool
}

// run gives each fleet a subtest named by its number, so that -run can repeat one alone.
func (s simulation) run(t *testing.T) {
	numbers, results := make(chan int, s.fleets), make(chan simResult, s.fleets)
	for n := range s.fleets {
		numbers <- n
	}
	close(numbers)
	var workers sync.WaitGroup
	defer workers.Wait()
	for range s.clusters {
		cluster := redistest.StartCluster(t, 3, 0, redistest.Options{})
		workers.Go(func() {
			for n := range numbers {
				t.Run(fmt.Sprint(n), func(t *testing.T) { s.runFleet(t, cluster, n, results) })
			}
		})
	}
	workers.Wait()
	close(results)
	t.Log(s.summarise(results))
}

func (s simulation) runFleet(t *testing.T, cluster *redistest.Cluster, n int, results chan<- simResult) {
	for _, node := range cluster.Nodes {
		check(t, node.Client.FlushAll(t.Context()).Err())
		check(t, node.Client.ScriptFlush(t.Context()).Err())
	}
	random := rand.New(rand.NewPCG(s.seed, uint64(n)))
	fleet := drawFleet(random)
	stage := simStage{stockWorld: withStockFleet(&world{t: t, cluster: cluster, server: cluster.Nodes[0], client: cluster.Client}), random: random}
	stage.probeKeys = s.probeKeys
	stage.build(fleet)

	o := stage.run("apply")
	worst := fleet.worst()
	result := simResult{kind: fleet.kind(), passed: o.code == 0}
	result.why = map[simKind]string{simHidden: "not seen: " + worst.whyHidden(fleet.Plan), simExcused: "excused: " + worst.whyExcused()}[result.kind]
	results <- result

	wrong := func(what string) {
		t.Errorf("%s\nplan %+v\n%s%+v\n%s", what, fleet.Plan, stage.cast.String(), o.Findings, o.stderr)
	}
	switch {
	case o.Gate == nil || o.Gate.Enabled != result.passed:
		wrong(fmt.Sprintf("exit %d, with the gate %+v", o.code, o.Gate))
	case result.passed && result.kind >= simInDoubt:
		wrong(fmt.Sprintf("a false pass, in spite of %+v", worst))
	case !result.passed && result.kind <= simSilent:
		wrong("a healthy fleet was blocked")
	}
	if stage.losesALiveRoute() != slices.ContainsFunc(fleet.Hosts, simHost.canHarm) {
		wrong("the simulation is mistaken about whether the fleet can do harm")
	}
}

func (s simulation) summarise(results <-chan simResult) string {
	fleets, passed, reasons := map[simKind]int{}, map[simKind]int{}, map[string]int{}
	for r := range results {
		fleets[r.kind]++
		if r.passed {
			passed[r.kind]++
		}
		if r.why != "" {
			reasons[r.why]++
		}
	}
	lines := []string{fmt.Sprintf("seed %d, %d fleets", s.seed, s.fleets)}
	for kind, name := range []string{
		simClean: "clean", simHidden: "with an old publisher that could not be seen",
		simSilent: "with no old publisher, and a silent one that is excused", simExcused: "with an old publisher on a host that is excused",
		simInDoubt: "with a publisher that could not be checked", simExposed: "with an old publisher that could be seen",
	} {
		lines = append(lines, fmt.Sprintf("%d %s: %d passed", fleets[simKind(kind)], name, passed[simKind(kind)]))
	}
	for _, why := range slices.Sorted(maps.Keys(reasons)) {
		lines = append(lines, fmt.Sprintf("%d %s", reasons[why], why))
	}
	return strings.Join(lines, "\n")
}

// simStage turns a drawn fleet into traffic and a plan.
type simStage struct {
	*stockWorld
	random *rand.Rand
	// alive has every process that is not dead, and cast describes each host.
	alive []*stockfleet.Publisher
	cast  strings.Builder
}

func (s *simStage) build(f simFleet) {
	if f.Plan.OwnerNetworks {
		s.publisherKeys = append(s.publisherKeys, "owner_networks: [127.0.5.0/24]")
	}
	if f.Plan.MinimumTooLow {
		s.minVersion = "0.16.0"
	}
	for i, h := range f.Hosts {
		ip := insideHost(i)
		if h.Outside {
			ip = outsideHost(i)
		}
		s.startHost(h, ip)
		fmt.Fprintf(&s.cast, "%s %+v\n", ip, h)
	}
	webService := func(ip string) { s.stock.WebService(ip) }
	for i := range s.random.IntN(4) {
		startService := oneOf(s.random, s.stock.Refuser, s.stock.Refuser, s.stock.Mute, s.stock.Builder, webService)
		startService(insideHost(100 + i))
	}
}

func (s *simStage) startHost(h simHost, ip string) {
	from, release := ip, stockfleet.Fixed
	if h.NAT {
		from = insideHost(200)
	}
	if h.Old {
		release = stockfleet.Old
	}
	predecessor := s.stock.PublisherBehindNAT(ip, from, stockfleet.Old)
	p := predecessor.Replace(release)
	if h.Predecessor.Alive {
		s.write(predecessor, h.Predecessor.Writes, 0, false)
		s.alive = append(s.alive, predecessor)
	} else {
		// A stock publisher locks its host, so it had ended before its successor first wrote.
		s.write(predecessor, h.Predecessor.Writes, simWriteSpan, false)
		predecessor.Die()
	}
	s.write(p, h.Writes, 0, h.Placed)
	if h.alive() {
		s.alive = append(s.alive, p)
	}
	map[simState]func(){simServing: func() {}, simDraining: p.Drain, simFrozen: p.Freeze, simPortless: p.ClosePort, simDead: p.Die}[h.State]()

	if h.Listed {
		s.list(p)
	}
	if h.Waiver != simNoWaiver {
		s.waive(map[simWaiver]string{
			simWaivedAddress: oneOf(s.random, ip, p.Endpoint.Addr()), simWaivedInstance: p.Instance, simWaivedPredecessor: predecessor.Instance,
		}[h.Waiver])
	}
}

// simWriteSpan is the time over which one process wrote its older records.
const simWriteSpan = 15 * time.Minute

// write leaves a few records, of which the older ones are at least a minute plus earlier old. It has the process start and stop one more VM.
func (s *simStage) write(p *stockfleet.Publisher, writes simWrites, earlier time.Duration, placed bool) {
	var ages []time.Duration
	if writes != simIdle {
		for range 1 + s.random.IntN(3) {
			ages = append(ages, earlier+65*time.Second+time.Duration(s.random.Int64N(int64(simWriteSpan))))
		}
	}
	if writes == simWriting {
		ages[0] = time.Duration(s.random.IntN(20)) * time.Second
	}
	for _, age := range ages {
		vm := stockfleet.NewVM()
		vm.Placed, vm.MaxHours = placed, oneOf(s.random, 0, 1, 24)
		if vm.MaxHours > 0 {
			vm.RanFor = oneOf(s.random, 0, 10*time.Minute)
		}
		p.Write(vm, age)
	}
	stopped := stockfleet.NewVM()
	p.Write(stopped, time.Hour)
	stopSandbox(s.t, p, stopped)
}

// losesALiveRoute has every living process send a late delete for a VM that has been replaced.
func (s *simStage) losesALiveRoute() bool {
	stopped := stockfleet.NewVM()
	s.stock.Publisher(insideHost(201), stockfleet.Fixed).Write(stopped.Replacement(), 0)
	for _, p := range s.alive {
		stopSandbox(s.t, p, stopped)
	}
	left, err := s.client.Exists(s.t.Context(), stopped.Key()).Result()
	check(s.t, err)
	return left == 0
}
