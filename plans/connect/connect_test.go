package connect

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"example.com/routegate/plans"
)

func TestResolve(t *testing.T) {
	all := env{"REDIS_CLUSTER_URL": "cluster", "REDIS_URL": "cluster:6379", "REDIS_PASSWORD": "usual\n", "MINE": "mine"}
	tlsOn := env{"REDIS_TLS_ENABLED": "True", "REDIS_URL": "redis://single"}
	secureURL := env{"REDIS_URL": "REDISS://other:secret@single/2", "REDIS_PASSWORD": "usual"}
	secureSwitch := env{"REDIS_TLS_ENABLED": "true", "REDIS_PASSWORD": "usual", "MINE": "mine"}
	mine := plans.Secret{Env: "MINE"}
	for _, c := range []struct {
		plan plans.Redis
		flag string
		vars env
		want string
	}{
		{plans.Redis{}, "redis:6379", nil, "redis://:@redis:6379/0"},
		{plans.Redis{}, " LocalHost\r\n", nil, "redis://:@localhost:6379/0"},
		{plans.Redis{}, "::1", nil, "redis://:@[::1]:6379/0"},
		{plans.Redis{}, "[::1]:7000", nil, "redis://:@[::1]:7000/0"},
		{plans.Redis{}, "REDISS://me:a%2Fb@c@[::1]/3", nil, "rediss://me:a/b@c@[::1]:6379/3"},
		{plans.Redis{}, "redis://localhost:7000/", nil, "redis://:@localhost:7000/0"},

		{plans.Redis{URL: "plan"}, "flag", all, "redis://:usual@flag:6379/0"},
		{plans.Redis{URL: "plan"}, "", all, "redis://:usual@plan:6379/0"},
		{plans.Redis{}, "", all, "redis://:usual@cluster:6379/0"},
		{plans.Redis{}, "", env{"REDIS_CLUSTER_URL": " ", "REDIS_URL": "single"}, "redis://:@single:6379/0"},

		{plans.Redis{Username: "plan", Password: mine}, "flag", all, "redis://plan:mine@flag:6379/0"},
		{plans.Redis{Username: "plan", Password: plans.Secret{Env: "UNSET"}}, "redis://url:own@flag", all, "redis://url:own@flag:6379/0"},
		{plans.Redis{}, "redis://reader:@flag", all, "redis://reader:@flag:6379/0"},
		{plans.Redis{}, "redis://reader@flag", all, "redis://reader:usual@flag:6379/0"},
		{plans.Redis{}, "redis://:@flag", all, "redis://:usual@flag:6379/0"},
		{plans.Redis{Password: mine}, "redis://reader:@flag", all, "redis://reader:mine@flag:6379/0"},
		{plans.Redis{URL: "rediss://me@plan:1/2"}, "flag", nil, "rediss://me:@flag:6379/2"},
		{plans.Redis{URL: "rediss://me@plan:1/2"}, "redis://flag", nil, "redis://:@flag:6379/0"},

		{plans.Redis{TLS: &plans.TLS{}}, "redis://flag", env{"REDIS_TLS_ENABLED": "false"}, "rediss://:@flag:6379/0"},
		{plans.Redis{}, "flag", tlsOn, "rediss://:@flag:6379/0"},
		{plans.Redis{}, "", tlsOn, "rediss://:@single:6379/0"},
		{plans.Redis{}, "redis://flag", tlsOn, "redis://:@flag:6379/0"},
		{plans.Redis{URL: "redis://plan"}, "", tlsOn, "redis://:@plan:6379/0"},
		{plans.Redis{}, "flag", env{"REDIS_TLS_ENABLED": "0"}, "redis://:@flag:6379/0"},

		{plans.Redis{}, "flag", secureURL, "rediss://:usual@flag:6379/0"},
		{plans.Redis{URL: "plan"}, "", secureURL, "rediss://:usual@plan:6379/0"},
		{plans.Redis{URL: "plan", InheritsTLS: true}, "", all, "rediss://:usual@plan:6379/0"},
		{plans.Redis{URL: "plan", InheritsTLS: true}, "flag", all, "rediss://:usual@flag:6379/0"},
		{plans.Redis{}, "redis://flag", secureURL, "redis://:@flag:6379/0"},
		{plans.Redis{}, "redis://flag", secureSwitch, "redis://:@flag:6379/0"},
		{plans.Redis{}, "redis://flag", env{"REDIS_TLS_CA_BASE64": "YWJj", "REDIS_PASSWORD": "usual"}, "redis://:@flag:6379/0"},
		{plans.Redis{}, "redis://flag", env{"REDIS_TLS_ENABLED": "ture", "REDIS_PASSWORD": "usual"}, "redis://:@flag:6379/0"},
		{plans.Redis{}, "redis://:own@flag", secureSwitch, "redis://:own@flag:6379/0"},
		{plans.Redis{Password: mine}, "redis://flag", secureSwitch, "redis://:@flag:6379/0"},
		{plans.Redis{URL: "rediss://plan", Password: mine}, "redis://flag", all, "redis://:@flag:6379/0"},
		{plans.Redis{URL: "redis://plan"}, "", secureSwitch, "redis://:@plan:6379/0"},
		{plans.Redis{URL: "redis://plan", Password: mine}, "", secureSwitch, "redis://:mine@plan:6379/0"},
	} {
		conn, err := Resolve(c.plan, c.flag, c.vars.get)
		scheme := "redis"
		if conn.TLS != nil {
			scheme = "rediss"
			if conn.TLS.ServerName != "" || conn.TLS.InsecureSkipVerify {
				t.Errorf("%s: %+v", c.want, conn.TLS)
			}
		}
		if got := fmt.Sprintf("%s://%s:%s@%s/%d", scheme, conn.Username, string(conn.Password), conn.Addr, conn.DB); got != c.want || err != nil {
			t.Errorf("%+v with %q and %v gives %s, %v; want %s", c.plan, c.flag, c.vars, got, err, c.want)
		}
	}
}

