// Package hostlist reads network addresses as people and programs list them.
package hostlist

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// Addr is an address as it is to be dialled. Compare two by their Key.
type Addr struct {
	// Host is a lower-case name or an IP without brackets. A name keeps its
	// trailing dot, which stops a resolver from trying its search domains.
	Host string
	// Port is 0 when the address has none.
	Port int
}

// String returns text that ParseAddr reads back as a.
func (a Addr) String() string {
	if a.Port == 0 {
		return a.Host
	}
	return net.JoinHostPort(a.Host, strconv.Itoa(a.Port))
}

// Key is the form for comparing, in which a name has no trailing dot. Never dial it.
func (a Addr) Key() Addr { return Addr{Host: strings.TrimSuffix(a.Host, "."), Port: a.Port} }

const maxNameLength = 253

var (
	labels = regexp.MustCompile(`^\w[\w-]*(\.\w[\w-]*)*$`)
	// Some resolvers read 10.1, 010.0.0.1 and 0x7f000001 as IPs, and not as the ones meant.
	endsInNumber = regexp.MustCompile(`(^|\.)(\d+|0[xX][[:xdigit:]]+)$`)
)

// ParseAddr reads a name, an IPv4 address or an IPv6 address, with or without a
// port. IPv6 takes brackets when it has a port.
func ParseAddr(text string) (Addr, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return Addr{}, errors.New("the address is empty; write host or host:port")
	}
	// These forms can carry credentials, so they are not quoted.
	if strings.ContainsAny(text, "@=") || strings.Contains(text, "://") {
		return Addr{}, errors.New("this is a URL, a login or a setting, not an address; write only host or host:port")
	}
	refuse := func(why string) (Addr, error) { return Addr{}, fmt.Errorf("%.80q %s", text, why) }
	if strings.ContainsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == ',' || r == ';' }) {
		return refuse("is not one address; give each host or host:port a line or list item of its own")
	}
	if strings.Contains(text, "/") {
		return refuse("is a network or a path, not an address; write host or host:port")
	}
	if host, ok := canonicalHost(text); ok {
		return Addr{Host: host}, nil
	}

	host, port, _ := net.SplitHostPort(text)
	host, ok := canonicalHost(host)
	if !ok {
		return refuse("is not a host name or an IP address; write it like node-1, node-1:5008, 127.0.0.1 or [::1]:5008")
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return refuse("has no valid port; write a number from 1 to 65535 after the colon")
	}
	return Addr{Host: host, Port: int(number)}, nil
}

func canonicalHost(text string) (string, bool) {
	literal := text
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		literal = text[1 : len(text)-1]
	}
	if ip, err := netip.ParseAddr(literal); err == nil {
		return ip.Unmap().String(), ip.Zone() == "" || isName(ip.Zone())
	}
	name := strings.TrimSuffix(text, ".")
	return strings.ToLower(text), isName(name) && !endsInNumber.MatchString(name)
}

func isName(text string) bool { return len(text) <= maxNameLength && labels.MatchString(text) }
