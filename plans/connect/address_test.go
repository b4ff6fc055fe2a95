package connect

import (
	"encoding/base64"
	"reflect"
	"strings"
	"testing"

	"example.com/routegate/internal/testbed/certtest"
	"example.com/routegate/plans"
)

func TestSeedsAndOptions(t *testing.T) {
	three := Redis{Addr: "a:1", MoreSeeds: []string{"b:6379", "[::1]:3"}}
	for text, want := range map[string]Redis{
		"a:1,b,[::1]:3":                          three,
		"a:1, b , [::1]:3,":                      three,
		"redis://a:1,b,[::1]:3/0":                three,
		"redis://a:1, redis://b,redis://[::1]:3": three,
		"redis://a:1?addr=b&addr=[::1]:3":        three,
		"redis://me:x,y@a:1,b/2":                 {Addr: "a:1", MoreSeeds: []string{"b:6379"}, Username: "me", Password: "x,y", DB: 2},
		"redis://a/0?protocol=2&pool_size=9&skip_verify=false&read_only=0": {Addr: "a:6379"},
		"redis://a?db=3":                      {Addr: "a:6379", DB: 3},
		"redis://a?username=me&password=p%40": {Addr: "a:6379", Username: "me", Password: "p@"},
		"redis://watcher:s@a/1?master_name=routes&username=me&password=p": {
			Addr: "a:26379", DB: 1, Username: "me", Password: "p", SentinelMaster: "routes", SentinelUsername: "watcher", SentinelPassword: "s",
		},
	} {
		want.Source = "--redis"
		got, err := Resolve(plans.Redis{}, text, env{}.get)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %+v, %v", text, got, err)
		}
	}
}

func TestRefusedOptions(t *testing.T) {
	plan := plans.Redis{Sentinel: &plans.Sentinel{Master: "routes"}}
	for text, want := range map[string]string{
		"rediss://:§@a?skip_verify=true":         "option skip_verify would accept any certificate",
		"rediss://a?skip_verify=0&skip_verify=1": "option skip_verify",
		"redis://a?route_randomly=true":          "option route_randomly would read from replicas",
		"redis://a?ssl_cert_reqs=none":           "unknown option ssl_cert_reqs",
		"redis://a?§=1":                          "unknown option;",
		"redis://a/1?db=2":                       "two values for db",
		"redis://:§@a?password=other":            "two values for password",
		"redis://a?db=§":                         "option db has no valid value",
		"redis://a?addr=b:§":                     "option addr has no valid value",
		"redis://a?db=1;db=2":                    "options cannot be read",
		"redis://a?master_name=other":            "differs from redis.sentinel.master",
		"redis://:§@a,rediss://:§@b":             "differ in more than their addresses",
	} {
		_, err := Resolve(plan, strings.ReplaceAll(text, "§", canary), env{}.get)
		wantError(t, err, want)
	}
}

func TestSourceNamesWhereTheAddressCameFrom(t *testing.T) {
	disagreeing := env{"REDIS_CLUSTER_URL": "production", "REDIS_URL": "staging"}
	for want, c := range map[string]struct {
		url, flag string
		vars      env
	}{
		"--redis":           {"plan", "flag", disagreeing},
		"redis.url":         {"plan", "", disagreeing},
		"REDIS_CLUSTER_URL": {"", "", env{"REDIS_CLUSTER_URL": "a", "REDIS_URL": "a"}},
		"REDIS_URL":         {"", "", env{"REDIS_URL": "a"}},
	} {
		conn, err := Resolve(plans.Redis{URL: c.url}, c.flag, c.vars.get)
		if conn.Source != want || err != nil {
			t.Errorf("got %q, %v; want %s", conn.Source, err, want)
		}
	}
}

func TestTheTwoVariablesMustAgree(t *testing.T) {
	for _, c := range []struct{ cluster, single, tls, want string }{
		{"cache:6379", "redis://Cache/0?protocol=2", "", ""},
		{"a:1,b:2", "b:2", "", ""},
		{"cache", "rediss://cache", "true", ""},
		{"redis://:" + canary + "@production", "staging", "", "they name production:6379 and staging:6379"},
		{"cache:1", "cache:2", "", "disagree"},
		{"cache", "redis://cache/1", "", "databases 0 and 1"},
		{"redis://cache?master_name=a", "redis://cache?master_name=b", "", "master_name"},
		{"cache", "rediss://cache", "", "only one of them uses TLS"},
		{"cache", "http://cache", "", "REDIS_URL: not a Redis URL"},
	} {
		_, err := Resolve(plans.Redis{}, "", env{"REDIS_CLUSTER_URL": c.cluster, "REDIS_URL": c.single, "REDIS_TLS_ENABLED": c.tls}.get)
		if c.want != "" {
			wantError(t, err, c.want)
		} else if err != nil {
			t.Errorf("%s and %s: %v", c.cluster, c.single, err)
		}
	}
}

