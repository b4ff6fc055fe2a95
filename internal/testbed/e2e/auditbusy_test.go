package e2e_test

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/routetest"
	"example.com/routegate/internal/testbed/stockfleet"
)

func TestAuditAndPruneOnABusyFleet(t *testing.T) {
	t.Parallel()
	proveAuditAndPrune(t, 1, churnSize{hosts: 4, rounds: 3, sandboxes: 600, pause: 50 * time.Millisecond})
}

type churnSize struct {
	hosts, rounds int
	// sandboxes is the least number that are started, and pause comes before each worker's next.
	sandboxes int
	pause     time.Duration
}

// auditProof is a cluster under churn, and what the commands have made of it so far.
type auditProof struct {
	*stockWorld
	*churn
	random *rand.Rand
	// answering are the hosts that give a list in this round.
	answering map[*stockfleet.Publisher]bool
	// saved has the values in all backups, by key. cleared are the planted faults that are over.
	saved   map[string]string
	cleared map[string]bool

	found, pruned, resumed, excused, failovers int
}

func proveAuditAndPrune(t *testing.T, seed uint64, size churnSize) {
	const workers = 8
	w, hosts := auditedFleet(clustered(t, 1, redistest.Options{}).intercept(), slices.Repeat([]stockfleet.Release{stockfleet.Fixed}, size.hosts)...)
	w.probeKeys = ", timeout: 2s"
	p := &auditProof{
		stockWorld: w, random: rand.New(rand.NewPCG(seed, 0)),
		churn:     &churn{hosts: hosts, live: map[string]hostedVM{}, faults: map[string]plantedFault{}, stalled: map[string]bool{}},
		answering: map[*stockfleet.Publisher]bool{}, saved: map[string]string{}, cleared: map[string]bool{},
	}
	for _, host := range hosts {
		p.answering[host] = true
	}
	stop := make(chan struct{})
	var working sync.WaitGroup
	defer working.Wait()
	defer close(stop)
	for i := range uint64(workers) {
		working.Go(func() {
			p.work(t.Context(), rand.New(rand.NewPCG(seed, i+1)), size.sandboxes/10/workers, size.pause, stop)
		})
	}
	for round := range size.rounds {
		for int(p.started.Load()) < (round+1)*size.sandboxes/size.rounds {
			time.Sleep(50 * time.Millisecond)
		}
		p.playRound(round)
	}
	t.Logf("seed %d: %d sandboxes started, %d stopped, %d moved; %d failovers; %d faults planted, %d required sightings, no false report "+
		"(%d reports of steps that stalled for a second); %d leaks pruned, %d resumed during a prune, no live route lost",
		seed, p.started.Load(), p.stopped.Load(), p.moved.Load(), p.failovers, len(p.planted()), p.found, p.excused, p.pruned, p.resumed)
}

// playRound cuts a host off, loses another, plants faults, and then audits and prunes.
func (p *auditProof) playRound(round int) {
	order := p.random.Perm(len(p.hosts))
	cutOff, from, to := p.hosts[order[0]], p.hosts[order[1]], p.hosts[order[2]]
	if p.answering[cutOff] = false; round%4 == 3 {
		cutOff.CutOff()
	} else {
		cutOff.ClosePort()
	}
	ctx := p.t.Context()
	missing, leak, misled := hostedVM{stockfleet.NewVM(), to}, hostedVM{stockfleet.NewVM(), cutOff}, hostedVM{stockfleet.NewVM(), from}
	p.churn.start(ctx, leak)
	p.churn.start(ctx, misled)
	cutOff.Leave(leak.VM)
	from.Leave(misled.VM)
	moved := hostedVM{misled.Replacement(), to}
	check(p.t, to.Enter(moved.VM))
	check(p.t, to.Enter(missing.VM))
	p.plant(missing, "missing")
	p.plant(leak, "confirmed")
	p.plant(moved, "elsewhere")
	lost, dead := p.loseHost(round)

	p.auditAll(round)
	p.pruneAll(round, lost, dead)

	p.churn.start(ctx, moved)
	p.cleared[moved.Sandbox] = true
	cutOff.Reconnect()
	check(p.t, cutOff.Endpoint.Restart())
	p.answering[cutOff] = true
}

// loseHost kills a host with its sandboxes, and gives its IP to a new publisher, to one
// that cannot be asked, or to another service. dead is set if only --dead can remove the routes.
func (p *auditProof) loseHost(round int) (vms []stockfleet.VM, dead []string) {
	ip := insideHost(100 + round)
	lost := p.stock.Publisher(ip, stockfleet.Old)
	vms = startOldSandboxes(lost, 400)
	lost.Die()
	witness := lost
	if round%3 == 2 {
		p.stock.WebService(ip)
	} else {
		witness = p.stock.Publisher(ip, stockfleet.Fixed)
		for _, vm := range startOldSandboxes(witness, 40) {
			p.locked(func() { p.live[vm.Sandbox] = hostedVM{vm, witness} })
		}
	}
	if round%3 == 0 {
		p.answering[witness] = true
	} else {
		witness.ClosePort()
		dead = []string{lost.Instance}
	}
	for _, vm := range vms {
		p.plant(hostedVM{vm, witness}, "confirmed")
	}
	return vms, dead
}

func (p *auditProof) failOver() {
	p.cluster.Failover(p.cluster.Primaries()[p.random.IntN(3)])
	p.failovers++
}

func (p *auditProof) hostsThatAnswer() int {
	return len(slices.DeleteFunc(slices.Collect(maps.Values(p.answering)), func(answers bool) bool { return !answers }))
}

