// Package gatetest holds what the tests of the gate and of the publisher library share.
package gatetest

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/rediscall"
	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/gatekeeper"
)

// Patient is a timeout that a loaded machine does not reach.
const Patient = time.Minute

var (
	ctx = context.Background()
	// Opening is the change that Open makes.
	Opening = gatekeeper.Change{Requirement: gate.Requirement{MinVersion: "0.17.0"}}
)

// Heartbeats returns the registry.
func Heartbeats(t expect.T, client redis.Cmdable) []gate.Heartbeat {
	t.Helper()
	all, err := gate.NewStore(client).Heartbeats(ctx)
	expect.NoError(t, err)
	return all
}

// Read returns the gate.
func Read(t expect.T, client redis.Cmdable) gate.State {
	t.Helper()
	state, err := gate.NewStore(client).Read(ctx)
	expect.NoError(t, err)
	return state
}

// Open opens the gate over whichever publishers are registered.
func Open(t expect.T, client redis.Cmdable) gate.State {
	t.Helper()
	state, err := gatekeeper.NewStore(client).Open(ctx, Read(t, client).Epoch, Heartbeats(t, client), Opening)
	expect.NoError(t, err)
	return state
}

// RollBack closes the gate.
func RollBack(t expect.T, client redis.Cmdable) gate.State {
	t.Helper()
	state, err := gatekeeper.NewStore(client).RollBack(ctx, gatekeeper.Change{Reason: "test"})
	expect.NoError(t, err)
	return state
}

// Reported is a heartbeat as a publisher in another language would store it.
func Reported(addr, version string, age time.Duration) string {
	return fmt.Sprintf(`{"format":1,"seen_ms":%d,"addr":%q,"version":%q,"epoch":0,"enabled":false}`,
		time.Now().Add(-age).UnixMilli(), addr, version)
}

// History returns the changes and notes, newest first.
func History(t *testing.T, client redis.Cmdable) []gatekeeper.HistoryEntry {
	t.Helper()
	entries, err := gatekeeper.NewStore(client).History(ctx)
	expect.NoError(t, err)
	return entries
}

// Instances returns the names in the registry, between spaces.
func Instances(t *testing.T, client redis.Cmdable) string {
	t.Helper()
	var names []string
	for _, h := range Heartbeats(t, client) {
		names = append(names, h.Instance)
	}
	return strings.Join(names, " ")
}

// NewFollower returns the follower of a publisher named p.
func NewFollower(client redis.Cmdable, build gate.Build) *gate.Follower {
	client, limit := rediscall.Bound(client, Patient)
	return gate.NewFollower(client, limit, "p", "127.0.0.1:5008", build)
}

// Builtin returns the built-in script of a contract.
func Builtin(contract lua.Contract) lua.Script {
	script, _ := lua.Builtin(contract)
	return script
}

// ChangedScript is a second script for the contract lua.OwnerDelete.
var ChangedScript = lua.Script{Contract: lua.OwnerDelete, Source: Builtin(lua.OwnerDelete).Source + "-- changed\n"}
