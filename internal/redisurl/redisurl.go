// Package redisurl reads a Redis address as operators write it: host:port, a URL
// with go-redis's options, or several of those between commas.
//
// No error quotes the text, since a mistyped URL can have its password anywhere.
// The parser of go-redis does quote it, and takes a missing host for localhost.
package redisurl

import (
	"cmp"
	"net/url"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"example.com/routegate/internal/hostlist"
	"example.com/routegate/internal/mistake"
	"example.com/routegate/internal/secret"
)

// URL is a Redis address, taken apart.
type URL struct {
	// Scheme is redis or rediss, also for Valkey's names of them, and empty for bare addresses.
	Scheme string
	// Seeds has one address at least. They all lead to the same Redis.
	Seeds []hostlist.Addr
	DB    int
	Login Login
	// Master is the option master_name, which makes the seeds Sentinels.
	Master        string
	SentinelLogin Login
}

// Login is a user and a password, either of which may be absent.
type Login struct {
	Username string
	Password secret.Value
	// NoPassword is set by "user:@", which says that this user has none.
	NoPassword bool
	// NoColon is set by "word@", which some clients take for a password and routegate for a user.
	NoColon bool
}

const escaping = "percent-encode any of @ : / ? # % in a password"

var (
	urlParts = regexp.MustCompile(`(?s)^([^:/]*)://([^/?#]*@)?([^/?#]*)(.*)$`)
	nextURL  = regexp.MustCompile(`(?i),\s*((?:redis|valkey)s?://)`)
)

// Scheme returns an address's scheme as URL.Scheme has it, or "" if it has none. The rest need not be valid.
func Scheme(text string) string {
	scheme, _, found := strings.Cut(strings.TrimSpace(text), "://")
	if !found {
		return ""
	}
	return strings.Replace(strings.ToLower(scheme), "valkey", "redis", 1)
}

// Parse reads an address.
func Parse(text string) (URL, error) {
	text = strings.TrimSpace(text)
	u, err := parse(text)
	if err != nil {
		return URL{}, cmp.Or(nameForeignForm(text), err)
	}
	return u, nil
}

func parse(text string) (URL, error) {
	if !strings.Contains(text, "://") {
		seeds, ok := parseSeeds(text)
		if !ok {
			return URL{}, mistake.New("not an address or a URL", "write host:port, redis://host:port or rediss://host:port, with commas between several")
		}
		return URL{Seeds: seeds}, nil
	}

	var settings URL
	var seeds []hostlist.Addr
	for i, one := range strings.Split(nextURL.ReplaceAllString(text, "\x00$1"), "\x00") {
		u, err := parseURL(strings.TrimSpace(one))
		if err != nil {
			return URL{}, err
		}
		seeds = append(seeds, u.Seeds...)
		u.Seeds = nil
		if i > 0 && !reflect.DeepEqual(u, settings) {
			return URL{}, mistake.New("the URLs differ in more than their addresses", "write one URL with several addresses, like redis://host-1:6379,host-2:6379")
		}
		settings = u
	}
	settings.Seeds = seeds
	return settings, nil
}

func parseURL(text string) (URL, error) {
	invalid := mistake.New("not a valid URL", "write redis://host:port, and "+escaping)
	parts := urlParts.FindStringSubmatch(text)
	if parts == nil {
		return URL{}, invalid
	}
	scheme, login, hosts, rest := Scheme(text), parts[2], parts[3], parts[4]
	if scheme != "redis" && scheme != "rediss" {
		return URL{}, mistake.New("not a Redis URL", "start it with redis://, or rediss:// for TLS")
	}
	// The standard parser takes only one host, so it is given a stand-in.
	parsed, err := url.Parse(scheme + "://" + login + "host" + rest)
	if err != nil || strings.ContainsAny(rest, "#@") {
		return URL{}, invalid
	}

	u := URL{Scheme: scheme, Login: loginOf(parsed.User)}
	seeds, ok := parseURLHosts(hosts)
	if !ok {
		return URL{}, mistake.New("the URL has no valid host and port", "write redis://host:port, with an IPv6 address in brackets")
	}
	u.Seeds = seeds
	database := strings.Trim(parsed.Path, "/")
	if database != "" {
		u.DB, ok = parseDatabase(database)
	}
	if !ok {
		return URL{}, mistake.New("the URL's path is not a database number", "write it like redis://host:port/2, and "+escaping)
	}
	if err := u.applyOptions(parsed.RawQuery); err != nil {
		return URL{}, err
	}
	return u, nil
}

func loginOf(user *url.Userinfo) Login {
	password, written := user.Password()
	named := user.Username() != ""
	return Login{Username: user.Username(), Password: secret.Value(password), NoPassword: named && written && password == "", NoColon: named && !written}
}

// parseURLHosts refuses an IPv6 address without brackets, whose last group could be a port.
func parseURLHosts(text string) ([]hostlist.Addr, bool) {
	for host := range strings.SplitSeq(text, ",") {
		if strings.Count(host, ":") > 1 && !strings.Contains(host, "[") {
			return nil, false
		}
	}
	return parseSeeds(strings.ReplaceAll(text, "%25", "%"))
}

func parseSeeds(text string) ([]hostlist.Addr, bool) {
	var seeds []hostlist.Addr
	for item := range strings.SplitSeq(strings.TrimSuffix(text, ","), ",") {
		seed, err := hostlist.ParseAddr(item)
		if err != nil {
			return nil, false
		}
		seeds = append(seeds, seed)
	}
	return seeds, true
}

func parseDatabase(text string) (int, bool) {
	db, err := strconv.ParseUint(text, 10, 31)
	return int(db), err == nil
}