func TestResolveSentinel(t *testing.T) {
	addresses := map[string]string{"a:1": "localhost:2"}
	plan := plans.Redis{Sentinel: &plans.Sentinel{Master: "routes", Username: "watcher", Password: plans.Secret{Env: "S"}}, AddressMap: addresses, ReplicasOptional: true}
	got, err := Resolve(plan, "localhost", env{"S": canary + "1", "REDIS_PASSWORD": canary + "2"}.get)
	want := Redis{
		Addr: "localhost:26379", Source: "--redis", Password: canary + "2", AddressMap: addresses, ReplicasOptional: true,
		SentinelMaster: "routes", SentinelUsername: "watcher", SentinelPassword: canary + "1",
	}
	if !reflect.DeepEqual(got, want) || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
	if printed := fmt.Sprintf("%v %+[1]v %#[1]v", got); strings.Contains(printed, canary) {
		t.Errorf("a connection prints its secrets: %s", printed)
	}
	_, err = Resolve(plan, "localhost", env{}.get)
	wantError(t, err, "the Sentinel password: the environment variable S")
}

func TestResolveRefusesWithoutEchoing(t *testing.T) {
	for _, text := range []string{
		"redis://", "redis:///0", "redis://:6379", "redis://:§@", "redis:localhost:6379", "redis:/localhost", ":6379", "redis://::1",
		"redis://localhost:", "redis://localhost:99999", "a:1,,b:2", "redis://a:1,b:§", "http://me:§@localhost", "unix:///§",
		"§@localhost", "localhost:§", "redis://me:§", "redis://me:§/x@localhost", "redis://me:1/§@localhost", "redis://me:1#§@localhost",
		"redis://me:1?§@localhost", "redis://me:%§@localhost", "redis://me:§ x@localhost", "redis://:§@localhost/x", "redis://localhost?pasword=§",
	} {
		text = strings.ReplaceAll(text, "§", canary)
		_, err := Resolve(plans.Redis{}, text, env{"REDIS_URL": "localhost"}.get)
		wantError(t, err, "--redis: ")
		_, err = Resolve(plans.Redis{}, "", env{"REDIS_CLUSTER_URL": text, "REDIS_URL": "localhost"}.get)
		wantError(t, err, "REDIS_CLUSTER_URL: ")
	}
	for want, vars := range map[string]env{
		"no Redis address":     {"REDIS_PASSWORD": canary},
		"REDIS_TLS_ENABLED":    {"REDIS_URL": "localhost", "REDIS_TLS_ENABLED": canary},
		"is not base64":        {"REDIS_URL": "rediss://localhost", "REDIS_TLS_CA_BASE64": canary + "!"},
		"holds no certificate": {"REDIS_URL": "rediss://localhost", "REDIS_TLS_CA_BASE64": "YWJj"},
	} {
		_, err := Resolve(plans.Redis{}, "", vars.get)
		wantError(t, err, want)
	}
	_, err := Resolve(plans.Redis{Password: plans.Secret{Env: "UNSET"}}, "localhost", env{"REDIS_PASSWORD": canary}.get)
	wantError(t, err, "the Redis password: the environment variable UNSET")
}
