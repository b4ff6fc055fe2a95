package e2e_test

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/simfleet"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/routetest"
	"example.com/routegate/lua"
)

const (
	oldVersion = "0.16.1"
	newVersion = "0.17.0"
	password   = "open-sesame-7f3a91"
)

// world is a Redis deployment, a fleet, and the plan that names them.
type world struct {
	t       testing.TB
	cluster *redistest.Cluster // nil for a standalone server
	server  *redistest.Server  // the address that the plan gives
	client  redis.Cmdable
	fleet   []*simfleet.Publisher
	proxies []*redistest.Proxy

	// Further lines of the plan.
	redisKeys, recordKeys, publisherKeys []string
	waitsForGate                         bool
	// minVersion defaults to newVersion.
	minVersion string
	// scripts replaces the pins of the built-in scripts, and topKeys follow at the top level.
	scripts string
	topKeys []string
	env     variables
}

func standalone(t testing.TB, config ...string) *world {
	return around(t, redistest.Start(t, config...))
}

func around(t testing.TB, server *redistest.Server) *world {
	return &world{t: t, server: server, client: server.Client, env: variables{}}
}

func clustered(t testing.TB, replicas int, opts redistest.Options) *world {
	c := redistest.StartCluster(t, 3, replicas, opts)
	return &world{t: t, cluster: c, server: c.Nodes[0], client: c.Client, env: variables{}}
}

func (w *world) nodes() []*redistest.Server {
	if w.cluster != nil {
		return w.cluster.Nodes
	}
	return []*redistest.Server{w.server}
}

func (w *world) snapshot() routetest.Snapshot {
	if w.cluster != nil {
		return routetest.Take(w.t, w.cluster.Primaries()...)
	}
	return routetest.Take(w.t, w.server)
}

// unlisted starts a publisher that no inventory names.
func (w *world) unlisted(addr, version string) *simfleet.Publisher {
	p, err := simfleet.Start(addr, simfleet.Info{Version: version, Started: time.Now().Add(-time.Hour)})
	check(w.t, err)
	p.Update(func(info *simfleet.Info) { info.Instance = "first@" + p.Addr() })
	w.t.Cleanup(p.Stop)
	return p
}

// publishers adds a publisher of each version to the inventory, and gives each two records of each class.
// Current ones may own legacy records, because the plan then says that they wait for the gate.
func (w *world) publishers(versions ...string) *world {
	w.waitsForGate = true
	for _, version := range versions {
		p := w.unlisted(fmt.Sprintf("127.0.1.%d:0", len(w.fleet)+1), version)
		w.fleet = append(w.fleet, p)
		w.own(p, 2, 2)
	}
	return w
}

// withFixedPublisher adds a publisher that owns only lifecycle records.
func (w *world) withFixedPublisher(version string) *world {
	p := w.unlisted("127.0.1.1:0", version)
	w.fleet = append(w.fleet, p)
	w.own(p, 2, 0)
	return w
}

func (w *world) own(p *simfleet.Publisher, lifecycle, legacy int) routetest.Set {
	set := routetest.Set{Name: p.Info().Instance, Owner: p.Info().Instance, IP: p.IP(), Lifecycle: lifecycle, Legacy: legacy}
	set.Write(w.t, w.client)
	return set
}

// upgrade restarts a publisher on the new version. Its sandboxes have drained by then.
func (w *world) upgrade(p *simfleet.Publisher, records int) {
	for i := range records {
		check(w.t, w.client.Del(context.Background(), routetest.Set{Name: p.Info().Instance}.Key(i)).Err())
	}
	p.Update(func(info *simfleet.Info) {
		info.Instance, info.Version, info.Status = "second@"+p.Addr(), newVersion, simfleet.Healthy
		info.Started = time.Now()
	})
}

// follower starts a publisher that is built on the catalog.
func (w *world) follower(instance, addr, version string) *catalog.Publisher {
	config := catalog.Config{Instance: instance, Addr: addr, Version: version, FollowGate: true, Timeout: time.Minute}
	p, err := catalog.NewPublisher(context.Background(), w.client, config)
	check(w.t, err)
	w.t.Cleanup(func() { _ = p.Close() })
	return p
}

// intercept puts a proxy in front of every node.
func (w *world) intercept() *world {
	var pairs []string
	for _, node := range w.nodes() {
		proxy := redistest.NewProxy(w.t, node.Addr, 0)
		w.proxies, pairs = append(w.proxies, proxy), append(pairs, fmt.Sprintf("%q: %q", node.Addr, proxy.Addr))
	}
	w.redisKeys = append(w.redisKeys, "address_map: {"+strings.Join(pairs, ", ")+"}")
	return w
}

func (w *world) hook(hook redistest.Hook) {
	for _, proxy := range w.proxies {
		proxy.SetHook(hook)
	}
}

