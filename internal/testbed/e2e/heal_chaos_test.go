//go:build chaos

package e2e_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/routetest"
	"example.com/routegate/internal/testbed/stockfleet"
)

// These tests require counts. They print times, CPU and memory, which depend on the machine, and run one at a time for that reason.
// They need an idle machine: a healer that gets no CPU for 0.1 s cannot read a record before its late delete.

var (
	chaosHealFull = flag.Bool("chaos.heal-full", false, "prove watch --heal at full size, which takes minutes")
	chaosHealRate = flag.Int("chaos.heal-rate", 1000, "the most late deletes a second that the healer meets at full size")
)

func healSize(small, full int) int {
	if *chaosHealFull {
		return full
	}
	return small
}

// healFleet is a cluster with replicas, and hosts of which every other one is old.
type healFleet struct {
	*healWorld
	hosts  []*stockfleet.Publisher
	random *rand.Rand
}

func newHealFleet(t *testing.T) *healFleet {
	w := midDeploy(clustered(t, 1, redistest.Options{Config: []string{"cluster-require-full-coverage no"}}))
	f := &healFleet{w, []*stockfleet.Publisher{w.old, w.fixed}, rand.New(rand.NewPCG(*chaosSeed, 0))}
	for len(f.hosts) < healSize(30, 300) {
		f.hosts = append(f.hosts, w.host(stockfleet.Old), w.host(stockfleet.Fixed))
	}
	return f
}

// heal returns once the healer follows every primary.
func (f *healFleet) heal() *healWatch {
	h := f.watch("--heal")
	h.until("the healer to follow each primary", func() bool {
		return !slices.ContainsFunc(f.primaries(), func(s *redistest.Server) bool { return s.Info("tracking_clients") != "2" })
	})
	return h
}

// sandboxLife starts on an old host, is replaced, and suffers a late delete.
type sandboxLife struct {
	vm       stockfleet.VM
	from, to *stockfleet.Publisher
	// gap is the time from the new record to the late delete.
	gap time.Duration
	// If it stops, it does so this long after the late delete. It then starts again on onward, if that is set.
	stops  bool
	after  time.Duration
	onward *stockfleet.Publisher

	// host is where it runs in the end, or nil.
	host                    *stockfleet.Publisher
	began, deletedAt, ended time.Time
	struck, commandFailed   bool
}

func (f *healFleet) move(gap time.Duration) *sandboxLife {
	from := 2 * f.random.IntN(len(f.hosts)/2)
	to := (from + 1 + f.random.IntN(len(f.hosts)-1)) % len(f.hosts)
	return &sandboxLife{vm: stockfleet.NewVM(), from: f.hosts[from], to: f.hosts[to], gap: gap}
}

// awkward is a move or a replacement on the same host. Some then stop or move on, while the healer is at work on them.
func (f *healFleet) awkward() *sandboxLife {
	l := f.move(100*time.Millisecond + time.Duration(f.random.IntN(50))*time.Millisecond)
	if f.random.IntN(5) == 0 {
		l.to = l.from
	}
	within := []time.Duration{5 * time.Millisecond, 1200 * time.Millisecond}[f.random.IntN(2)]
	l.stops, l.after = f.random.IntN(10) < 4, time.Duration(f.random.Int64N(int64(within)))
	if l.stops && f.random.IntN(4) == 0 {
		l.onward = f.hosts[f.random.IntN(len(f.hosts))]
	}
	return l
}

func (l *sandboxLife) note(err error) { l.commandFailed = l.commandFailed || err != nil }

func (l *sandboxLife) untilTheLateDelete() {
	first := l.vm
	l.began, l.vm, l.host = time.Now(), first.Replacement(), l.to
	l.note(l.from.Start(first))
	time.Sleep(100 * time.Millisecond)
	l.from.Leave(first)
	l.note(l.to.Start(l.vm))
	time.Sleep(l.gap)
	var err error
	l.deletedAt = time.Now()
	l.struck, err = l.from.DeleteRoute(first)
	l.note(err)
}

func (l *sandboxLife) afterwards() {
	if l.stops {
		time.Sleep(l.after)
		l.note(l.to.Stop(l.vm))
		if l.host = l.onward; l.host != nil {
			l.note(l.host.Start(l.vm.Replacement()))
		}
	}
	l.ended = time.Now()
}

