//go:build chaos

package e2e_test

import (
	"encoding/json"
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/routegate/internal/testbed/stockfleet"
)

var chaosLiving = flag.Duration("chaos.living", 30*time.Second, "how long each living fleet's verdicts are counted")

const (
	leastPassing = 0.95
	// patience is how long a fleet may take to pass by itself: the product's minute, and time for some rounds.
	patience = 90 * time.Second
	// preflightGap is the pause between two runs of preflight.
	preflightGap = time.Second
)

// TestChaosLivingFleets runs its fleets side by side, because the product's minute is real time.
func TestChaosLivingFleets(t *testing.T) {
	var fleets sync.WaitGroup
	defer fleets.Wait()
	for n, c := range []struct {
		name    string
		size    int
		library bool
	}{{"stock-40", 40, false}, {"library-40", 40, true}, {"stock-300", 300, false}, {"library-300", 300, true}} {
		fleets.Go(func() {
			t.Run(c.name, func(t *testing.T) {
				f := newLivingFleet(t, c.size, c.library, rand.New(rand.NewPCG(*chaosSeed, uint64(n))))
				watch := &watchLog{running: f.start("watch", "--repin")}
				f.expect("watch passes", watch.passes)

				f.countVerdicts(watch)
				f.needsNoPerson(watch)
				f.namesOldBuilds(watch)
				f.changesTheGate()
			})
		})
	}
}

// usualGap is the time between events at one a minute for each 40 publishers.
func (f *livingFleet) usualGap() time.Duration { return 40 * time.Minute / time.Duration(f.size) }

// countVerdicts has events come at twice the usual rate, or faster if each kind would not get its turn.
func (f *livingFleet) countVerdicts(watch *watchLog) {
	f.eventGap = min(f.usualGap()/2, *chaosLiving/time.Duration(len(livingEvents)))
	began, blockers := time.Now(), map[string]int{}
	var runs, passed int
	for time.Since(began) < *chaosLiving || f.events < len(livingEvents) {
		o := f.run("preflight")
		runs++
		if o.code == 0 {
			passed++
		}
		for _, why := range o.blockers() {
			blockers[why]++
		}
		f.liveFor(preflightGap)
	}
	took := time.Since(began)
	watchPassed := watch.shareOfPassing(began)
	f.t.Logf("seed %d: %d events in %.0f s, %.1f times the usual rate; %d of %d preflights passed; watch passed %.1f%% of the time",
		*chaosSeed, f.events, took.Seconds(), float64(f.events)*f.usualGap().Seconds()/took.Seconds(), passed, runs, 100*watchPassed)
	if float64(passed) < leastPassing*float64(runs) || watchPassed < leastPassing {
		f.t.Errorf("want %.0f%% of both", 100*leastPassing)
	}
	for _, round := range watch.rounds {
		for _, why := range round.blockers() {
			blockers[why]++
		}
	}
	for _, why := range slices.Sorted(maps.Keys(blockers)) {
		f.t.Logf("blocked %d times by: %s", blockers[why], why)
	}

	began = time.Now()
	f.run("apply", "--wait", patience.String()).exits(0).gate(true, 1)
	f.t.Logf("under the open gate, apply --wait got through in %.1f s", time.Since(began).Seconds())
}

func (r report) blockers() []string {
	var all []string
	for _, f := range r.Findings {
		if f.Level != "warn" {
			all = append(all, f.Code+": "+f.Message)
		}
	}
	return all
}

// needsNoPerson lets the events run out. All that they have left stays, and the plan is not edited.
func (f *livingFleet) needsNoPerson(watch *watchLog) {
	f.eventGap = 0
	f.expect("the events end", func() bool { return len(f.agenda) == 0 })
	took := f.expect("preflight and watch pass", func() bool { return f.run("preflight").code == 0 && watch.passes() })
	f.t.Logf("no event needed a person: preflight and watch passed %.1f s after the last", took.Seconds())
}

