package fence_test

import (
	"context"
	"regexp"
	"sync/atomic"
	"testing"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/plans/connect"
)

// writes matches the requests that can change a user, the record or the gate.
var writes = regexp.MustCompile(`(?i)\n(setuser|evalsha\r\n\$40\r\n\w+\r\n\$1\r\n\d\r\n\$\d+\r\nroutegate:\S+)\r`)

func TestARunThatIsKilledAtAnyStepIsCompletedByTheNext(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	replica := primary.AddReplica()
	next, ok := siteOf(t, primary)
	if !ok {
		return
	}
	// killedAfter lets a run make a number of writes, and reports whether it tried to make more.
	killedAfter := func(steps int64, run func(site)) bool {
		ctx, kill := context.WithCancel(t.Context())
		defer kill()
		var made atomic.Int64
		conn := connect.Redis{Addr: primary.Addr, AddressMap: map[string]string{}}
		for _, server := range []*redistest.Server{primary, replica} {
			proxy := redistest.NewProxy(t, server.Addr, 0)
			conn.AddressMap[server.Addr] = proxy.Addr
			proxy.SetHook(func(request []byte) redistest.Action {
				if writes.Match(request) && made.Add(1) > steps {
					kill()
					return redistest.HangUp
				}
				return redistest.Forward
			})
		}
		run(reach(ctx, t, conn))
		return made.Load() > steps
	}
	for _, server := range []*redistest.Server{primary, replica} {
		setUser(server, "app", "on >secret -@all +eval +get +evalsha ~*")
	}
	plan, before := planFor("default", "app"), primary.Do("ACL", "LIST")

	for name, run := range map[string]func(killed site){
		"apply, then rollback": func(killed site) { killed.raise(plan) },
		"apply, then apply": func(killed site) {
			killed.raise(plan)
			if findings := next.raise(plan); finding.Judge(findings) != finding.Passed {
				t.Fatalf("%+v", findings)
			}
			expect(t, next.check(plan))
		},
		"rollback": func(killed site) {
			expect(t, next.raise(plan))
			killed.lift(nil)
		},
	} {
		steps := int64(0)
		for killed := true; killed; steps++ {
			killed = killedAfter(steps, run)
			expect(t, next.lift(nil))
			if primary.Do("ACL", "LIST") != before || replica.Do("ACL", "LIST") != before || next.recorded() != nil {
				t.Fatalf("%s, killed after %d steps: %s, %s", name, steps, primary.Do("ACL", "LIST"), replica.Do("ACL", "LIST"))
			}
		}
		if steps < 6 {
			t.Errorf("%s made only %d writes", name, steps)
		}
	}
}
