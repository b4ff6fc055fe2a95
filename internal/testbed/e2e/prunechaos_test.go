package e2e_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/routetest"
)

// backedUp returns the values in a backup by key. A killed run may leave no file, or half a line.
func backedUp(path string) map[string]string {
	text, _ := os.ReadFile(path)
	values := map[string]string{}
	for line := range strings.Lines(string(text)) {
		var record struct{ Key, Value string }
		if json.Unmarshal([]byte(line), &record) == nil {
			values[record.Key] = record.Value
		}
	}
	return values
}

// provePrune strikes prune at a random request, while orphaned sandboxes are resumed on a live publisher.
func provePrune(t *testing.T, seed uint64, runs int) {
	const orphans = 900
	random := rand.New(rand.NewPCG(seed, 0))
	w := clustered(t, 1, redistest.Options{}).intercept().publishers(newVersion, newVersion)
	live := fmt.Sprintf(`{"orchestrator_id":%q,"orchestrator_ip":%q,"execution_id":"e","lifecycle_id":"l"}`, w.fleet[1].Info().Instance, w.fleet[1].IP())
	var deleted, resumes, lost, unsaved int
	for run := range runs {
		set := w.orphan("dead", orphans, time.Hour)
		original := make([]string, orphans)
		for i := range original {
			original[i] = w.client.Get(t.Context(), set.Key(i)).Val()
		}
		var mu sync.Mutex
		resumed, order := map[int]bool{}, random.Perm(orphans)
		resume := func(count int) {
			mu.Lock()
			defer mu.Unlock()
			for range min(count, len(order)) {
				if w.client.Set(t.Context(), set.Key(order[0]), live, time.Hour).Err() == nil {
					resumed[order[0]] = true
				}
				order = order[1:]
			}
		}
		stop := make(chan struct{})
		var background sync.WaitGroup
		background.Go(func() {
			for {
				select {
				case <-stop:
					return
				case <-time.After(5 * time.Millisecond):
					resume(1)
				}
			}
		})

		backup, kind := newBackup(t), run%4
		request := []string{"evalsha", "pexpiretime", "load"}[random.IntN(3)]
		w.during(func() *running { return w.start("prune", "--yes", "--backup", backup) }, word(request), 1+random.IntN(3), func(r *running) redistest.Action {
			resume(100)
			switch kind {
			case 1:
				_ = r.process.Kill()
			case 2:
				return redistest.LoseReply
			case 3:
				w.cluster.Failover(w.cluster.Primaries()[0])
			}
			return redistest.Forward
		})
		close(stop)
		background.Wait()
		w.cluster.Settle()

		saved := backedUp(backup)
		for i := range orphans {
			now := w.client.Get(t.Context(), set.Key(i)).Val()
			switch {
			case resumed[i] && now != live:
				lost++
			case now == "" && saved[set.Key(i)] != original[i]:
				unsaved++
			case now == "":
				deleted++
			}
		}
		resumes += len(resumed)
		w.run("prune", "--yes", "--backup", newBackup(t)).exits(0)
		w.run("prune").exits(0).says(`"orphans": 0`)
		for _, p := range w.fleet {
			if w.client.Exists(t.Context(), routetest.Set{Name: p.Info().Instance}.Key(0)).Val() == 0 {
				lost++
			}
		}
	}
	t.Logf("seed %d: %d prunes, %d records deleted, %d sandboxes resumed; %d live routes lost, %d deleted records not in a backup",
		seed, runs, deleted, resumes, lost, unsaved)
	if lost+unsaved > 0 || deleted == 0 {
		t.Fail()
	}
}

func TestPruneWhileSandboxesResume(t *testing.T) {
	t.Parallel()
	provePrune(t, 1, 4)
}