// namesOldBuilds puts in old stock builds at random moments. An unlisted one that is idle shows only in the connections.
func (f *livingFleet) namesOldBuilds(watch *watchLog) {
	f.eventGap = f.usualGap() / 2
	for _, c := range []struct {
		name           string
		listed, writes bool
	}{{"listed, and writes", true, true}, {"unlisted, and writes", false, true}, {"listed and idle", true, false}, {"unlisted and idle", false, false}} {
		if f.library && !c.listed && !c.writes {
			continue // the heartbeat probe asks no connected host
		}
		f.liveFor(time.Duration(f.random.Int64N(int64(5 * time.Second))))
		h, vm := &livingHost{ip: f.newIP()}, stockfleet.NewVM()
		began := time.Now()
		old := f.stock.Publisher(h.ip, stockfleet.Old)
		if c.listed {
			f.pods.set(h.pod(), h.ip)
		}
		if c.writes {
			check(f.t, old.Start(vm))
		}
		f.expect("watch names the old build that is "+c.name, func() bool { return !watch.namedAt(h.ip).IsZero() })
		f.t.Logf("an old build that is %s was named after %.1f s", c.name, watch.namedAt(h.ip).Sub(began).Seconds())
		if o := f.run("preflight"); !o.blocksOn(h.ip) {
			o.fail("want the old build at %s to block", h.ip)
		}

		// An operator removes it, and its route.
		old.Die()
		f.pods.remove(h.pod())
		f.server.Do("DEL", vm.Key())
	}
}

func (r report) blocksOn(ip string) bool {
	for _, f := range r.Findings {
		if host, _, _ := strings.Cut(f.Subject, ":"); host == ip && f.Level != "warn" {
			return true
		}
	}
	return false
}

// changesTheGate needs a moment at which every listed host answers. So every lost host leaves the inventory, and the
// events come at the usual rate. A large fleet can go minutes without such a moment, so they stop after a while.
func (f *livingFleet) changesTheGate() {
	f.eventGap, f.nextEvent = f.usualGap(), time.Now()
	f.publisherKeys = append(f.publisherKeys, "commits: ["+stockfleet.Fixed.Commit+"]")
	began, eventsFor := time.Now(), *chaosLiving/2
	f.after(eventsFor, func() { f.eventGap = 0 })
	apply := f.start("apply", "--wait", (eventsFor + noticeTime + patience).String(), "--downgrade")
	f.live(func() bool {
		for _, lost := range f.stillListed {
			f.after(noticeTime, func() { f.pods.remove(lost.pod()) })
		}
		f.stillListed = nil
		return apply.ended()
	})
	apply.wait().exits(0).gate(true, 2)
	f.t.Logf("with events for the first %.0f s, apply --wait changed the gate after %.0f s", eventsFor.Seconds(), time.Since(began).Seconds())
}

// expect lets the fleet live until something holds, and returns how long that took.
func (f *livingFleet) expect(what string, holds func() bool) time.Duration {
	f.t.Helper()
	began := time.Now()
	f.live(func() bool {
		if time.Since(began) > patience {
			f.t.Fatalf("gave up waiting until %s; preflight says %q", what, f.run("preflight").blockers())
		}
		return holds()
	})
	return time.Since(began)
}

// watchLog is the rounds that watch has printed, which are those in which something changed.
type watchLog struct {
	*running
	rounds []watchRound
	read   int
}

type watchRound struct {
	report
	Changes struct{ At time.Time }
}

func (l *watchLog) catchUp() {
	for line := range strings.Lines(l.stdout.String()[l.read:]) {
		if strings.HasSuffix(line, "\n") {
			var round watchRound
			check(l.t, json.Unmarshal([]byte(line), &round))
			l.rounds, l.read = append(l.rounds, round), l.read+len(line)
		}
	}
}

func (l *watchLog) passes() bool {
	l.catchUp()
	return len(l.rounds) > 0 && l.rounds[len(l.rounds)-1].Verdict == "pass"
}

// shareOfPassing is the part of the time since began in which the last verdict was a pass.
func (l *watchLog) shareOfPassing(began time.Time) float64 {
	l.catchUp()
	now := time.Now()
	var passing time.Duration
	until := now
	for _, round := range slices.Backward(l.rounds) {
		from := slices.MaxFunc([]time.Time{round.Changes.At, began}, time.Time.Compare)
		if round.Verdict == "pass" {
			passing += until.Sub(from)
		}
		until = from
	}
	return passing.Seconds() / now.Sub(began).Seconds()
}

// namedAt is when watch first printed that a host blocks, or zero.
func (l *watchLog) namedAt(ip string) time.Time {
	l.catchUp()
	for _, round := range l.rounds {
		if round.blocksOn(ip) {
			return round.Changes.At
		}
	}
	return time.Time{}
}
