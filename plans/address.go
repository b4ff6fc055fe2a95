package plans

import (
	"net/netip"
	"net/url"
	"strings"

	"example.com/routegate/internal/hostlist"
	"example.com/routegate/internal/mistake"
	"example.com/routegate/internal/redisurl"
)

func parseAddress(text string) (string, error) {
	addr, err := hostlist.ParseAddr(text)
	return addr.String(), err
}

func parseHost(text string) (string, error) {
	addr, err := hostlist.ParseAddr(text)
	if addr.Port != 0 {
		return "", mistake.New("has a port", "write only "+addr.Host)
	}
	return addr.Host, err
}

func parseHostPort(text string) (string, error) {
	addr, err := hostlist.ParseAddr(text)
	if err == nil && addr.Port == 0 {
		return "", mistake.New(addr.String()+" has no port", "write host:port, with an IPv6 address in brackets")
	}
	return addr.String(), err
}

// parseNetwork takes a bare IP for the network of that one address.
func parseNetwork(text string) (netip.Prefix, error) {
	ip, err := netip.ParseAddr(text)
	if err == nil {
		ip = ip.Unmap()
		return netip.PrefixFrom(ip, ip.BitLen()), nil
	}
	network, err := netip.ParsePrefix(text)
	if err != nil || network.Addr().Is4In6() {
		return netip.Prefix{}, mistake.New("not a network", "write one CIDR or IP address a list item, such as 10.0.0.0/8")
	}
	return network.Masked(), nil
}

// parseURLPath makes sure that the path, joined to an address, cannot name another host.
func parseURLPath(text string) (string, error) {
	path := "/" + strings.TrimPrefix(text, "/")
	_, err := url.ParseRequestURI(path)
	if err != nil || strings.Contains(path, "//") || strings.ContainsAny(path, " #") {
		return "", mistake.New("not a URL path", "write only the part after the port, such as /health")
	}
	return path, nil
}

func parseNomadURL(text string) (string, error) {
	if strings.ContainsAny(text, "@?#") {
		return "", mistake.New("holds a login or a query, which may be a secret", "remove it, and name a token with token_env or token_file")
	}
	u, err := url.Parse(text)
	if err == nil {
		web := (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
		socket := u.Scheme == "unix" && u.Path != ""
		if web || socket {
			return text, nil
		}
	}
	return "", mistake.New("not an http, https or unix URL", "write it like https://nomad.internal:4646")
}

func parseRedisURL(text string) (string, error) {
	u, err := redisurl.Parse(text)
	if u.Login.Password != "" || u.SentinelLogin.Password != "" {
		return "", mistake.New("holds a password, and a plan keeps no secrets", "remove it, and name it with password_env or password_file")
	}
	return text, err
}

const spiffeFix = "write the certificate's URI in full, with a lower-case trust domain, like spiffe://example.org/orchestrator"

func parseSpiffeID(text string) (string, error) {
	if strings.Contains(text+"/", "/./") || strings.Contains(text+"/", "/../") {
		return "", mistake.New("a SPIFFE ID has no . or .. in its path", spiffeFix)
	}
	return text, nil
}
