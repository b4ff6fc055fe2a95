package e2e_test

import (
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/simfleet"
	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/routetest"
)

func scrape(addr string) string {
	reply, err := http.Get("http://" + addr + "/metrics")
	if err != nil {
		return ""
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(reply.Body)
	return string(text)
}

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
