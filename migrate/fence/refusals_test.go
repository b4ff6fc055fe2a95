package fence_test

import (
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/migrate/fence"
)

func TestRefusalsByHost(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s, ok := siteOf(t, server)
	if !ok {
		return
	}
	from := func(host, user string) *redis.Client {
		dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(host)}}
		client := redis.NewClient(&redis.Options{Addr: server.Addr, Username: user, Password: "secret", Dialer: dialer.DialContext})
		t.Cleanup(func() { client.Close() })
		return client
	}
	ctx, plan := t.Context(), planFor("app")
	review := func() fence.Review {
		p, reading, _ := s.read(plan)
		return fence.Inspect(ctx, s.pool, s.nodes(), p, reading, fence.Purpose{})
	}
	lateDelete := func(client *redis.Client, key string) {
		if err := redis.NewScript(oldScript.Source).Run(ctx, client, []string{key}, "e").Err(); !denied(err) {
			t.Fatalf("%s: %v", key, err)
		}
	}
	expectHosts := func(want string) {
		t.Helper()
		reviewed := review()
		expect(t, reviewed.Findings(fence.Purpose{}, true))
		got := ""
		for _, refusal := range reviewed.Refused() {
			got += fmt.Sprintf("%s=%d ", refusal.IP, refusal.Count)
			if age := time.Since(refusal.At); age < 0 || age > time.Minute {
				t.Errorf("%+v", refusal)
			}
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	setUser(server, "app", "on >secret ~sandbox:* +@all -del -pttl")
	setUser(server, "stranger", "on >secret ~jobs:* +@all")
	expect(t, s.raise(plan))

	// None of these denials is the fence's doing.
	api := from("127.0.0.4", "app")
	server.Do("SET", routeKey, `{"execution_id":"e"}`)
	api.EvalSha(ctx, newScript.SHA1(), []string{routeKey}, "e", "l")
	api.PTTL(ctx, routeKey)
	lateDelete(api, "jobs:1")
	lateDelete(from("127.0.0.5", "stranger"), routeKey)
	expectHosts("")

	first, second := from("127.0.0.2", "app"), from("127.0.0.3", "app")
	for _, id := range []string{"a", "a", "b"} {
		lateDelete(first, prefix+id)
	}
	lateDelete(second, prefix+"c")
	expectHosts("127.0.0.2=3 127.0.0.3=1 ")

	// Redis merges the refusals on one key, and keeps only its latest entries.
	lateDelete(second, prefix+"b")
	expectHosts("127.0.0.2=2 127.0.0.3=3 ")
	for id := range 200 {
		lateDelete(first, fmt.Sprint(prefix, id))
	}
	expectHosts("127.0.0.2=128 ")

	setUser(server, "default", "-acl|log")
	findings := review().Findings(fence.Purpose{}, true)
	expect(t, findings, finding.FenceLogUnseen)
	if finding.Judge(findings) != finding.Passed {
		t.Errorf("%+v", findings)
	}
}
