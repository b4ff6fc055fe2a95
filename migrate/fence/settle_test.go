package fence_test

import (
	"context"
	"sync"
	"testing"

	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/migrate/fence"
	"example.com/routegate/plans/connect"
)

// Were the fence lifted, the trial would see a delete work, and pass a fence that was never tried.
func TestSettleLeavesATrialAloneThatBeginsAfterItReadTheGate(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	apply, ok := siteOf(t, server)
	if !ok {
		return
	}
	plan, proxy := planFor("default"), redistest.NewProxy(t, server.Addr, 0)
	p, _, _ := apply.read(plan)
	var begun sync.WaitGroup
	begun.Add(1)
	proxy.SetHook(redistest.Once("getuser", 1, func() redistest.Action {
		defer begun.Done()
		fence.NewRaising(apply.pool, p).Begin(t.Context())
		return redistest.Forward
	}))

	watch := reach(t.Context(), t, connect.Redis{Addr: proxy.Addr})
	_, status := fence.Settle(t.Context(), watch.pool, watch.nodes(), plan)
	begun.Wait()
	expect(t, status.Findings())
	if len(status.Made) > 0 || mayRun(server, "default", oldScript, routeKey) {
		t.Errorf("made %+v", status.Made)
	}
}

func TestAnInterruptedTrialPutsTheACLBack(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s, ok := siteOf(t, server)
	if !ok {
		return
	}
	before := server.Do("ACL", "LIST")
	p, _, _ := s.read(planFor("default"))
	ctx, interrupt := context.WithCancel(t.Context())
	raising := fence.NewRaising(reach(ctx, t, connect.Redis{Addr: server.Addr}).pool, p)
	expect(t, raising.Begin(ctx).Findings())
	interrupt()
	_, status := raising.End(ctx)
	expect(t, status.Findings())
	if after := server.Do("ACL", "LIST"); after != before || s.recorded() != nil {
		t.Errorf("was %s, is %s", before, after)
	}
}

func TestReloadServesAFenceThatWasSetByHand(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s, ok := siteOf(t, server)
	if !ok {
		return
	}
	plan := planOf("ab:", []string{"app"}, newScript)
	setUser(server, "app", "on >secret ~* +@all -eval -evalsha (+eval +evalsha ~[^a]* ~a[^b]* ~ab[^:]* ~a ~ab)")
	for _, sha := range ruleOf(plan).SHAs {
		setUser(server, "app", "+evalsha|"+sha)
	}
	expect(t, s.raise(plan))
	server.Do("SCRIPT", "FLUSH")
	p, _, _ := s.read(plan)
	expect(t, fence.Reload(t.Context(), s.nodes(), p).Findings())
	if server.Do("SCRIPT", "EXISTS", newScript.SHA1()) != "[1]" {
		t.Error("the script was not loaded")
	}
}
