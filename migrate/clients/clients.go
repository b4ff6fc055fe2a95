// Package clients lists the hosts that are connected to Redis. A publisher
// that no inventory or record names still has to connect before it can delete.
package clients

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/migrate/shards"
)

// Host sums up the connections from one IP address, to all primaries.
type Host struct {
	IP netip.Addr
	// Idle is the time since any of its connections sent a command, in whole seconds.
	Idle time.Duration
	// NewestAge is how long its newest connection has been open, in whole seconds.
	NewestAge   time.Duration
	Connections int
	// Users are the ACL users of its connections.
	Users []string
}

type hostSet map[netip.Addr]Host

func (s hostSet) add(h Host) {
	if known, ok := s[h.IP]; ok {
		h.Idle, h.NewestAge = min(h.Idle, known.Idle), min(h.NewestAge, known.NewestAge)
		h.Connections += known.Connections
		h.Users = slices.Concat(known.Users, slices.DeleteFunc(h.Users, func(name string) bool { return slices.Contains(known.Users, name) }))
	}
	s[h.IP] = h
}

// withheld says why a working node does not list its clients.
type withheld struct{ why, hint string }

func (w *withheld) Error() string { return w.why }

// List returns the hosts that are connected to the primaries among nodes, in
// order of address. It leaves out routegate's own connections and unix sockets.
//
// seen is true if every primary gave its list. Otherwise hosts holds what the
// others gave. However many nodes withhold their list, there is one warning. A
// node that fails is an unknown finding, unless discovery has already set its Err.
func List(ctx context.Context, nodes []shards.Node) (hosts []Host, seen bool, findings []finding.Finding) {
	primaries := slices.DeleteFunc(slices.Clone(nodes), func(n shards.Node) bool { return n.Role != shards.Primary })
	lists, errs := make([]hostSet, len(primaries)), make([]error, len(primaries))
	shards.Each(primaries, func(i int) { lists[i], errs[i] = listNode(ctx, primaries[i]) })

	all := hostSet{}
	var refusals []*withheld
	for i, node := range primaries {
		for _, host := range lists[i] {
			all.add(host)
		}
		refusal, refused := errors.AsType[*withheld](errs[i])
		switch {
		case refused:
			refusals = append(refusals, refusal)
		case errs[i] != nil && node.Err == nil:
			findings = append(findings, node.Problem(errs[i]))
		}
	}
	if len(refusals) > 0 {
		findings = append(findings, unseen(refusals, len(primaries)))
	}
	hosts = slices.SortedFunc(maps.Values(all), func(a, b Host) int { return a.IP.Compare(b.IP) })
	return hosts, len(primaries) > 0 && errors.Join(errs...) == nil, findings
}

func unseen(refusals []*withheld, primaries int) finding.Finding {
	where := "Redis"
	if len(refusals) < primaries {
		where = fmt.Sprintf("%d of %d primaries", len(refusals), primaries)
	}
	return finding.Finding{
		Level: finding.Warn, Code: finding.RedisUnseen, Subject: "connections", Hint: refusals[0].hint,
		Message: fmt.Sprintf("the clients of %s were not seen (%s), so a publisher that nothing else names would be missed, and a waived host may still be sending commands", where, refusals[0].why),
	}
}

func listNode(ctx context.Context, node shards.Node) (hostSet, error) {
	if node.Err != nil {
		return nil, node.Err
	}
	if !hasRoomForList(node) {
		return nil, &withheld{"the list would take Redis over maxmemory", "Free some memory or raise maxmemory."}
	}
	reply := replyParser{hosts: hostSet{}}
	if err := node.Client.DoRawWriteTo(ctx, &reply, "CLIENT", "LIST", "TYPE", "normal").Err(); err != nil {
		return nil, err
	}
	if reply.refusal == "" {
		return reply.hosts, reply.err
	}
	err := errors.New(reply.refusal)
	if code := node.Problem(err).Code; code == finding.RedisDenied || code == finding.RedisError {
		return nil, &withheld{"CLIENT LIST is denied", "Grant +client|list if the service allows it, or keep the inventory complete."}
	}
	return nil, err
}

const (
	// bytesPerClient allows for a row of about 400 bytes, which Redis holds twice while it answers.
	bytesPerClient = 1024
	// fewClients is how many rows fit in the reply buffer that every connection already has.
	fewClients = 32
)

// hasRoomForList guards against eviction: before Redis 8, a reply counts towards maxmemory.
func hasRoomForList(node shards.Node) bool {
	need := node.FirstUseCost("client|list")
	if connected, _ := strconv.ParseInt(node.Info("connected_clients"), 10, 64); connected > fewClients {
		need += connected * bytesPerClient
	}
	return need == 0 || need <= node.Spare()
}
