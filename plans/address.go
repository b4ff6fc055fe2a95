package plans

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"example.com/routegate/internal/hostlist"
)

func parseAddress(text string) (string, error) {
	addr, err := hostlist.ParseAddr(text)
	return addr.String(), err
}

func parseHost(text string) (string, error) {
	addr, err := hostlist.ParseAddr(text)
	if addr.Port != 0 {
		return "", fmt.Errorf("has a port; write only %s", addr.Host)
	}
	return addr.Host, err
}

func parseHostPort(text string) (string, error) {
	addr, err := hostlist.ParseAddr(text)
	if err == nil && addr.Port == 0 {
		return "", fmt.Errorf("%s has no port; write host:port, with an IPv6 address in brackets", addr)
	}
	return addr.String(), err
}

// parseNetwork takes a bare IP for the network of that one address.
func parseNetwork(text string) (netip.Prefix, error) {
	if ip, err := netip.ParseAddr(text); err == nil {
		ip = ip.Unmap()
		return netip.PrefixFrom(ip, ip.BitLen()), nil
	}
	network, err := netip.ParsePrefix(text)
	if err != nil || network.Addr().Is4In6() {
		return netip.Prefix{}, errors.New("not a network; write one CIDR or IP address a list item, such as 10.0.0.0/8")
	}
	return network.Masked(), nil
}

// parseURLPath makes sure that the path, joined to an address, cannot name another host.
func parseURLPath(text string) (string, error) {
	path := "/" + strings.TrimPrefix(text, "/")
	if _, err := url.ParseRequestURI(path); err != nil || strings.Contains(path, "//") || strings.ContainsAny(path, " #") {
		return "", errors.New("not a URL path; write only the part after the port, such as /health")
	}
	return path, nil
}

func parseNomadURL(text string) (string, error) {
	u, err := url.Parse(text)
	if strings.ContainsAny(text, "@?#") {
		return "", errors.New("holds a login or a query, which may be a secret; remove it, and name a token with token_env or token_file")
	}
	if err == nil && ((u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" || u.Scheme == "unix" && u.Path != "") {
		return text, nil
	}
	return "", errors.New("not an http, https or unix URL; write it like https://nomad.internal:4646")
}
