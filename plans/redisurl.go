package plans

import (
	"errors"
	"net/url"
	"strconv"
	"strings"

	"example.com/routegate/internal/hostlist"
	"example.com/routegate/internal/secret"
)

// endpoint is a Redis address or URL, taken apart.
type endpoint struct {
	// scheme is redis or rediss, and empty for a bare address.
	scheme   string
	addr     hostlist.Addr
	db       int
	username string
	password secret.Value
}

// parseEndpoint never quotes its text, nor passes on an error that does: a
// mistyped URL can have its password anywhere. The URL parser of go-redis
// does both, and takes a missing host for localhost.
func parseEndpoint(text string) (endpoint, error) {
	const escaping = "percent-encode any of @ : / ? # % in a password"
	text = strings.TrimSpace(text)
	if !strings.Contains(text, "://") {
		addr, err := hostlist.ParseAddr(text)
		if err != nil {
			return endpoint{}, errors.New("not one address or URL; write host:port, redis://host:port or rediss://host:port for any one node")
		}
		return endpoint{addr: addr}, nil
	}

	u, err := url.Parse(text)
	switch {
	case err != nil:
		return endpoint{}, errors.New("not a valid URL; write redis://host:port for any one node, and " + escaping)
	case u.Scheme != "redis" && u.Scheme != "rediss":
		return endpoint{}, errors.New("not a Redis URL; start it with redis://, or rediss:// for TLS")
	case strings.ContainsAny(text, "?#"):
		return endpoint{}, errors.New("the URL has options after ? or #, which are not read; remove them, and " + escaping)
	}
	e := endpoint{scheme: u.Scheme, username: u.User.Username()}
	if password, ok := u.User.Password(); ok {
		e.password = secret.Value(password)
	}
	if e.addr, err = hostlist.ParseAddr(u.Host); err != nil || strings.Count(u.Host, ":") > 1 && u.Host[0] != '[' {
		return endpoint{}, errors.New("the URL has no valid host and port; write redis://host:port, with an IPv6 address in brackets")
	}
	if path := strings.Trim(u.Path, "/"); path != "" {
		db, err := strconv.ParseUint(path, 10, 31)
		if err != nil {
			return endpoint{}, errors.New("the URL's path is not a database number; write it like redis://host:port/2, and " + escaping)
		}
		e.db = int(db)
	}
	return e, nil
}

func parsePlanURL(text string) (string, error) {
	e, err := parseEndpoint(text)
	if e.password != "" {
		return "", errors.New("holds a password, and a plan keeps no secrets; remove it, and name it with password_env or password_file")
	}
	return text, err
}
