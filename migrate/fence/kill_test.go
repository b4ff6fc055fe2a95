package fence_test

import (
	"context"
	"io"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/plans/connect"
)

// fuse lets a number of round trips through, and then none, as if the process had been killed.
type fuse struct{ left atomic.Int64 }

func (f *fuse) blown() bool { return f.left.Load() < 0 }

func (f *fuse) DialHook(next redis.DialHook) redis.DialHook { return next }

func (f *fuse) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if f.left.Add(-1) < 0 {
			return io.EOF
		}
		return next(ctx, cmd)
	}
}

func (f *fuse) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if f.left.Add(-1) < 0 {
			return io.EOF
		}
		return next(ctx, cmds)
	}
}

func TestARunThatIsKilledAtAnyStepIsCompletedByTheNext(t *testing.T) {
	first, second := redistest.Start(t), redistest.Start(t)
	next, ok := siteOf(t, first)
	if !ok {
		return
	}
	next.nodes = append(next.nodes, discover(t, connect.Redis{Addr: second.Addr}).nodes...)
	killed, f := site{t: t}, &fuse{}
	for _, server := range []*redistest.Server{first, second} {
		setUser(server, "app", "on >secret -@all +eval +get +evalsha ~*")
		node := discover(t, connect.Redis{Addr: server.Addr}).nodes[0]
		node.Client.AddHook(f)
		killed.nodes = append(killed.nodes, node)
	}
	rule, before := ruleFor("default", "app"), first.Do("ACL", "LIST")

	for name, run := range map[string]func(){
		"apply, then rollback": func() { killed.raise(rule) },
		"apply, then apply": func() {
			killed.raise(rule)
			expect(t, next.raise(rule))
		},
		"rollback": func() {
			expect(t, next.raise(rule))
			killed.lift(nil)
		},
	} {
		for steps := int64(0); steps == 0 || f.blown(); steps++ {
			f.left.Store(steps)
			run()
			expect(t, next.lift(nil))
			if first.Do("ACL", "LIST") != before || second.Do("ACL", "LIST") != before || next.recorded() != nil {
				t.Fatalf("%s, killed after %d steps: %s, %s", name, steps, first.Do("ACL", "LIST"), second.Do("ACL", "LIST"))
			}
		}
	}
}
