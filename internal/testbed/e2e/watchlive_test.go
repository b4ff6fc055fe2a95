package e2e_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/routetest"
)

// awaitLast waits until the latest round that watch printed as JSON holds every text.
func (r *running) awaitLast(texts ...string) {
	r.t.Helper()
	defer func() {
		if r.t.Failed() {
			r.t.Log(r.stdout.String(), r.stderr.String())
		}
	}()
	testbed.Eventually(r.t, fmt.Sprint("a round with ", texts), func() bool {
		lines := strings.Split(strings.TrimSpace(r.stdout.String()), "\n")
		for _, text := range texts {
			if !strings.Contains(lines[len(lines)-1], text) {
				return false
			}
		}
		return true
	})
}

const (
	passes    = `"verdict":"pass"`
	fails     = `"verdict":"fail"`
	undecided = `"verdict":"unknown"`
)

func TestWatchNamesAReturningPublisher(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion)
	old := w.unlisted("127.0.0.2:0", oldVersion)
	w.publisherKeys = []string{fmt.Sprintf("probe: {type: grpc, port: %d, timeout: 10s}", old.Port()), "owner_networks: [127.0.0.2]"}
	w.run("apply").exits(0)
	watch := w.start("watch")
	watch.awaitLast(passes)

	routetest.Set{Name: "back", Owner: old.Info().Instance, IP: old.IP(), Legacy: 1, Age: routetest.JustWritten}.Write(t, w.client)
	watch.awaitLast(fails, old.Addr()+" runs 0.16.1", `"total":5`)

	// A flush breaks the feed, and a scan follows.
	w.server.Do("FLUSHALL")
	watch.awaitLast(`"total":0`, "gate-vanished")
}

func TestWatchScansOnlyOnce(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion).as("read")
	listen := nowhere()
	w.start("watch", "--interval", "50ms", "--listen", listen).awaitLast(passes)
	w.own(w.fleet[0], 5, 2)
	testbed.Eventually(t, "the new count", func() bool { return strings.Contains(scrape(listen), `class="lifecycle"} 5`) })
	if stats := w.server.Do("INFO", "commandstats"); !strings.Contains(stats, "cmdstat_scan:calls=1,") {
		t.Errorf("want one SCAN:\n%s", stats)
	}
}

func TestWatchPollsWhereTheFeedIsDenied(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion).as("read")
	w.recordKeys = []string{"max_legacy: 2"}
	followed := w.start("watch")
	followed.awaitLast(passes)
	if strings.Contains(followed.stdout.String(), "writes are not followed") {
		t.Errorf("the manual's user cannot follow writes:\n%s", followed.stdout.String())
	}
	w.server.Do("ACL", "SETUSER", "routegate-read", "-subscribe")
	watch := w.start("watch", "--interval", "50ms")
	watch.awaitLast(passes, "writes are not followed")
	w.own(w.fleet[0], 2, 3)
	watch.awaitLast(fails, "records-legacy")
}

func TestStableForSeesARecordThatComesAndGoes(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion)
	w.publisherKeys = []string{"stable_for: 1h"}
	waiting := w.start("apply")
	waiting.await("Waiting")
	brief := routetest.Set{Name: "brief", Owner: "brief", IP: "127.0.0.2", Legacy: 1, Age: routetest.JustWritten}
	w.server.Do("CONFIG", "RESETSTAT")
	brief.Write(t, w.client)
	testbed.Eventually(t, "the record to be read", func() bool { return strings.Contains(w.server.Do("INFO", "commandstats"), "cmdstat_pttl") })
	w.server.Do("DEL", brief.Key(0))
	waiting.wait().exits(3).gate(false, 0).says("127.0.0.2")
}

func TestWatchTakesUpEditedFiles(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion)
	w.server.Do("ACL", "SETUSER", "watcher", "on", ">first", "~*", "&*", "+@all")
	secret := file(t, "password", "first\n")
	w.redisKeys = []string{"username: watcher", "password_file: " + secret}
	// The plan is swapped as Kubernetes swaps a ConfigMap: by renaming a link.
	link := filepath.Join(t.TempDir(), "routegate.yaml")
	swap := func(plan string) {
		check(t, os.Symlink(plan, link+".new"))
		check(t, os.Rename(link+".new", link))
	}
	swap(w.plan())
	listen := nowhere()
	watch := start(t, nil, "watch", "--plan", link, "--format", "json", "--interval", "100ms", "--listen", listen)
	watch.awaitLast(passes)

	swap(w.nextPlan().plan())
	watch.awaitLast(fails, "the plan has changed", "below 0.18.0")
	swap(w.plan())
	watch.awaitLast(passes)
	swap(file(t, "bad.yaml", "version: [\n"))
	watch.awaitLast(undecided, "bad-input", `"state":"current"`)
	reply, err := http.Get("http://" + listen + "/healthz")
	check(t, err)
	check(t, reply.Body.Close())
	if reply.StatusCode != http.StatusOK {
		t.Errorf("a working watcher answers %s", reply.Status)
	}
	swap(w.plan())
	watch.awaitLast(passes)

	w.server.Do("ACL", "SETUSER", "watcher", "<first", ">second")
	w.server.Do("CLIENT", "KILL", "USER", "watcher")
	watch.awaitLast(undecided, "redis-auth")
	check(t, os.WriteFile(secret, []byte("second\n"), 0o600))
	watch.awaitLast(passes)

	before := watch.stdout.String()
	check(t, watch.process.Signal(syscall.SIGHUP))
	testbed.Eventually(t, "a reload", func() bool { return strings.Contains(strings.TrimPrefix(watch.stdout.String(), before), "read again") })
	check(t, watch.process.Signal(os.Interrupt))
	watch.wait().exits(0)
}
