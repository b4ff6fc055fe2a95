package e2e_test

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/simfleet"
	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/routetest"
	"example.com/routegate/internal/testbed/stockfleet"
)

// servedPage is empty unless watch answers with 200.
func servedPage(addr, path string) string {
	reply, err := http.Get("http://" + addr + path)
	if err != nil {
		return ""
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode != http.StatusOK {
		return ""
	}
	return string(text)
}

func scrape(addr string) string { return servedPage(addr, "/metrics") }

func TestWatchReportsDrift(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion)
	w.run("apply").exits(0)
	w.backdateGate(time.Minute)
	stored, listen := w.server.Do("GET", gate.StateKey), nowhere()
	watch := w.start("watch", "--interval", "50ms", "--listen", listen, "--format", "text")
	verdict := func(want string) {
		t.Helper()
		testbed.Eventually(t, "the verdict "+want, func() bool { return strings.Contains(scrape(listen), `verdict="`+want+`"} 1`) })
	}
	verdict("pass")

	publisher := w.fleet[0]
	publisher.Update(func(info *simfleet.Info) { info.Version = oldVersion })
	watch.await("FAIL     " + publisher.Addr() + " runs 0.16.1")
	verdict("fail")
	publisher.Update(func(info *simfleet.Info) { info.Version = newVersion })
	watch.await("CLEARED  " + publisher.Addr())

	w.server.Do("SAVE")
	w.server.Kill()
	verdict("unknown")
	w.server.Restart()
	w.server.Do("SCRIPT", "FLUSH")
	watch.await("FAIL     " + w.server.Addr + " (primary) lacks the owner-delete script")
	w.run("pin").exits(0)
	verdict("pass")

	routetest.Set{Name: "late", Owner: publisher.Info().Instance, IP: publisher.IP(), Legacy: 1, Age: routetest.JustWritten}.Write(t, w.client)
	watch.await("writes legacy records although the gate is open")
	if w.server.Do("GET", gate.StateKey) != stored {
		t.Error("watch changed the gate")
	}
	w.server.Do("DEL", gate.StateKey, gate.HistoryKey)
	watch.await("FAIL     the gate was at epoch 1")
	w.run("apply").exits(0)
	watch.await("opened the gate (epoch 1)")
	verdict("pass")

	check(t, watch.process.Signal(syscall.SIGTERM))
	if o := watch.wait().exits(0); strings.Count(o.stdout, "Publishers  ") != 1 {
		o.fail("want the whole report once, and then only changes")
	}
}

func TestWatchRepins(t *testing.T) {
	t.Parallel()
	w := clustered(t, 0, redistest.Options{}).publishers(newVersion)
	watch := w.start("watch", "--interval", "50ms", "--repin")
	watch.await(`"first":true`)
	added := w.cluster.AddShard()
	watch.await(added.Addr + " joined as a primary")
	w.server.Do("SCRIPT", "FLUSH")
	testbed.Eventually(t, "the scripts to return", func() bool { return w.run("pin", "--check").code == 0 })
	w.run("status").gate(false, 0)
	check(t, watch.process.Signal(os.Interrupt))
	watch.wait().exits(0).says("lacked a script")
}

func TestWatchClearsAnUnusedScript(t *testing.T) {
	t.Parallel()
	w, p := upgraded(t)
	watch := w.start("watch", "--interval", "50ms", "--format", "text")
	watch.await("no node had any pinned script")
	stopSandbox(t, p, stockfleet.NewVM())
	watch.await("CLEARED  no node had any pinned script")
}

// awaitRound waits until watch has saved the JSON report of a round that began after this call.
func awaitRound(t testing.TB, path string) {
	t.Helper()
	called := time.Now()
	testbed.Eventually(t, "a round", func() bool {
		var round struct{ At time.Time }
		saved, err := os.ReadFile(path)
		return err == nil && json.Unmarshal(saved, &round) == nil && round.At.After(called)
	})
}

func TestACleanDeployReadsAsAFewLines(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		from      stockfleet.Release
		mostLines int
	}{
		"to the fix":          {stockfleet.Old, 15},
		"under the open gate": {stockfleet.Fixed, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := withStockFleet(standalone(t))
			w.probeKeys, w.stock.IdleConnections = ", timeout: 10s", 1
			var hosts []*stockfleet.Publisher
			vms := map[*stockfleet.Publisher]stockfleet.VM{}
			for i := range 58 {
				p := w.stock.Publisher(insideHost(i), c.from)
				hosts, vms[p] = append(hosts, p), stockfleet.NewVM()
				p.Write(vms[p], longAgo)
				w.list(p)
			}
			hosts[0].Write(stockfleet.NewVM(), longAgo) // the one route that is left behind
			w.run("pin").exits(0)
			if c.from.Fixed {
				w.run("apply").exits(0)
			}
			saved := filepath.Join(t.TempDir(), "round.json")
			watch := w.start("watch", "--interval", "50ms", "--format", "text", "--report", "json="+saved)
			awaitRound(t, saved)
			awaitRound(t, saved)
			firstReport := watch.stdout.String()

			for wave := range slices.Chunk(hosts, 6) {
				for _, p := range wave {
					p.Drain()
					stopSandbox(t, p, vms[p])
					p.Die()
				}
				awaitRound(t, saved)
				for _, p := range wave {
					check(t, p.Replace(stockfleet.Fixed).Start(stockfleet.NewVM()))
				}
				awaitRound(t, saved)
			}
			awaitRound(t, saved)

			deploy := strings.TrimPrefix(watch.stdout.String(), firstReport)
			lines := len(strings.FieldsFunc(deploy, func(r rune) bool { return r == '\n' }))
			t.Logf("%d lines:%s", lines, deploy)
			if lines > c.mostLines || strings.Contains(deploy, "waiver") || strings.Contains(deploy, "have been replaced") {
				t.Errorf("want at most %d lines, no advice of a waiver, and one replaced publisher at most", c.mostLines)
			}
			end := deploy[strings.LastIndex(deploy, "\n\n")+1:]
			if done := strings.Contains(end, "PASS") && strings.Contains(end, "58 of 58 hosts current"); !c.from.Fixed && !done {
				t.Error("want it to end with a pass, and 58 of 58 hosts current")
			}
		})
	}
}
