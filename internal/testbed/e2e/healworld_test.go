package e2e_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/stockfleet"
)

// healWorld is a fleet in the middle of a deploy, with the gate closed.
type healWorld struct {
	*stockWorld
	old, fixed *stockfleet.Publisher
}

func midDeploy(base *world) *healWorld {
	w := &healWorld{stockWorld: withStockFleet(base)}
	w.stock.IdleConnections, w.probeKeys = 0, ", timeout: 10s"
	w.old, w.fixed = w.host(stockfleet.Old), w.host(stockfleet.Fixed)
	return w
}

// host adds a listed publisher.
func (w *healWorld) host(release stockfleet.Release) *stockfleet.Publisher {
	n := len(w.fleet)
	p := w.stock.Publisher(fmt.Sprintf("127.0.%d.%d", 5+n/250, 1+n%250), release)
	w.list(p)
	return p
}

// healWatch is a running watch.
type healWatch struct {
	*running
	w *healWorld
	// listen is where it serves, and saved the JSON report of its last round.
	listen, saved string
}

// watch returns after the first round.
func (w *healWorld) watch(flags ...string) *healWatch {
	w.t.Helper()
	h := &healWatch{w: w, listen: nowhere(), saved: filepath.Join(w.t.TempDir(), "report.json")}
	h.running = w.start(append([]string{"watch", "--format", "text", "--listen", h.listen, "--report", "json=" + h.saved}, flags...)...)
	h.await("Publishers  ")
	return h
}

func (w *healWorld) healer() *healWatch {
	w.t.Helper()
	return w.watch("--heal", "--interval", "250ms")
}

// round is the report of the last round.
func (h *healWatch) round() (o outcome, remembered int) {
	h.t.Helper()
	o = outcome{t: h.t, stdout: read(h.t, h.saved)}
	var rest struct{ Healing struct{ Remembered int } }
	check(h.t, json.Unmarshal([]byte(o.stdout), &o.report))
	check(h.t, json.Unmarshal([]byte(o.stdout), &rest))
	return o, rest.Healing.Remembered
}

// until is Eventually, and shows the watch's output if it gives up.
func (h *healWatch) until(what string, done func() bool) {
	h.t.Helper()
	reached := false
	defer func() {
		if !reached {
			h.t.Logf("%.6000s%.2000s", h.stdout.String(), h.stderr.String())
		}
	}()
	testbed.Eventually(h.t, what, done)
	reached = true
}

func (h *healWatch) awaitRemembered(count int) {
	h.t.Helper()
	h.until(fmt.Sprint(count, " remembered records"), func() bool {
		_, remembered := h.round()
		return remembered == count
	})
}

func (h *healWatch) awaitMetric(name string, want int) {
	h.t.Helper()
	h.until(fmt.Sprint(name, " to be ", want), func() bool {
		for line := range strings.Lines(scrape(h.listen)) {
			if strings.HasPrefix(line, "routegate_"+name) {
				return strings.HasSuffix(line, " "+strconv.Itoa(want)+"\n")
			}
		}
		return false
	})
}

// stored is a route as Redis has it. It is zero if there is none.
type stored struct {
	value string
	// expiresAt is in Unix milliseconds. On Redis 6.2 it comes from a TTL, and is near the truth only.
	expiresAt int64
}

func (w *healWorld) route(vm stockfleet.VM) stored {
	w.t.Helper()
	const script = `
local value = redis.call('GET', KEYS[1])
if not value then return {'', 0} end
local at = redis.pcall('PEXPIRETIME', KEYS[1])
if type(at) ~= 'number' then
  local now = redis.call('TIME')
  at = now[1] * 1000 + math.floor(now[2] / 1000) + redis.call('PTTL', KEYS[1])
end
return {value, at}`
	reply, err := w.client.Eval(w.t.Context(), script, []string{vm.Key()}).Slice()
	check(w.t, err)
	return stored{reply[0].(string), reply[1].(int64)}
}

// awaitRoute requires a route to come back with the same bytes and the same expiry.
func (h *healWatch) awaitRoute(vm stockfleet.VM, want stored) {
	h.t.Helper()
	h.until("the route of "+vm.Sandbox, func() bool { return h.w.route(vm) != stored{} })
	var slack time.Duration
	if ancient(h.w.server) {
		slack = 200 * time.Millisecond
	}
	got := h.w.route(vm)
	if off := time.Duration(got.expiresAt-want.expiresAt) * time.Millisecond; got.value != want.value || off.Abs() > slack {
		h.t.Fatalf("the route came back as %+v, want %+v", got, want)
	}
}

// launch starts a VM, and returns once each healer has read its record. None may have a lost route on its mind.
func (w *healWorld) launch(p *stockfleet.Publisher, vm stockfleet.VM, healers ...*healWatch) stored {
	w.t.Helper()
	check(w.t, p.Start(vm))
	// An overwrite shows in no count. A later record in the same slot does.
	marker := stockfleet.NewVM()
	marker.Sandbox = "{" + vm.Key() + "}" + marker.Sandbox
	check(w.t, p.WriteRoute(marker, 0))
	count := 0
	for _, node := range w.primaries() {
		keys, err := node.Client.Keys(w.t.Context(), catalog.DefaultPrefix+"*").Result()
		check(w.t, err)
		count += len(keys)
	}
	for _, h := range healers {
		h.awaitRemembered(count)
	}
	return w.route(vm)
}

func (w *healWorld) primaries() []*redistest.Server {
	if w.cluster != nil {
		return w.cluster.Primaries()
	}
	return w.nodes()
}

// moved is a sandbox whose first VM, on the old host, has still to send its delete.
type moved struct {
	w           *healWorld
	first, next stockfleet.VM
	route       stored
}

func (w *healWorld) move(to *stockfleet.Publisher, healers ...*healWatch) moved {
	w.t.Helper()
	first := stockfleet.NewVM()
	w.launch(w.old, first, healers...)
	w.old.Leave(first)
	next := first.Replacement()
	return moved{w, first, next, w.launch(to, next, healers...)}
}

func (m moved) deleteLate() {
	m.w.t.Helper()
	struck, err := m.w.old.DeleteRoute(m.first)
	check(m.w.t, err)
	if !struck {
		m.w.t.Fatal("the late delete removed nothing")
	}
}
