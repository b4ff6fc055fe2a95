package gatekeeper_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/internal/testbed/gatetest"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/gatekeeper"
)

func firstRelease(t *testing.T, name string) string  { return storedBy(t, "first-release", name) }
func secondRelease(t *testing.T, name string) string { return storedBy(t, "second-release", name) }

// storedBy returns a value that a release stored. These files are never edited.
func storedBy(t *testing.T, release, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", release, name))
	expect.NoError(t, err)
	return strings.TrimSpace(string(text))
}

func fieldsOf(t *testing.T, value []byte) map[string]json.RawMessage {
	t.Helper()
	var fields map[string]json.RawMessage
	expect.NoError(t, json.Unmarshal(value, &fields))
	return fields
}

// openedWhole checks that every stored field is in what was read, with the same value.
func openedWhole[T gate.State | gatekeeper.HistoryEntry | gate.Heartbeat](t *testing.T, stored string, read T) {
	t.Helper()
	encoded, err := json.Marshal(read)
	expect.NoError(t, err)
	got := fieldsOf(t, encoded)
	for name, want := range fieldsOf(t, []byte(stored)) {
		if name != "format" && name != "seen_ms" {
			expect.Equal(t, name, string(got[name]), string(want))
		}
	}
}

func TestFirstReleasesValuesOpenWhole(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	for _, name := range []string{"rolled-back.json", "open.json"} {
		server.Do("SET", gate.StateKey, firstRelease(t, name))
		openedWhole(t, firstRelease(t, name), gatetest.Read(t, server.Client))
	}
	for i, line := range strings.Split(firstRelease(t, "history.jsonl"), "\n") {
		server.Do("RPUSH", gate.HistoryKey, line)
		openedWhole(t, line, gatetest.History(t, server.Client)[i])
	}
	expect.Equal(t, "kinds", kinds(t, server.Client), "rollback open")

	server.Do("HSET", gate.HeartbeatsKey, "p", firstRelease(t, "heartbeat.json"))
	state, heartbeat := gatetest.Read(t, server.Client), gatetest.Heartbeats(t, server.Client)[0]
	openedWhole(t, firstRelease(t, "heartbeat.json"), heartbeat)
	expect.Equal(t, "seen", heartbeat.Seen.UnixMilli(), 1798886364584)
	standing, _ := state.Requirement.Judge(heartbeat.Build)
	expect.Equal(t, "standing", standing, gate.Current)
	expect.Equal(t, "the same plan today", state.Requirement.Equal(gate.NewRequirement("0.17.0", []string{"9f3c2ab"}, lua.Builtins())), true)
}

func TestSecondReleasesValuesOpenWhole(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	for key, name := range map[string]string{gate.HistoryKey: "history.jsonl", gate.NotesKey: "notes.jsonl"} {
		server.Do("FLUSHALL")
		for i, line := range strings.Split(secondRelease(t, name), "\n") {
			server.Do("RPUSH", key, line)
			openedWhole(t, line, gatetest.History(t, server.Client)[i])
		}
	}
	for _, name := range []string{"rolled-back.json", "open.json"} {
		server.Do("SET", gate.StateKey, secondRelease(t, name))
		openedWhole(t, secondRelease(t, name), gatetest.Read(t, server.Client))
	}

	server.Do("HSET", gate.HeartbeatsKey, "p", secondRelease(t, "heartbeat.json"))
	state, heartbeat := gatetest.Read(t, server.Client), gatetest.Heartbeats(t, server.Client)[0]
	openedWhole(t, secondRelease(t, "heartbeat.json"), heartbeat)
	standing, _ := state.Requirement.Judge(heartbeat.Build)
	expect.Equal(t, "standing", standing, gate.Current)
	today := gate.NewRequirement("0.17.0 (4be91c07)", []string{"9f3c2ab"}, append(lua.Builtins(), gatetest.ChangedScript))
	expect.Equal(t, "the same plan today", state.Requirement.Equal(today), true)

	heartbeat.Version = "0.18.0.4"
	standing, _ = state.Requirement.Judge(heartbeat.Build)
	expect.Equal(t, "with a version that it cannot read", standing, gate.Undecided)
}

// firstGate is the gate as the first release decodes it. A field of another type would make it unreadable there.
type firstGate struct {
	Format      int
	Enabled     bool
	Epoch       int64
	RolledBack  bool `json:"rolled_back"`
	Requirement struct {
		MinVersion string `json:"min_version"`
		Commits    []string
		Scripts    map[lua.Contract]string
	}
	ChangeID   string    `json:"change_id"`
	ChangedAt  time.Time `json:"changed_at"`
	By, Reason string
}

func TestFirstReleaseCanFollowTodaysGate(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	store := gatekeeper.NewStore(server.Client)
	gatetest.Open(t, server.Client)
	required := gate.NewRequirement("0.18.0 (1a2b3c4)", nil, append(lua.Builtins(), gatetest.ChangedScript))
	expect.NoError(t, expect.ErrorOf(store.Open(ctx, 1, nil, gatekeeper.Change{Requirement: required, Environment: "production"})))
	expect.NoError(t, store.Note(ctx, gatekeeper.Change{Pruned: 1}))

	var seen firstGate
	expect.NoError(t, json.Unmarshal([]byte(server.Do("GET", gate.StateKey)), &seen))
	expect.Equal(t, "format, state and epoch", fmt.Sprint(seen.Format, seen.Enabled, seen.Epoch), "1 true 2")
	expect.Equal(t, "a minimum that it can read", seen.Requirement.MinVersion, "0.18.0")
	expect.Equal(t, "the pins that it holds itself to", seen.Requirement.Scripts, map[lua.Contract]string{lua.LegacyDelete: gatetest.Builtin(lua.LegacyDelete).SHA1()})
	expect.Equal(t, "entries of the history that it reads", server.Client.LLen(ctx, gate.HistoryKey).Val(), 2)
}

func TestNoPassForABuildThatItsOwnLibraryWouldRefuse(t *testing.T) {
	var build gate.Build
	expect.NoError(t, json.Unmarshal([]byte(firstRelease(t, "heartbeat.json")), &build))
	for version, want := range map[string]gate.Standing{
		"v0.17.0-27-g1a2b3c4": gate.Undecided,
		"0.18.2 (1a2b3c4)":    gate.Undecided,
		"v0.17.1-27-g1a2b3c4": gate.Current,
	} {
		build.Version = version
		standing, _ := gate.NewRequirement("0.17.0", nil, lua.Builtins()).Judge(build)
		expect.Equal(t, version, standing, want)
		standing, _ = gate.NewRequirement("0.17.0", []string{build.Commit}, lua.Builtins()).Judge(build)
		expect.Equal(t, version+" with its commit listed", standing, gate.Current)
	}
}