// live begins up to rate lives a second, until count late deletes have struck.
func live(count, rate int, next func(n int) *sandboxLife) (lives []*sandboxLife) {
	tick := time.NewTicker(10 * time.Millisecond)
	defer tick.Stop()
	slots := make(chan struct{}, max(rate/3, 20))
	for struck := 0; struck < count && len(lives) < 2*count; {
		var running sync.WaitGroup
		earlier, credit := len(lives), 0
		for range count - struck {
			for ; credit < 100; credit += rate {
				<-tick.C
			}
			credit -= 100
			l := next(len(lives))
			lives = append(lives, l)
			slots <- struct{}{}
			running.Go(func() {
				l.untilTheLateDelete()
				<-slots
				l.afterwards()
			})
		}
		running.Wait()
		for _, l := range lives[earlier:] {
			if l.struck {
				struck++
			}
		}
	}
	return lives
}

// damage counts running sandboxes, those of them with no route and with another host's, and the routes of stopped ones.
type damage struct{ running, unrouted, misrouted, left int }

func (d damage) none() bool { return d == damage{running: d.running} }

func (d damage) String() string {
	return fmt.Sprintf("%d running, %d with no route, %d with an older record; %d routes of stopped sandboxes", d.running, d.unrouted, d.misrouted, d.left)
}

func (f *healFleet) damage(lives []*sandboxLife) (d damage) {
	// A new client knows of the failover.
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{f.primaries()[0].Addr}, ReadTimeout: time.Minute})
	defer client.Close()
	values := make([]*redis.StringCmd, len(lives))
	routetest.Batch(f.t, client, len(lives), func(pipe redis.Pipeliner, i int) { values[i] = pipe.GetRange(f.t.Context(), lives[i].vm.Key(), 0, -1) })
	for i, l := range lives {
		if l.host != nil {
			d.running++
		}
		switch value := values[i].Val(); {
		case l.host == nil && value != "":
			d.left++
		case l.host == nil:
		case value == "":
			d.unrouted++
		case !strings.Contains(value, l.host.Instance):
			d.misrouted++
		}
	}
	return d
}

// settled is the damage once there is none, or after patience.
func (f *healFleet) settled(lives []*sandboxLife, patience time.Duration) damage {
	for deadline := time.Now().Add(patience); ; {
		time.Sleep(3 * time.Second)
		if d := f.damage(lives); d.none() || time.Now().After(deadline) {
			return d
		}
	}
}

// storm kills a primary a fifth of the way through. It sets apart the lives that met the
// failover: those on that shard from just before its end until 3 s after its replica took over.
func (f *healFleet) storm(rate int) (calm, metFailover []*sandboxLife) {
	count := healSize(3000, 100_000)
	shard := 1 + f.random.IntN(2)
	victim := f.cluster.Nodes[shard]
	replica := f.cluster.ReplicaOf(victim)
	var killedAt, promotedAt time.Time
	began := time.Now()
	lives := live(count, healSize(200, rate), func(n int) *sandboxLife {
		switch {
		case n == count/5:
			killedAt = time.Now()
			victim.Kill()
		case n > count/5 && n%10 == 0 && promotedAt.IsZero() && replica.Info("role") == "master":
			promotedAt = time.Now()
			victim.Restart() // as a replica, whose redirections tell the hosts of the failover
		}
		return f.awkward()
	})
	took := time.Since(began)
	expect.Equal(f.t, "the failover ended within the storm", promotedAt.IsZero(), false)

	struck, failed := 0, 0
	for _, l := range lives {
		meanwhile := l.ended.After(killedAt.Add(-500*time.Millisecond)) && l.began.Before(promotedAt.Add(3*time.Second))
		switch {
		case meanwhile && replica.Client.Exists(f.t.Context(), l.vm.Key()).Err() == nil:
			metFailover = append(metFailover, l)
		case l.commandFailed:
			failed++
		default:
			calm = append(calm, l)
		}
		if l.struck {
			struck++
		}
	}
	fmt.Printf("seed %d: %d late deletes over %d hosts in %s; the failover took %s; %d sandboxes left out, whose host had a command fail at another time\n",
		*chaosSeed, struck, len(f.hosts), took.Round(time.Second), promotedAt.Sub(killedAt).Round(100*time.Millisecond), failed)
	expect.Equal(f.t, "late deletes", struck, count)
	return calm, metFailover
}

