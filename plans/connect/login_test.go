package connect

import (
	"fmt"
	"strings"
	"testing"

	"example.com/routegate/plans"
)

const restOfPlan = `version: 1
scripts: {contract: owner-delete, builtin: true, sha1: 25cf586a62f5f28a96160d2061017fd95fe27aec}
publishers: {min_version: 1.2.3, probe: {type: heartbeat}}
`

func TestABasesPasswordStaysOutOfPlainText(t *testing.T) {
	vars := env{"BASE": "base", "OWN": "own", "REDIS_PASSWORD": "usual"}
	for _, c := range []struct {
		// chain holds each file's redis key, from the last base to the plan.
		chain []string
		// want is the passwords of Redis and Sentinel.
		want string
	}{
		{[]string{"url: a, tls: true, password_env: BASE", "url: 'redis://b', tls: false"}, "/"},
		{[]string{"url: a, tls: {server_name: a}, password_env: BASE", "tls: false"}, "/"},
		{[]string{"url: 'rediss://a', password_env: BASE", "url: 'redis://b'"}, "/"},
		{[]string{"url: 'valkeys://a', password_env: BASE", "url: 'valkey://b'", "url: c"}, "/"},
		{[]string{"url: a, tls: true", "tls: false"}, "/"},
		{[]string{"url: a, tls: true", "password_env: BASE", "tls: false"}, "/"},
		{[]string{"url: 'rediss://a', tls: true", "tls: false, password_env: BASE", "url: 'redis://b'"}, "/"},
		{[]string{"url: a, tls: true, sentinel: {master: m, password_env: BASE}", "tls: false, password_env: OWN"}, "own/"},

		{[]string{"url: a, tls: true, password_env: BASE", "tls: false, password_env: OWN"}, "own/"},
		{[]string{"url: a, tls: true", "tls: false, password_env: REDIS_PASSWORD"}, "usual/"},
		{[]string{"url: a, tls: true", "tls: false, password_env: OWN", "tls: false"}, "own/"},
		{[]string{"url: a, tls: true, sentinel: {master: m}", "tls: false, password_env: OWN, sentinel: {password_env: OWN}"}, "own/own"},
		{[]string{"url: a, tls: true, password_env: BASE", "url: 'rediss://b', tls: false"}, "base/"},
		{[]string{"url: a, tls: true, password_env: BASE", "url: 'redis://b'"}, "base/"},
		{[]string{"url: a, password_env: BASE", "url: 'redis://b', tls: false"}, "base/"},
	} {
		dir, rest, path := t.TempDir(), restOfPlan, ""
		for i, redis := range c.chain {
			path = write(t, dir, fmt.Sprint(i), rest+"redis: {"+redis+"}")
			rest = fmt.Sprintln("extends:", i)
		}
		plan, _, err := plans.LoadFrom(path, nil)
		if err != nil {
			t.Fatal(err)
		}
		conn, err := Resolve(plan.Redis, "", vars.get)
		if got := string(conn.Password) + "/" + string(conn.SentinelPassword); got != c.want || err != nil {
			t.Errorf("%q gives %s, %v; want %s", c.chain, got, err, c.want)
		}
		if c.want == "/" && conn.LoginHint() != WithheldHint {
			t.Errorf("%q gives the hint %q", c.chain, conn.LoginHint())
		}
	}
}

func TestAPasswordWithNoColonGetsAHint(t *testing.T) {
	for text, want := range map[string]bool{
		"redis://§@a": true, "redis://§@a?master_name=m": true, "redis://:§@a": false, "redis://me:@a": false, "redis://me@a?password=§": false, "a": false,
	} {
		conn, err := Resolve(plans.Redis{}, strings.ReplaceAll(text, "§", canary), env{}.get)
		if err != nil || strings.Contains(conn.LoginHint(), "needs a colon") != want {
			t.Errorf("%s gives %q, %v", text, conn.LoginHint(), err)
		}
	}
}
