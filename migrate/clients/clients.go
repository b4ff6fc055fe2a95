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

// Listing is who is connected to Redis.
type Listing struct {
	// Hosts are in order of address. routegate's own connections and unix sockets are left out.
	Hosts []Host
	// Seen is true if every primary gave its list. Otherwise Hosts holds what the others gave.
	Seen   bool
	Faults shards.Faults
	// At is when the nodes were asked.
	At time.Time
	// most is the number of connections on the busiest node.
	most int

	primaries int
	withheld  []*withheld
}

// List asks the primaries of a topology for their clients.
func List(ctx context.Context, t shards.Topology) Listing {
	primaries := t.Serving()
	l := Listing{At: time.Now(), primaries: len(primaries)}
	lists, errs := make([]hostSet, len(primaries)), make([]error, len(primaries))
	shards.Each(primaries, func(i int) { lists[i], errs[i] = listNode(ctx, primaries[i]) })

	all := hostSet{}
	for i, node := range primaries {
		for _, host := range lists[i] {
			all.add(host)
		}
		l.most = max(l.most, connected(node))
		if refusal, refused := errors.AsType[*withheld](errs[i]); refused {
			l.withheld = append(l.withheld, refusal)
		} else if errs[i] != nil {
			l.Faults = append(l.Faults, node.Fault(errs[i]))
		}
	}
	l.Hosts = slices.SortedFunc(maps.Values(all), func(a, b Host) int { return a.IP.Compare(b.IP) })
	l.Seen = len(primaries) > 0 && errors.Join(errs...) == nil
	return l
}

const (
	// pausePerClient spaces the listings out as they grow: one of 20,000 clients stalls its node for 15 ms.
	pausePerClient = 1500 * time.Microsecond
	longestPause   = 30 * time.Second
)

// Fresh reports whether a listing can serve another round, to spare Redis a new one.
func (l Listing) Fresh(now time.Time) bool {
	return l.Seen && now.Sub(l.At) < min(time.Duration(l.most)*pausePerClient, longestPause)
}

// Warnings has one finding, however many nodes withhold their list.
func (l Listing) Warnings() []finding.Finding {
	if len(l.withheld) == 0 {
		return nil
	}
	where := "Redis"
	if len(l.withheld) < l.primaries {
		where = fmt.Sprintf("%d of %d primaries", len(l.withheld), l.primaries)
	}
	return []finding.Finding{{
		Level: finding.Warn, Code: finding.RedisUnseen, Subject: "connections", Hint: l.withheld[0].hint,
		Message: fmt.Sprintf("the clients of %s were not seen (%s), so a publisher that nothing else names would be missed, and a waived host may still be sending commands",
			where, l.withheld[0].why),
	}}
}

func listNode(ctx context.Context, node shards.Node) (hostSet, error) {
	if node.Err != nil {
		return nil, node.Err
	}
	if node.Room(int64(max(connected(node)-fewClients, 0))*bytesPerClient) != nil {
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
	if cause := node.Fault(err).Cause; cause == shards.Denied || cause == shards.OtherError {
		return nil, &withheld{"CLIENT LIST is denied", "Grant +client|list if the service allows it, or keep the inventory complete."}
	}
	return nil, err
}

const (
	// bytesPerClient allows for a row of about 400 bytes, which Redis holds twice while it answers. Before Redis 8, that counts towards maxmemory.
	bytesPerClient = 1024
	// fewClients is how many rows fit in the reply buffer that every connection already has.
	fewClients = 32
)

func connected(node shards.Node) int {
	count, _ := strconv.Atoi(node.Info("connected_clients"))
	return count
}