// during starts a command, holds its nth request that contains text, and calls
// strike at exactly that point. It reports whether the command got that far.
func (w *world) during(begin func() *running, text string, nth int, strike func(*running) redistest.Action) (outcome, bool) {
	reached, resume := make(chan struct{}), make(chan redistest.Action, 1)
	defer close(resume)
	w.hook(redistest.Once(text, nth, func() redistest.Action {
		close(reached)
		return <-resume
	}))
	r := begin()
	select {
	case <-reached:
		resume <- strike(r)
		return r.wait(), true
	case <-r.done:
		return r.wait(), false
	}
}

// meanwhile is during for a command of this world, which must get that far.
func (w *world) meanwhile(args []string, text string, nth int, strike func()) outcome {
	w.t.Helper()
	o, struck := w.during(func() *running { return w.start(args...) }, text, nth, func(*running) redistest.Action {
		strike()
		return redistest.Forward
	})
	if !struck {
		o.fail("the command never sent %q", text)
	}
	return o
}

// word is a command's name or argument as it appears in a request.
func word(text string) string { return "\n" + text + "\r" }

// gateWrite is in the request that opens or closes the gate, and in no other.
const gateWrite = `"change_id"`

func pins() string {
	text := "scripts:\n"
	for _, script := range lua.Builtins() {
		text += fmt.Sprintf("  - {contract: %s, builtin: true, sha1: %s}\n", script.Contract, script.SHA1())
	}
	return text
}

// pinOfFile is one entry of a plan's scripts, for a script that it saves to a file.
func pinOfFile(t testing.TB, script lua.Script) string {
	return fmt.Sprintf("  - {contract: %s, file: %q, sha1: %s}\n", script.Contract, file(t, "delete.lua", script.Source), script.SHA1())
}

func (w *world) plan() string {
	var addrs []string
	for _, p := range w.fleet {
		addrs = append(addrs, `"`+p.Addr()+`"`)
	}
	section := func(name string, lines ...string) string { return name + ":\n  " + strings.Join(lines, "\n  ") + "\n" }
	publishers := append([]string{"min_version: " + cmp.Or(w.minVersion, newVersion)}, w.publisherKeys...)
	if !strings.Contains(strings.Join(publishers, ""), "probe:") {
		publishers = append(publishers, "probe: {type: grpc, timeout: 10s}")
	}
	if w.waitsForGate && !strings.Contains(strings.Join(publishers, ""), "lifecycle_writes:") {
		publishers = append(publishers, "lifecycle_writes: after_gate")
	}
	if len(addrs) > 0 {
		publishers = append(publishers, "inventory: [static: ["+strings.Join(addrs, ", ")+"]]")
	}
	return file(w.t, "plan.yaml", "version: 1\nname: test\n"+cmp.Or(w.scripts, pins())+
		section("redis", append([]string{fmt.Sprintf("url: %q", w.server.Addr)}, w.redisKeys...)...)+
		section("records", append([]string{fmt.Sprintf("prefix: %q", catalog.DefaultPrefix)}, w.recordKeys...)...)+
		section("publishers", publishers...)+strings.Join(w.topKeys, "\n")+"\n")
}

// flags adds the plan, and JSON output unless the arguments ask for a format.
func (w *world) flags(args []string) []string {
	all := []string{args[0], "--plan", w.plan()}
	if !slices.Contains(args, "--format") {
		all = append(all, "--format", "json")
	}
	return append(all, args[1:]...)
}

func (w *world) start(args ...string) *running { return start(w.t, w.env, w.flags(args)...) }
func (w *world) run(args ...string) outcome    { return w.start(args...).wait() }

// ancient reports whether the server is Redis 6.2.
func ancient(server *redistest.Server) bool {
	return strings.HasPrefix(server.Info("redis_version"), "6.")
}

var manualACLs = regexp.MustCompile(`(?m)^ACL SETUSER routegate-\w+ on .*$`)

// as makes the plan log in as one of the manual's users, created exactly as the manual shows.
func (w *world) as(user string, withoutRules ...string) *world {
	for _, line := range manualACLs.FindAllString(read(w.t, "../../../docs/redis.md"), -1) {
		line = strings.Replace(line, "PASSWORD", password, 1)
		if ancient(w.server) {
			line = strings.NewReplacer("%R~", "~", "+pexpiretime", "").Replace(line)
		}
		rules := slices.DeleteFunc(strings.Fields(line), func(rule string) bool { return slices.Contains(withoutRules, rule) })
		for _, node := range w.nodes() {
			node.Do(rules...)
		}
	}
	other := *w
	other.redisKeys = append([]string{"username: routegate-" + user, "password_env: ROUTES_PASSWORD"}, w.redisKeys...)
	w.env["ROUTES_PASSWORD"] = password
	return &other
}
