package catalog_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/internal/testbed/gatetest"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/migrate/gatekeeper"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	expect.NoError(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func blocks(t *testing.T, page, language string) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(readFile(t, "../docs/"+page), -1) {
		found = append(found, match[1])
	}
	return found
}

func TestManualShowsTheExampleThatRuns(t *testing.T) {
	shown := blocks(t, "library.md", "go")[0]
	expect.Equal(t, "under 25 lines", strings.Count(shown, "\n") < 25, true)
	expect.Equal(t, "same as Example", strings.Contains(strings.ReplaceAll(readFile(t, "example_test.go"), "\n\t", "\n"), shown), true)
}

// The page's values are what this release writes, and what every later one must read.
func TestManualsFormats(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	shown := blocks(t, "state.md", "json")
	server.Do("SET", gate.StateKey, shown[0])
	server.Do("LPUSH", gate.HistoryKey, shown[1])
	server.Do("HSET", gate.HeartbeatsKey, "p", shown[2])
	state, entry, heartbeat := gatetest.Read(t, server.Client), gatetest.History(t, server.Client)[0], gatetest.Heartbeats(t, server.Client)[0]
	expect.NoError(t, heartbeat.Err)
	standing, _ := state.Requirement.Judge(heartbeat.Build)
	expect.Equal(t, "the heartbeat is current and has applied the gate", standing == gate.Current && heartbeat.Applied(state), true)

	server.Do("FLUSHALL")
	expect.NoError(t, expect.ErrorOf(gatekeeper.NewStore(server.Client).Open(ctx, 0, nil, entry.Change)))
	stepped(t, server.Client, catalog.Config{
		Instance: "p", Addr: heartbeat.Addr, Version: heartbeat.Version, Commit: heartbeat.Commit, FollowGate: true, Timeout: gatetest.Patient,
	})
	varying := regexp.MustCompile(`("(changed_at|at|seen_ms)": ?[^,]+|\s)`)
	for i, written := range []string{
		server.Do("GET", gate.StateKey), server.Do("LINDEX", gate.HistoryKey, "0"), server.Do("HGET", gate.HeartbeatsKey, "p"),
	} {
		expect.Equal(t, "stored value", varying.ReplaceAllString(written, ""), varying.ReplaceAllString(shown[i], ""))
	}
}

func TestManualsPermissionsSuffice(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	rule := regexp.MustCompile(`(?m)^ACL SETUSER (\S*publisher) .*`).FindStringSubmatch(readFile(t, "../docs/redis.md"))
	if rule == nil {
		t.Fatal("docs/redis.md gives no user for a publisher")
	}
	server.Do(strings.Fields(rule[0])...)
	client := gatetest.Connect(t, redis.Options{Addr: server.Addr, Username: rule[1], Password: "PASSWORD", ReadTimeout: gatetest.Patient})
	for _, instance := range []string{"a", "b"} {
		server.Do("HSET", gate.HeartbeatsKey, instance, gatetest.Reported("127.0.0.7", "0.17.0", 2*time.Hour))
	}

	p := stepped(t, client, config("p"))
	expect.Equal(t, "registry", gatetest.Instances(t, server.Client)[1:], "+earlier p")
	expect.NoError(t, p.Start(ctx, vm("s", "legacy")))
	stops(t, p, vm("s", "legacy"), catalog.Deleted)

	opened := gatetest.Open(t, server.Client)
	p.Poll()
	expect.Equal(t, "applied", gatetest.Heartbeats(t, server.Client)[1].Applied(opened), true)
	expect.NoError(t, p.Start(ctx, vm("s", "l")))
	stops(t, p, vm("s", "l"), catalog.Deleted)
	expect.NoError(t, p.Close())
}
