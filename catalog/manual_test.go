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
	"example.com/routegate/internal/testbed/redistest"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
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
	equal(t, "under 25 lines", strings.Count(shown, "\n") < 25, true)
	equal(t, "same as Example", strings.Contains(strings.ReplaceAll(readFile(t, "example_test.go"), "\n\t", "\n"), shown), true)
}

// The page's values are what this release writes, and what every later one must read.
func TestManualsFormats(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	shown := blocks(t, "state.md", "json")
	server.Do("SET", gate.StateKey, shown[0])
	server.Do("LPUSH", gate.HistoryKey, shown[1])
	server.Do("HSET", gate.HeartbeatsKey, "p", shown[2])
	state, entry, heartbeat := readGate(t, server.Client), history(t, server.Client)[0], heartbeats(t, server.Client)[0]
	check(t, heartbeat.Err)
	standing, _ := state.Requirement.Judge(heartbeat.Build)
	equal(t, "the heartbeat is current and has applied the gate", standing == gate.Current && heartbeat.Applied(state), true)

	server.Do("FLUSHALL")
	check(t, errorOf(gate.NewStore(server.Client).Open(ctx, 0, nil, entry.Change)))
	stepped(t, server.Client, catalog.Config{
		Instance: "p", Addr: heartbeat.Addr, Version: heartbeat.Version, Commit: heartbeat.Commit, FollowGate: true, Timeout: patient,
	})
	varying := regexp.MustCompile(`("(changed_at|at|seen_ms)": ?[^,]+|\s)`)
	for i, written := range []string{
		server.Do("GET", gate.StateKey), server.Do("LINDEX", gate.HistoryKey, "0"), server.Do("HGET", gate.HeartbeatsKey, "p"),
	} {
		equal(t, "stored value", varying.ReplaceAllString(written, ""), varying.ReplaceAllString(shown[i], ""))
	}
}

func TestManualsPermissionsSuffice(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	users := map[string]*redis.Client{}
	for _, row := range regexp.MustCompile(`(?m)^ACL SETUSER (\w+) .*`).FindAllStringSubmatch(readFile(t, "../docs/state.md"), -1) {
		server.Do(append(strings.Fields(row[0]), "on", ">pw")...)
		users[row[1]] = connect(t, redis.Options{Addr: server.Addr, Username: row[1], Password: "pw", ReadTimeout: patient})
	}
	for _, instance := range []string{"a", "b"} {
		server.Do("HSET", gate.HeartbeatsKey, instance, reported("127.0.0.7", "0.17.0", 2*time.Hour))
	}

	p := stepped(t, users["publisher"], config("p"))
	equal(t, "registry", instances(t, users["reader"])[1:], "+earlier p")
	check(t, p.Start(ctx, vm("s", "l")))
	stops(t, p, vm("s", "l"), catalog.Deleted)

	opened := openGate(t, users["operator"])
	p.Poll()
	equal(t, "applied", heartbeats(t, users["reader"])[1].Applied(opened), true)
	server.Do("CONFIG", "SET", "maxmemory", "1")
	closed := closeGate(t, users["operator"])
	equal(t, "gate", readGate(t, users["reader"]), closed)
	equal(t, "history", len(history(t, users["reader"])), 2)
	check(t, p.Close())
}