// due are the faults that a command which starts now must find.
func (p *auditProof) due() map[string]plantedFault {
	faults := p.planted()
	maps.DeleteFunc(faults, func(id string, f plantedFault) bool { return p.cleared[id] || !p.answering[f.host] })
	return faults
}

// auditAll fails a shard over during an audit. An audit may then say that it could not see everything, and is run again. None may report a false fault.
func (p *auditProof) auditAll(round int) {
	for try := 1; ; try++ {
		due := p.due()
		o, _ := p.during(func() *running { return p.stockWorld.start("audit") }, word([]string{"scan", "hgetall"}[round%2]), 1, func(*running) redistest.Action {
			if try == 1 {
				p.failOver()
			}
			return redistest.Forward
		})
		section := o.audited()
		states := section.states()
		p.standingStill(func() {
			for id, state := range states {
				switch {
				case p.faults[id].state == state && !p.cleared[id]:
				case p.stalled[id]:
					p.excused++
				default:
					o.fail("%s is reported as %s, and is not", id, state)
				}
			}
		})
		admitsGap := section.Hosts < p.hostsThatAnswer() || strings.Contains(o.stdout, `"code": "redis-`) || strings.Contains(o.stdout, "did not say what it runs")
		overlooked := slices.DeleteFunc(slices.Collect(maps.Keys(due)), func(id string) bool { return states[id] == due[id].state })
		if len(overlooked) == 0 {
			o.exits(1)
			p.found += len(due)
			return
		}
		if !admitsGap || try == 3 {
			o.fail("%d faults were not found, such as %+v", len(overlooked), due[overlooked[0]])
		}
	}
}

// pruneAll strikes one prune, while some of the lost sandboxes resume, and then lets another finish the work.
func (p *auditProof) pruneAll(round int, lost []stockfleet.VM, dead []string) {
	backup := newBackup(p.t)
	args := []string{"prune", "--yes", "--reason", "host lost"}
	for _, instance := range dead {
		args = append(args, "--dead", instance)
	}
	begin := func() *running { return p.stockWorld.start(append(args, "--backup", backup)...) }
	p.during(begin, word([]string{"evalsha", "pexpiretime", "load"}[p.random.IntN(3)]), 1+p.random.IntN(3), func(r *running) redistest.Action {
		for _, vm := range lost[:50] {
			vm.Execution = stockfleet.NewID()
			p.churn.start(p.t.Context(), hostedVM{vm.Replacement(), p.hosts[p.random.IntN(len(p.hosts))]})
			p.cleared[vm.Sandbox] = true
			p.resumed++
		}
		switch (round + round/3) % 3 {
		case 0:
			_ = r.process.Kill()
		case 1:
			return redistest.LoseReply
		case 2:
			p.failOver()
		}
		return redistest.Forward
	})
	p.cluster.Settle()
	p.checkPrune(backup)

	for try := 1; ; try++ {
		due := p.due()
		for _, vm := range lost {
			due[vm.Sandbox] = plantedFault{state: "confirmed"}
		}
		backup = newBackup(p.t)
		o := begin().wait()
		p.checkPrune(backup)
		maps.DeleteFunc(due, func(id string, f plantedFault) bool { return p.cleared[id] || f.state != "confirmed" })
		if len(due) == 0 && o.code == 0 {
			return
		}
		// On a busy machine a host can miss the probe's timeout, and the report then has it as one that was not asked.
		answered := 0
		for host, answers := range p.answering {
			if answers && !strings.Contains(o.stdout, "of "+host.Instance+" at") {
				answered++
			}
		}
		if (o.code == 0 && answered == p.hostsThatAnswer()) || try == 3 {
			o.fail("%d leaks are left", len(due))
		}
	}
}

// checkPrune requires that every live sandbox has its route, that the backup has only leaks, and that every leak that went is in a backup.
func (p *auditProof) checkPrune(backup string) {
	p.standingStill(func() {
		for key, value := range backedUp(backup) {
			id := strings.TrimPrefix(key, prefix)
			fault := p.faults[id]
			if isLeak := fault.state == "confirmed" && strings.Contains(value, fault.Execution); !isLeak && !p.stalled[id] {
				p.t.Fatalf("prune chose %s, which is no leak: %s", key, value)
			}
			p.saved[key] = value
		}
		ids := slices.Concat(slices.Collect(maps.Keys(p.live)), slices.Collect(maps.Keys(p.faults)))
		values := make([]*redis.SliceCmd, len(ids))
		routetest.Batch(p.t, p.client, len(ids), func(pipe redis.Pipeliner, i int) { values[i] = pipe.MGet(p.t.Context(), prefix+ids[i]) })
		for i, id := range ids {
			value, _ := values[i].Val()[0].(string)
			vm, isLive := p.live[id]
			switch {
			case isLive && !strings.Contains(value, vm.Lifecycle):
				p.t.Fatalf("the live sandbox %s has the route %q", id, value)
			case isLive, value != "", p.cleared[id], p.faults[id].state == "missing":
			case p.saved[prefix+id] == "":
				p.t.Fatalf("the route of %s is gone, and in no backup", id)
			default:
				p.cleared[id] = true
				p.pruned++
			}
		}
	})
}

// backedUp returns the values in a backup by key. A killed run may leave no file, or half a line.
func backedUp(path string) map[string]string {
	text, _ := os.ReadFile(path)
	values := map[string]string{}
	for line := range strings.Lines(string(text)) {
		var record struct{ Key, Value string }
		if json.Unmarshal([]byte(line), &record) == nil && record.Key != "" {
			values[record.Key] = record.Value
		}
	}
	return values
}
