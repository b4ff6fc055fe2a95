package shards

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// endpointOf returns where to dial a cluster node: at its host name if the
// cluster prefers names, unless the operator gave or mapped its IP address.
func (p *Pool) endpointOf(m member) endpoint {
	e := m.endpoint
	hasBoth := e.otherHost != "" && hostOf(e.addr) != ""
	chosenByOperator := p.isSeed(e.addr) || p.reachable(e.addr) != e.addr
	if p.dialHostnames.Load() && hasBoth && !chosenByOperator {
		return endpoint{addr: joinAddr(e.otherHost, portOf(e.addr)), otherHost: hostOf(e.addr)}
	}
	return e
}

// prefersHostnames reports whether a cluster node has cluster-preferred-endpoint-type
// hostname. CLUSTER NODES does not say, and CONFIG is often blocked.
func (n Node) prefersHostnames(ctx context.Context) bool {
	var names []string
	for _, m := range n.table {
		if m.endpoint.otherHost != "" {
			names = append(names, m.endpoint.otherHost)
		}
	}
	if len(names) == 0 {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, greetTimeout)
	defer cancel()
	n.link.reading.Lock()
	defer n.link.reading.Unlock()
	addr, ok := n.advertisedAddr(ctx)
	if !ok {
		return n.pool.dialHostnames.Load()
	}
	// "?" stands for a node that lacks the host name that is preferred.
	return hostOf(addr) == "?" || slices.Contains(names, hostOf(addr))
}

// advertisedAddr returns some node's address as the cluster gives it to clients.
// A redirection shows one, and needs only the least ACL. A node that holds every
// slot redirects nothing, so then CLUSTER SLOTS is tried.
func (n Node) advertisedAddr(ctx context.Context) (string, bool) {
	if key, ok := n.foreignKey(); ok {
		if addr, moved := redis.IsMovedError(n.Client.Get(ctx, key).Err()); moved {
			return strings.TrimSpace(addr), true
		}
	}
	ranges, err := n.Client.ClusterSlots(ctx).Result() //nolint:staticcheck // some services block its successor, CLUSTER SHARDS
	if err != nil || len(ranges) == 0 || len(ranges[0].Nodes) == 0 {
		return "", false
	}
	return ranges[0].Nodes[0].Addr, true
}

// foreignKey returns an unused key of routegate's own that belongs on another node.
func (n Node) foreignKey() (string, bool) {
	const candidates = 64
	for i := range candidates {
		key := "routegate:redirect:" + strconv.Itoa(i)
		if !n.member.owns(Slot(key)) {
			return key, true
		}
	}
	return "", false
}
