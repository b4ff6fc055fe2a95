package fence_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/stockscripts"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/fence"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/plans/connect"
)

const (
	prefix   = "sandbox:routing:"
	routeKey = prefix + "i1"
)

var (
	oldScript = lua.Script{Source: stockscripts.ExecutionOnly}
	newScript = lua.Script{Contract: lua.LifecycleDelete, Source: stockscripts.NewestOwner}
)

func ruleFor(users ...string) fence.Rule {
	return fence.NewRule(prefix, users, []lua.Script{newScript})
}

// site is a primary and its replicas, as routegate finds them. The gate is on the first node.
type site struct {
	t     testing.TB
	nodes []shards.Node
}

func discover(t testing.TB, conn connect.Redis) site {
	pool := shards.Open(t.Context(), conn)
	t.Cleanup(pool.Close)
	return site{t, pool.Discover(t.Context(), shards.AllNodes).Nodes}
}

// siteOf finds the server's nodes. If the server has no selectors, it checks that
// a fence is refused there, and reports false: the test can go no further.
func siteOf(t testing.TB, server *redistest.Server) (site, bool) {
	t.Helper()
	s := discover(t, connect.Redis{Addr: server.Addr})
	if !strings.HasPrefix(server.Info("redis_version"), "6.") {
		return s, true
	}
	before := server.Do("ACL", "LIST")
	findings := s.raise(ruleFor("default"))
	expect(t, findings, finding.FenceImpossible)
	if !strings.Contains(findings[0].Message, "selectors") || server.Do("ACL", "LIST") != before || s.recorded() != nil {
		t.Errorf("a server without selectors: %+v", findings)
	}
	expect(t, s.lift(new(ruleFor("default"))))
	return s, false
}

func (s site) raise(rule fence.Rule) []finding.Finding {
	s.t.Helper()
	status, findings := fence.Raise(s.t.Context(), s.nodes[0], s.nodes, rule)
	if len(findings) == 0 && !status.Up() {
		s.t.Errorf("no findings, yet the fence is not up: %+v", status)
	}
	return findings
}

func (s site) check(rule fence.Rule) []finding.Finding {
	_, findings := fence.Check(s.t.Context(), s.nodes, rule)
	return findings
}

func (s site) lift(extra *fence.Rule) []finding.Finding {
	_, findings := fence.Lift(s.t.Context(), s.nodes[0], s.nodes, extra)
	return findings
}

func (s site) recorded() *fence.Record {
	s.t.Helper()
	record, findings := fence.Recorded(s.t.Context(), s.nodes[0])
	expect(s.t, findings)
	return record
}

// expect fails unless the findings have exactly these codes, each any number of times.
func expect(t testing.TB, findings []finding.Finding, codes ...finding.Code) {
	t.Helper()
	var found []finding.Code
	for _, f := range findings {
		found = append(found, f.Code)
	}
	slices.Sort(found)
	slices.Sort(codes)
	if !slices.Equal(slices.Compact(found), codes) {
		t.Fatalf("want %v, got %+v", codes, findings)
	}
}

func setUser(server *redistest.Server, name, rules string) {
	server.Do(append([]string{"ACL", "SETUSER", name}, strings.Fields(rules)...)...)
}

func mayRun(server *redistest.Server, name string, script lua.Script, key string) bool {
	return server.Do("ACL", "DRYRUN", name, "EVALSHA", script.SHA1(), "1", key) == "OK"
}

func setUserCalls(server *redistest.Server) string {
	calls, _, _ := strings.Cut(server.Info("cmdstat_acl|setuser"), ",")
	return calls
}

func denied(err error) bool { return redis.HasErrorPrefix(err, "NOPERM") }
