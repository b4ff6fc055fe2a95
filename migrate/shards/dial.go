package shards

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"
)

// endpoint is where a node is said to be.
type endpoint struct {
	// addr is spelled as the operator or the server spelled it. A resolver may
	// take "redis" and "redis." for different hosts.
	addr string
	// otherHost is a cluster node's announced host name, or its IP if addr holds the name.
	otherHost string
	sentinel  bool
}

func joinAddr(host, port string) string { return net.JoinHostPort(strings.Trim(host, "[]"), port) }

func hostOf(addr string) string {
	host, _, _ := net.SplitHostPort(addr)
	return host
}

func portOf(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

// comparableHost gives one text for all spellings of a host. It is never dialled.
func comparableHost(host string) string {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.Unmap().String()
	}
	return strings.ToLower(strings.TrimSuffix(host, "."))
}

func comparableAddr(addr string) string {
	return net.JoinHostPort(comparableHost(hostOf(addr)), portOf(addr))
}

// reachable is the address at which an announced one is dialled.
func (p *Pool) reachable(addr string) string {
	if mapped, ok := p.addressMap[comparableAddr(addr)]; ok {
		return mapped
	}
	return addr
}

func (p *Pool) isSeed(addr string) bool { return slices.Contains(p.seeds, addr) }

// dial connects, with TLS if it is configured. Every try is fully verified.
func (p *Pool) dial(ctx context.Context, addr string, e endpoint) (net.Conn, error) {
	if err := p.life.Err(); err != nil {
		return nil, err
	}
	if p.conn.TLS == nil {
		return new(net.Dialer).DialContext(ctx, "tcp", addr)
	}
	err := errors.New("tls: the address has no host name to verify")
	for _, name := range p.certificateNames(e) {
		config := p.conn.TLS.Clone()
		config.ServerName = name
		var conn net.Conn
		conn, err = (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", addr)
		if err == nil {
			return checkableTLS{conn.(*tls.Conn)}, nil
		}
		if _, wrongName := errors.AsType[x509.HostnameError](err); !wrongName {
			break
		}
	}
	return nil, err
}

// checkableTLS shows go-redis the socket under a TLS connection. Without it, go-redis
// reuses an idle connection that the server has closed, as Redis does after its timeout.
type checkableTLS struct{ *tls.Conn }

func (c checkableTLS) SyscallConn() (syscall.RawConn, error) {
	return c.NetConn().(*net.TCPConn).SyscallConn()
}

// certificateNames lists the names of which a node's certificate must have one.
// Managed services differ: some name the node, some only the host that the operator gave.
func (p *Pool) certificateNames(e endpoint) []string {
	serverName := p.conn.TLS.ServerName
	if p.isSeed(e.addr) && serverName != "" {
		return []string{serverName}
	}
	hosts := []string{serverName}
	if !p.isSeed(e.addr) {
		hosts = append(hosts, hostOf(p.seeds[p.lastSeed.Load()]))
	}
	hosts = append(hosts, hostOf(e.addr), e.otherHost)
	for _, seed := range p.seeds {
		hosts = append(hosts, hostOf(seed))
	}

	var names []string
	for _, host := range hosts {
		name, _, _ := strings.Cut(comparableHost(host), "%") // a certificate has no IPv6 zone
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