func TestChaosHealStorm(t *testing.T) {
	f := newHealFleet(t)
	began, h := time.Now(), f.heal()
	calm, metFailover := f.storm(*chaosHealRate)
	d := f.settled(calm, 42*time.Second)
	putBack := map[string]bool{}
	for _, match := range regexp.MustCompile(`put back the route of (\w+)`).FindAllStringSubmatch(h.stdout.String(), -1) {
		putBack[match[1]] = true
	}
	among := func(pick func(*sandboxLife) bool) []*sandboxLife {
		return slices.DeleteFunc(slices.Clone(metFailover), func(l *sandboxLife) bool { return !pick(l) })
	}
	fmt.Printf("with --heal, which put back %d: %s\n", len(putBack), d)
	fmt.Printf("  of those that met the failover, and whose host had a write or delete fail: %s\n", f.damage(among(func(l *sandboxLife) bool { return l.commandFailed })))
	fmt.Printf("  of the others that met it: %s\n", f.damage(among(func(l *sandboxLife) bool { return !l.commandFailed })))
	healed := f.settled(among(func(l *sandboxLife) bool { return putBack[l.vm.Sandbox] && l.onward == nil }), 22*time.Second)
	expect.Equal(t, "the damage to those that met the failover and were put back", healed, damage{running: healed.running})
	for lives := range slices.Chunk(calm, len(calm)/50) {
		if part := f.damage(lives); !part.none() {
			t.Logf("of those that began from %s on: %s", lives[0].began.Sub(began).Round(time.Second), part)
		}
	}
	expect.Equal(t, "the damage", d, damage{running: d.running})
	for _, p := range f.fleet {
		if calls, took := p.ListCalls(), time.Since(began); calls > 1+int(took/time.Second) {
			t.Errorf("%s was asked for its list %d times in %s", p.Addr(), calls, took)
		}
	}
}

func TestChaosHealStormWithoutTheFlag(t *testing.T) {
	f := newHealFleet(t)
	f.watch()
	calm, metFailover := f.storm(2000)
	d := f.damage(calm)
	fmt.Printf("without --heal: %s\n  and of those that met the failover: %s\n", d, f.damage(metFailover))
	if d.unrouted < d.running/2 {
		t.Error("the storm does too little harm to prove anything")
	}
}

// lastWrites follows Redis's own events. The function that it returns says when a key was last written.
func (f *healFleet) lastWrites() func(key string) time.Time {
	var mu sync.Mutex
	writtenAt := map[string]time.Time{}
	for _, node := range f.primaries() {
		node.Do("CONFIG", "SET", "notify-keyspace-events", "E$")
		events := node.Client.Subscribe(f.t.Context(), "__keyevent@0__:set")
		f.t.Cleanup(func() { _ = events.Close() })
		go func() {
			for event := range events.Channel() {
				mu.Lock()
				writtenAt[event.Payload] = time.Now()
				mu.Unlock()
			}
		}()
	}
	return func(key string) time.Time {
		mu.Lock()
		defer mu.Unlock()
		return writtenAt[key]
	}
}

func TestChaosHealTimeWithoutARoute(t *testing.T) {
	f := newHealFleet(t)
	f.heal()
	writtenAt, rate := f.lastWrites(), healSize(5, 50)
	lives := live(healSize(30, 3000), rate, func(int) *sandboxLife { return f.awkward() })
	d := f.settled(lives, 22*time.Second)
	var times []time.Duration
	for _, l := range lives {
		if !l.stops && writtenAt(l.vm.Key()).After(l.deletedAt) {
			times = append(times, writtenAt(l.vm.Key()).Sub(l.deletedAt).Round(100*time.Microsecond))
		}
	}
	if len(times) == 0 {
		t.Fatal("nothing was healed")
	}
	slices.Sort(times)
	fmt.Printf("time without a route, of %d sandboxes that were healed and ran on, at %d late deletes a second over %d hosts: median %s, p99 %s, most %s\n",
		len(times), rate, len(f.hosts), times[len(times)/2], times[len(times)*99/100], times[len(times)-1])
	expect.Equal(t, "the damage", d, damage{running: d.running})
}

func TestChaosHealQuickDeletes(t *testing.T) {
	f := newHealFleet(t)
	f.heal()
	for _, gap := range []time.Duration{time.Millisecond, 10 * time.Millisecond} {
		d := f.settled(live(healSize(50, 400), 50, func(int) *sandboxLife { return f.move(gap) }), 0)
		fmt.Printf("late deletes %s after the new record: %d of %d healed\n", gap, d.running-d.unrouted, d.running)
		expect.Equal(t, "routes to the wrong host", d.misrouted, 0)
	}
}

