package catalog_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/internal/testbed/gatetest"
)

var ctx = context.Background()

func config(instance string) catalog.Config {
	return catalog.Config{Instance: instance, Addr: "127.0.0.1:5008", Version: "0.17.0", FollowGate: true, Timeout: gatetest.Patient}
}

func ungated(instance string) catalog.Config {
	c := config(instance)
	c.FollowGate = false
	return c
}

func newStore(client redis.Cmdable) *catalog.Store {
	return catalog.NewStore(client, catalog.WithTimeout(gatetest.Patient))
}

func connectCluster(t *testing.T, opts redis.ClusterOptions) *redis.ClusterClient {
	client := redis.NewClusterClient(&opts)
	t.Cleanup(func() { client.Close() })
	return client
}

// running starts a publisher as a user would.
func running(t testing.TB, client redis.Cmdable, c catalog.Config) *catalog.Publisher {
	t.Helper()
	p, err := catalog.NewPublisher(ctx, client, c)
	expect.NoError(t, err)
	t.Cleanup(func() { p.Close() })
	return p
}

func stepped(t testing.TB, client redis.Cmdable, c catalog.Config) *catalog.Publisher {
	t.Helper()
	p, err := catalog.NewSteppedPublisher(client, c)
	expect.NoError(t, err)
	t.Cleanup(func() { p.Close() })
	return p
}

func vm(sandbox, lifecycle string) catalog.Sandbox {
	return catalog.Sandbox{ID: sandbox, ExecutionID: "e", LifecycleID: lifecycle, MaxLength: time.Hour}
}

func stops(t expect.T, p *catalog.Publisher, s catalog.Sandbox, want catalog.Outcome) {
	t.Helper()
	outcome, err := p.Stop(ctx, s.ID, s.LifecycleID)
	expect.NoError(t, err)
	expect.Equal(t, "stop of "+s.LifecycleID, outcome, want)
}

// route returns the lifecycle ID in a sandbox's record, "legacy" or "none".
func route(t expect.T, client redis.Cmdable, sandbox string) string {
	t.Helper()
	record, err := newStore(client).Get(ctx, sandbox)
	if errors.Is(err, catalog.ErrNotFound) {
		return "none"
	}
	expect.NoError(t, err)
	if record.LifecycleID == "" {
		return "legacy"
	}
	return record.LifecycleID
}
