package e2e_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/simfleet"
	"example.com/routegate/lua"
)

// replacing is load on a lifecycle-delete script: VMs are replaced, and each old one stops late.
type replacing struct {
	w       *world
	cancel  context.CancelFunc
	running sync.WaitGroup
	// mu is held for a whole replacement: an upgrade waits for a publisher's deletes.
	mu           sync.Mutex
	scripts      map[*simfleet.Publisher]*redis.Script
	replacements int
}

func startReplacing(w *world, publishers []*simfleet.Publisher, script lua.Script) *replacing {
	ctx, cancel := context.WithCancel(context.Background())
	r := &replacing{w: w, cancel: cancel, scripts: map[*simfleet.Publisher]*redis.Script{}}
	for _, p := range publishers {
		r.switchScript(p, script)
	}
	r.running.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			if err := r.replace(fmt.Sprint("iload", i), publishers[i%len(publishers)], publishers[(i+1)%len(publishers)]); err != nil {
				w.t.Errorf("replacement %d: %v", i, err)
				return
			}
		}
	})
	w.t.Cleanup(func() {
		cancel()
		r.running.Wait()
	})
	return r
}

func (r *replacing) switchScript(p *simfleet.Publisher, script lua.Script) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.scripts[p] = redis.NewScript(script.Source)
}

// replace moves one sandbox, and fails if its route is lost or left behind, or if the gate is not open.
func (r *replacing) replace(sandbox string, from, to *simfleet.Publisher) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	ctx, store := context.Background(), catalog.NewStore(r.w.client, catalog.WithTimeout(time.Minute))
	vms := []struct {
		host      *simfleet.Publisher
		lifecycle string
		answer    lua.Answer
	}{{from, "first", lua.Superseded}, {to, "second", lua.Deleted}}
	for _, vm := range vms {
		record := catalog.Record{
			OrchestratorID: vm.host.Info().Instance, OrchestratorIP: vm.host.IP(), ExecutionID: "e", LifecycleID: vm.lifecycle,
			StartedAt: time.Now(), MaxLengthInHours: 1,
		}
		if err := store.Put(ctx, sandbox, record, time.Hour); err != nil {
			return err
		}
	}
	for _, vm := range vms {
		answer, err := r.scripts[vm.host].Run(ctx, r.w.client, []string{catalog.DefaultPrefix + sandbox}, "e", vm.lifecycle).Int64()
		if err != nil {
			return err
		}
		if lua.Answer(answer) != vm.answer {
			return fmt.Errorf("the %s VM's delete answered %d", vm.lifecycle, answer)
		}
	}
	if stored := r.w.client.Get(ctx, gate.StateKey).Val(); !strings.Contains(stored, `"enabled":true`) {
		return fmt.Errorf("the gate is %q", stored)
	}
	r.replacements++
	return nil
}

func (r *replacing) stop() {
	r.cancel()
	r.running.Wait()
	r.w.t.Logf("%d replacements, with the gate open throughout and no route lost", r.replacements)
	if r.replacements == 0 {
		r.w.t.Error("there was no load")
	}
}