// A healer that is killed cannot take back the writes that it has not had a second look at.
func TestChaosHealKilled(t *testing.T) {
	f := newHealFleet(t)
	h, count := f.heal(), healSize(600, 3000)
	var killedAt time.Time
	lives := live(count, healSize(200, 600), func(n int) *sandboxLife {
		if n == count-1 {
			check(t, h.process.Kill())
			killedAt = time.Now()
		}
		l := f.awkward()
		l.stops, l.onward = true, nil
		return l
	})
	d := f.damage(lives)
	fmt.Printf("kill -9 at %d late deletes and stops a second: %d routes of stopped sandboxes left\n", healSize(200, 600), d.left)
	longBefore := slices.DeleteFunc(slices.Clone(lives), func(l *sandboxLife) bool { return killedAt.Sub(l.ended) < 2*time.Second })
	fmt.Printf("  of the %d that stopped 2 s or more before it: %d\n", len(longBefore), f.damage(longBefore).left)

	check(t, f.fixed.Start(stockfleet.NewVM())) // prune doubts a Redis with no records
	f.run("prune", "--yes", "--backup", newBackup(t)).exits(0)
	expect.Equal(t, "the damage after a prune", f.damage(lives), damage{})
}

// busiest is the share of a core that the busiest primary takes while the fleet starts 50 sandboxes a second.
func (f *healFleet) busiest(seconds int) (percent float64, started []*sandboxLife) {
	before := map[*redistest.Server]time.Duration{}
	for _, node := range f.primaries() {
		before[node] = node.CPUTime()
	}
	began := time.Now()
	for i := range 50 * seconds {
		time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / 50)))
		l := &sandboxLife{vm: stockfleet.NewVM(), host: f.hosts[i%len(f.hosts)]}
		check(f.t, l.host.Start(l.vm))
		started = append(started, l)
	}
	for node, used := range before {
		percent = max(percent, 100*(node.CPUTime()-used).Seconds()/time.Since(began).Seconds())
	}
	return percent, started
}

// residentMiB is the most memory that the watch has held.
func (h *healWatch) residentMiB() float64 {
	_, rest, _ := strings.Cut(read(h.t, fmt.Sprintf("/proc/%d/status", h.process.Pid)), "VmHWM:")
	var kib float64
	_, err := fmt.Sscan(rest, &kib)
	check(h.t, err)
	return kib / 1024
}

func TestChaosHealCostAndFlush(t *testing.T) {
	f := newHealFleet(t)
	lives := make([]*sandboxLife, healSize(3000, 100_000))
	var starting sync.WaitGroup
	for n, host := range f.hosts {
		starting.Go(func() {
			for i := n; i < len(lives); i += len(f.hosts) {
				lives[i] = &sandboxLife{vm: stockfleet.NewVM(), host: host}
				lives[i].note(host.Start(lives[i].vm))
			}
		})
	}
	starting.Wait()
	expect.Equal(t, "the damage at the start", f.damage(lives), damage{running: len(lives)})

	alone, started := f.busiest(healSize(2, 10))
	lives = append(lives, started...)
	plain := f.watch()
	plainMiB := plain.residentMiB()
	check(t, plain.process.Kill())
	plain.wait()
	h := f.heal()
	h.awaitRemembered(len(lives))
	healed, started := f.busiest(healSize(2, 15))
	lives = append(lives, started...)
	fmt.Printf("the busiest primary at 50 writes a second to the cluster: %.2f%% of a core with watch --heal, %.2f%% with no watch\n", healed, alone)
	fmt.Printf("peak resident memory with %d records: %.0f MiB with --heal, %.0f MiB without\n", len(lives), h.residentMiB(), plainMiB)

	h.awaitRemembered(len(lives))
	primaries, flushedAt := f.primaries(), time.Now()
	for _, node := range primaries {
		node.Do("FLUSHALL")
	}
	h.until("every route to be back", func() bool {
		keys := int64(0)
		for _, node := range primaries {
			keys += node.Client.DBSize(t.Context()).Val()
		}
		return keys == int64(len(lives))
	})
	fmt.Printf("all %d routes were back %s after FLUSHALL\n", len(lives), time.Since(flushedAt).Round(100*time.Millisecond))
	expect.Equal(t, "the damage", f.damage(lives), damage{running: len(lives)})
}
