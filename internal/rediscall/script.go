package rediscall

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/lua"
)

// Cluster is the part of *redis.ClusterClient that reaches a chosen node.
type Cluster interface {
	MasterForKey(ctx context.Context, key string) (*redis.Client, error)
	ForEachMaster(ctx context.Context, fn func(context.Context, *redis.Client) error) error
	ReloadState(ctx context.Context)
}

// NodeOf returns a client on which a command without a key reaches the primary that serves key.
func NodeOf(ctx context.Context, client redis.Cmdable, key string) (redis.Cmdable, error) {
	c, ok := client.(Cluster)
	if ok {
		return c.MasterForKey(ctx, key)
	}
	return client, nil
}

// Script runs by SHA only. Redis may evict a script that EVAL has cached, even
// if it is pinned with SCRIPT LOAD afterwards.
type Script struct{ source, SHA string }

// NewScript does not contact Redis.
func NewScript(source string) Script { return Script{source, lua.Script{Source: source}.SHA1()} }

const scriptLoads = 3

// Run loads the script where Redis lacks it, and tries again.
func (s Script) Run(ctx context.Context, client redis.Cmdable, keys []string, args ...any) *redis.Cmd {
	var loadErr error
	for loads := 0; ; loads++ {
		cmd := client.EvalSha(ctx, s.SHA, keys, args...)
		if cmd.Err() == nil || !redis.HasErrorPrefix(cmd.Err(), "NOSCRIPT") {
			return cmd
		}
		if loads == scriptLoads {
			if loadErr != nil {
				cmd.SetErr(fmt.Errorf("load script %s: %w", s.SHA, loadErr))
			}
			return cmd
		}
		loadErr = s.load(ctx, client, keys[0], loads > 0)
	}
}

// load caches the script on the node that serves key. After a failover, or
// while a slot moves, the client's map names another node than the one that
// answers; again then reads the map afresh and loads on every primary.
func (s Script) load(ctx context.Context, client redis.Cmdable, key string, again bool) error {
	c, isCluster := client.(Cluster)
	if isCluster && again {
		return c.ForEachMaster(ctx, func(ctx context.Context, node *redis.Client) error {
			return node.ScriptLoad(ctx, s.source).Err()
		})
	}
	node, err := NodeOf(ctx, client, key)
	if err != nil {
		return err
	}
	return node.ScriptLoad(ctx, s.source).Err()
}