func TestAnAuthorityInTheEnvironmentMeansTLS(t *testing.T) {
	authority := base64.StdEncoding.EncodeToString([]byte(mustRead(t, certtest.NewCA(t).CertFile)))
	vars := env{"REDIS_TLS_CA_BASE64": authority, "REDIS_PASSWORD": canary, "REDIS_URL": "redis://localhost"}
	for flag, wantTLS := range map[string]bool{"": true, "localhost": true, "redis://localhost": false} {
		conn, err := Resolve(plans.Redis{}, flag, vars.get)
		if err != nil || (conn.TLS != nil) != wantTLS {
			t.Errorf("--redis %q gives TLS %v, %v", flag, conn.TLS != nil, err)
		}
	}
	vars["REDIS_TLS_ENABLED"] = "false"
	_, err := Resolve(plans.Redis{}, "", vars.get)
	wantError(t, err, "REDIS_TLS_CA_BASE64 is set, but REDIS_TLS_ENABLED is false")
}

func TestValkeySchemesAreRedisSchemes(t *testing.T) {
	vars := env{"REDIS_PASSWORD": "usual"}
	for _, text := range []string{"valkey://me:pw@a:1/2", "VALKEYS://a", "valkeys://a:1,rediss://b:2", "valkey://a, valkey://b"} {
		got, err := Resolve(plans.Redis{}, text, vars.get)
		want, _ := Resolve(plans.Redis{}, strings.ReplaceAll(strings.ToLower(text), "valkey", "redis"), vars.get)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %+v, %v", text, got, err)
		}
	}
	conn, err := Resolve(plans.Redis{URL: "valkeys://a"}, "valkey://b", vars.get)
	if err != nil || conn.Password != "" || !conn.PasswordWithheld {
		t.Errorf("valkey:// over valkeys:// gives %+v, %v", conn, err)
	}
}

func TestABareAddressKeepsTheTLSOfAVariableInAnyForm(t *testing.T) {
	for text, want := range map[string]bool{
		"valkeys://a": true, "tls://a": true, "redis+ssl://a": true, "rediss+sentinel://a/m": true, `"rediss://a"`: true, "a:6380,ssl=True": true,
		"redis://a?ssl=true": true, "valkey://a": false, "redis://tls": false, "a,ssl=false": false,
	} {
		conn, err := Resolve(plans.Redis{}, "localhost", env{"REDIS_URL": text}.get)
		if err != nil || (conn.TLS != nil) != want {
			t.Errorf("%s gives TLS %v, %v", text, conn.TLS != nil, err)
		}
	}
}

func TestAnotherClientsAddressIsNamed(t *testing.T) {
	for want, texts := range map[string][]string{
		"Unix socket": {
			"unix:///run/redis.sock", "unix:/run/redis", "/run/redis", "redis.sock?db=1", "redis+unix://:§@/run/r", "redis-socket:///run/r", "redis:///run/redis",
		},
		"master_name=NAME":        {"redis+sentinel://:§@a/m", "redis-sentinel://a#m", "sentinel://a", "a:26379,serviceName=m", "redis://a?sentinelMasterId=m"},
		"finds from any node":     {"redis+cluster://a", "rediss-cluster://a"},
		"start it with rediss://": {"tls://a", "redis+ssl://:§@a"},
		"start it with redis://":  {"tcp://a:1"},
		"connection string":       {"a:6380,password=§,ssl=True", "a,password=§@x", "redis://a:1,abortConnect=false"},
		"redis-cli's arguments":   {"redis-cli -u redis://:§@a", "-h a -p 1 -a §"},
		"CLUSTER NODES":           {"127.0.0.1:7000@17000"},
		"without a scheme":        {"§@a:1", "me:§@a:1/2", "a:1/2"},
		"has no host":             {":6379", "redis://", "redis://:§@:6379/0"},
		"quotes":                  {`"redis://:§@a"`},
		"under redis.tls":         {"redis://a?ssl=true", "rediss://a?ssl_ca_certs=ca.pem"},
		"database as the path":    {"redis://a?database=2"},
	} {
		for _, text := range texts {
			_, err := Resolve(plans.Redis{}, strings.ReplaceAll(text, "§", canary), env{}.get)
			wantError(t, err, want)
		}
	}
}
