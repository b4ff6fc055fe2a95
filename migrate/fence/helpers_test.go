package fence_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/stockscripts"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/fence"
	"example.com/routegate/migrate/gatekeeper"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/plans"
	"example.com/routegate/plans/connect"
	"example.com/routegate/verify"
)

const (
	prefix   = "sandbox:routing:"
	routeKey = prefix + "i1"
)

var (
	oldScript = lua.Script{Source: stockscripts.ExecutionOnly}
	newScript = lua.Script{Contract: lua.LifecycleDelete, Source: stockscripts.NewestOwner}
)

func planOf(prefix string, users []string, scripts ...lua.Script) *plans.Plan {
	plan := &plans.Plan{Records: plans.Records{Prefix: prefix}, Scripts: scripts, Publishers: plans.Publishers{MinVersion: "0.17.0"}}
	if len(users) > 0 {
		plan.Fence = &plans.Fence{Users: users}
	}
	return plan
}

func planFor(users ...string) *plans.Plan { return planOf(prefix, users, newScript) }

// ruleOf is the fence that a plan asks for.
func ruleOf(plan *plans.Plan) *fence.Rule {
	return fence.NewPlan(plan, gate.State{}, nil, time.Time{}, false).Planned
}

// site is a deployment, as one run of routegate reaches it.
type site struct {
	t    testing.TB
	ctx  context.Context
	pool *shards.Pool
}

func reach(ctx context.Context, t testing.TB, conn connect.Redis) site {
	pool := shards.Open(ctx, conn)
	t.Cleanup(pool.Close)
	return site{t, ctx, pool}
}

// siteOf reaches a server. If the server has no selectors, it checks that
// a fence is refused there, and reports false: the test can go no further.
func siteOf(t testing.TB, server *redistest.Server) (site, bool) {
	t.Helper()
	s := reach(t.Context(), t, connect.Redis{Addr: server.Addr})
	if !strings.HasPrefix(server.Info("redis_version"), "6.") {
		return s, true
	}
	before := server.Do("ACL", "LIST")
	findings := s.raise(planFor("default"))
	expect(t, findings, finding.FenceImpossible)
	if !strings.Contains(findings[0].Message, "selectors") || server.Do("ACL", "LIST") != before || s.recorded() != nil {
		t.Errorf("a server without selectors: %+v", findings)
	}
	expect(t, s.lift(planFor("default")))
	return s, false
}

func (s site) nodes() []shards.Node { return s.pool.Discover(s.ctx, shards.AllNodes).Nodes }

func (s site) gateNode() shards.Node {
	node, _ := s.pool.Locate(s.ctx, gate.StateKey)
	return node
}

// read returns no reading, and the reason, if the gate or the record cannot be read.
func (s site) read(plan *plans.Plan) (fence.Plan, *gatekeeper.Reading, []finding.Finding) {
	node := s.gateNode()
	record, err := fence.ReadRecord(s.ctx, node)
	reading, troubles := gatekeeper.Read(s.ctx, node)
	if err != nil || reading == nil {
		return fence.Plan{}, nil, append(fence.RecordFindings(err), troubles.Findings()...)
	}
	return fence.NewPlan(plan, reading.Intended(), record, reading.Now, true), reading, nil
}

// raise takes the steps of `apply --downgrade --after-rollback` for a fleet that needs no trial.
func (s site) raise(plan *plans.Plan) []finding.Finding {
	p, reading, findings := s.read(plan)
	if reading == nil {
		return findings
	}
	purpose, topology := fence.Purpose{Repairs: true, Applies: true}, s.pool.Discover(s.ctx, shards.AllNodes)
	review := fence.Inspect(s.ctx, s.pool, topology.Nodes, p, reading, purpose)
	findings = append(topology.Faults.Findings(), review.Findings(purpose, reading.State.Enabled)...)
	if finding.Judge(findings) != finding.Passed || !p.Differs() {
		return findings
	}

	raising := fence.NewRaising(s.pool, p)
	var written gatekeeper.Written
	if status := raising.Begin(s.ctx); !status.Reached() {
		findings = status.Findings()
	} else if findings = fence.RecordFindings(raising.Adopt(s.ctx)); len(findings) == 0 {
		written = gatekeeper.Open(s.ctx, s.pool, reading.State, nil, false, gatekeeper.Change{ID: rand.Text(), Requirement: verify.Requirement(plan)})
	}
	_, status := raising.End(s.ctx)
	if written.Contended {
		return s.raise(plan)
	}
	return slices.Concat(findings, written.Troubles.Findings(), status.Findings())
}

// pending is where the users stand against a plan.
func (s site) pending(plan *plans.Plan) fence.Status {
	s.t.Helper()
	p, _, findings := s.read(plan)
	expect(s.t, findings)
	status := fence.Check(s.ctx, s.nodes(), p.Proposed())
	status.Needed = slices.DeleteFunc(status.Needed, func(c fence.Change) bool { return c.Kind == fence.Load })
	return status
}

func (s site) check(plan *plans.Plan) []finding.Finding { return s.pending(plan).Findings() }

// lift takes the steps of `rollback`, with a plan or with nil.
func (s site) lift(plan *plans.Plan) []finding.Finding {
	s.pool.Insist(true)
	defer s.pool.Insist(false)
	gatekeeper.RollBack(s.ctx, s.pool, gatekeeper.Change{ID: rand.Text()})
	return fence.LiftAll(s.ctx, s.pool, cmp.Or(plan, planOf(prefix, nil))).Findings()
}

func (s site) recorded() *fence.Record {
	s.t.Helper()
	record, err := fence.ReadRecord(s.ctx, s.gateNode())
	expect(s.t, fence.RecordFindings(err))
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
