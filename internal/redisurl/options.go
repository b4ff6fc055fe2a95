package redisurl

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"example.com/routegate/internal/mistake"
	"example.com/routegate/internal/secret"
)

// tuning lists the options that only tune a client. routegate chooses its own
// timeouts, retries, pools and protocol, and verifies every node's certificate.
var tuning = strings.Fields(`
	protocol client_name disable_identity identity_suffix auth_empty_password sentinel_auth_empty_password
	max_retries min_retry_backoff max_retry_backoff max_redirects dialer_retries dialer_retry_timeout
	dial_timeout read_timeout write_timeout context_timeout_enabled failing_timeout_seconds
	read_buffer_size write_buffer_size pipeline_read_buffer_size pipeline_write_buffer_size
	pool_fifo pool_size pool_timeout pipeline_pool_size pipeline_min_idle_conns
	min_idle_conns max_idle_conns max_active_conns max_concurrent_dials
	conn_max_idle_time conn_max_lifetime conn_max_lifetime_jitter conn_max_lifetime_reap_interval
	idle_timeout max_conn_age route_by_latency_tolerance tls_verify_node_host`)

const readsReplicas = "would read from replicas, which may lag"

// weakening says what each option that is refused would do when it is on.
var weakening = map[string]string{
	"skip_verify":               "would accept any certificate",
	"read_only":                 readsReplicas,
	"replica_only":              readsReplicas,
	"route_by_latency":          readsReplicas,
	"route_randomly":            readsReplicas,
	"use_disconnected_replicas": readsReplicas,
}

// optionName matches a name that is safe to show.
var optionName = regexp.MustCompile(`^[a-z_]{1,40}$`)

// applyOptions reads what follows the ? of a URL, with the meanings that go-redis gives it.
func (u *URL) applyOptions(query string) error {
	options, err := url.ParseQuery(query)
	if err != nil {
		return mistake.New("the URL's options cannot be read", "write them like ?db=2&protocol=2, and "+escaping)
	}
	// Beside master_name, the login before the @ is Sentinel's, and that in the options is for Redis.
	if options.Get("master_name") != "" {
		u.SentinelLogin, u.Login = u.Login, Login{}
	}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		for _, value := range options[name] {
			if err := u.applyOption(name, value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (u *URL) applyOption(name, value string) error {
	invalid := mistake.New("the URL's option "+name+" has no valid value", "correct it, or remove it")
	switch {
	case name == "addr":
		seeds, ok := parseSeeds(value)
		if !ok {
			return invalid
		}
		u.Seeds = append(u.Seeds, seeds...)
	case name == "db":
		db, ok := parseDatabase(value)
		if !ok {
			return invalid
		}
		return setOnce(&u.DB, db, name)
	case name == "master_name":
		if value == "" {
			return invalid
		}
		return setOnce(&u.Master, value, name)
	case name == "username":
		return setOnce(&u.Login.Username, value, name)
	case name == "password":
		return setOnce(&u.Login.Password, secret.Value(value), name)
	case weakening[name] != "":
		off := slices.Contains([]string{"", "0", "false"}, strings.ToLower(value))
		if !off {
			return mistake.New("the URL's option "+name+" "+weakening[name], "give routegate the URL without it")
		}
	case !slices.Contains(tuning, name):
		shown := ""
		if optionName.MatchString(name) && value != "" {
			shown = " " + name
		}
		return mistake.New("the URL has an unknown option"+shown, unknownOptionFix(name))
	}
	return nil
}

// unknownOptionFix says what replaces another client's option, where removing it would lose a setting.
func unknownOptionFix(name string) string {
	switch {
	case strings.HasPrefix(name, "ssl"), strings.HasPrefix(name, "tls"):
		return "remove it; for TLS, start the URL with rediss://, and name certificates under redis.tls in the plan"
	case name == "database", name == "dbindex":
		return "write the database as the path, like redis://host:port/2"
	case name == "auth":
		return "remove it, and give the password in REDIS_PASSWORD"
	}
	return "remove it, and " + escaping
}

// setOnce refuses an option that contradicts another part of the URL.
func setOnce[T comparable](setting *T, value T, name string) error {
	var unset T
	if *setting != unset && *setting != value {
		return mistake.New("the URL gives two values for "+name, "keep one of them")
	}
	*setting = value
	return nil
}
