package redisurl

import (
	"regexp"

	"example.com/routegate/internal/mistake"
)

const (
	plainForm    = "write redis://host:port/database, or rediss:// for TLS, and give the password in REDIS_PASSWORD"
	sentinelForm = "write redis://sentinel-1:26379,sentinel-2:26379/database?master_name=NAME, or rediss:// for TLS, and give Redis's password in REDIS_PASSWORD"
)

// foreignForms are addresses that other clients take. The first that matches names a refused address.
var foreignForms = []struct {
	pattern    *regexp.Regexp
	cause, fix string
}{
	{regexp.MustCompile(`^["'].*["']$`), "the address has quotes as part of its value", "remove them; an env file may keep quotes that a shell would drop"},
	{regexp.MustCompile(`^(redis|valkey)-cli\s|(^|\s)-[hpu]\s`), "these are redis-cli's arguments, not an address", plainForm},
	{
		regexp.MustCompile(`(?i)^([\w+-]*(unix|socket):|\.{0,2}/[^/]|\w+://([^/]*@)?/[^/?]+/)|\.sock(et)?($|\?)`),
		"this is a Unix socket, and routegate connects only over TCP",
		"give the server's TCP address as host:port; if it has none, set port in its configuration",
	},
	{regexp.MustCompile(`(?i)^[\w+-]*sentinel[\w+-]*://|[,?&](serviceName|sentinelMasterId)=`), "this is another client's form for Sentinel", sentinelForm},
	{regexp.MustCompile(`(?i)^[\w+-]*cluster[\w+-]*://`), "this is another client's scheme for a cluster, which routegate finds from any node", plainForm},
	{regexp.MustCompile(`(?i)^[\w+-]*(tls|ssl)://`), "this is another client's scheme for TLS", "start it with rediss://"},
	{regexp.MustCompile(`(?i)^tcp://`), "tcp:// is another client's scheme", "start it with redis://"},
	{regexp.MustCompile(`^[^?@]*[,;]\s*\w+=`), "this is a connection string with settings, as StackExchange.Redis takes", plainForm},
	{regexp.MustCompile(`^[^@/]+:\d+@\d+(,|$)`), "this is an address from CLUSTER NODES, with the port of the cluster bus", "write only the host:port before the @"},
	{regexp.MustCompile(`^[^/]*@`), "this is a login and an address without a scheme", plainForm},
	{regexp.MustCompile(`^[^/]+/\d+$`), "this is an address and a database without a scheme", plainForm},
	{regexp.MustCompile(`^(\w+://([^/]*@)?)?(:\d+)?(/\d*)?$`), "the address has no host, and routegate does not assume localhost", "name the host, as in redis://127.0.0.1:6379"},
}

// nameForeignForm returns nil for text in none of the forms.
func nameForeignForm(text string) error {
	for _, form := range foreignForms {
		if form.pattern.MatchString(text) {
			return mistake.New(form.cause, form.fix)
		}
	}
	return nil
}

var tlsMarks = regexp.MustCompile(`(?i)^[^/@]*(rediss|valkeys|tls|ssl)[\w+-]*://|[,;?&]\s*(ssl|tls)=(true|yes|1)\b`)

// AsksForTLS reports whether an address asks for TLS, in routegate's form or in another client's.
func AsksForTLS(text string) bool { return tlsMarks.MatchString(text) }
