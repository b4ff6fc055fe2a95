package rediscall

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/redis/go-redis/v9"
)

// shortcut bounds the calls of a cluster client that ignores deadlines, without
// a goroutine for each, which would cost a third of the throughput.
//
// A command passes through the cluster client's hooks as usual. After them
// comes directHook, which hands it to a deadline-aware copy of its node's
// client. Redirects and retries stay with the cluster client: if the node
// fails the command, OnKey repeats the call without the shortcut.
type shortcut struct {
	cluster *redis.ClusterClient
	// hasSlotMap is set once a call has been answered. Before that, looking up a node may block.
	hasSlotMap atomic.Bool
	copies     sync.Map // from a node's *redis.Client to its deadline-aware copy
}

// newShortcut returns nil for a client that reads from replicas, or that must not repeat a command.
func newShortcut(cluster *redis.ClusterClient) *shortcut {
	if cluster.Options().ReadOnly || cluster.Options().MaxRedirects <= 0 {
		return nil
	}
	addDirectHook(cluster)
	return &shortcut{cluster: cluster}
}

// begin returns the context for a call that goes straight to the key's node, or nil if none can.
func (s *shortcut) begin(ctx context.Context, key string) *directCall {
	if !s.hasSlotMap.Load() {
		return nil
	}
	node, err := s.cluster.MasterForKey(ctx, key)
	if err != nil {
		return nil
	}
	known, found := s.copies.Load(node)
	if found {
		return &directCall{Context: ctx, key: key, node: known.(*redis.Client)}
	}
	own, native := withDeadlines(node)
	if !native {
		return nil
	}
	s.copies.Store(node, own)
	return &directCall{Context: ctx, key: key, node: own}
}

// reset follows a failed call. A node that did not answer may have been replaced, and sends no redirect.
func (s *shortcut) reset(ctx context.Context, err error) {
	s.copies.Clear()
	if !Refused(err) {
		s.cluster.ReloadState(ctx)
	}
}

// answered reports whether a command got a reply that is no error.
func answered(err error) bool { return err == nil || errors.Is(err, redis.Nil) }

// directCall is the context of a call that takes the shortcut.
type directCall struct {
	context.Context
	key  string
	node *redis.Client
	// failed is set if the node failed the call's last command.
	failed bool
}

type directCallKey struct{}

func (d *directCall) Value(key any) any {
	if key == (directCallKey{}) {
		return d
	}
	return d.Context.Value(key)
}

func directCallOf(ctx context.Context) (*directCall, bool) {
	direct, ok := ctx.Value(directCallKey{}).(*directCall)
	return direct, ok
}

// directHook passes on every command but those of a directCall.
type directHook struct{}

func (directHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		direct, ok := directCallOf(ctx)
		// An earlier hook may use the call's context for a command of its own, on another key.
		if !ok || !slices.Contains(cmd.Args(), any(direct.key)) {
			return next(ctx, cmd)
		}
		err := direct.node.Process(ctx, cmd)
		direct.failed = !answered(err)
		return err
	}
}

func (directHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (directHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

// hooked holds the clients that have a directHook. go-redis cannot remove a
// hook, so each client gets one, however many stores are made on it.
var (
	hookedMu sync.Mutex
	hooked   = map[weak.Pointer[redis.ClusterClient]]bool{}
)

func addDirectHook(cluster *redis.ClusterClient) {
	hookedMu.Lock()
	defer hookedMu.Unlock()
	key := weak.Make(cluster)
	if hooked[key] {
		return
	}
	hooked[key] = true
	runtime.AddCleanup(cluster, forgetHooked, key)
	cluster.AddHook(directHook{})
}

func forgetHooked(key weak.Pointer[redis.ClusterClient]) {
	hookedMu.Lock()
	defer hookedMu.Unlock()
	delete(hooked, key)
}
