package fence

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/routegate/migrate/shards"
	"example.com/routegate/verify"
)

// Refusal is a host whose scripts the fence has refused on route keys.
type Refusal struct {
	IP netip.Addr `json:"ip"`
	// Resent is set if the host sent a script's text, as a publisher does when the node has lost
	// the script. Otherwise it named a script that is not pinned. The log does not say which.
	Resent bool `json:"script_lost,omitempty"`
	// Count is how many refusals the nodes' logs still hold under this host. It can fall, since a node keeps only its
	// latest entries (128 by default). Redis merges the refusals on one key within a minute, under the last host.
	Count int `json:"count"`
	// Age is the time since the last of them.
	Age time.Duration `json:"-"`
}

// maxLogEntries bounds what is read from a node whose acllog-max-len is large.
const maxLogEntries = "2048"

// Log is what the nodes remember of refused deletes.
type Log struct {
	Refusals []Refusal
	// Unread counts the nodes whose log cannot be read.
	Unread int
	// readAt is the time from which the refusals' ages count.
	readAt time.Time
}

// readLog reads ACL LOG on every usable node, and returns the refusals of the last while, by address.
func readLog(ctx context.Context, nodes []shards.Node, rule Rule, since time.Time) Log {
	readAt := time.Now()
	logs, errs := make([][]any, len(nodes)), make([]error, len(nodes))
	shards.Each(nodes, func(i int) {
		if nodes[i].Err == nil {
			logs[i], errs[i] = acl(ctx, nodes[i].Client, "log", maxLogEntries).Slice()
		}
	})
	return Log{
		Refusals: refusedHosts(slices.Concat(logs...), rule, time.Since(since)),
		Unread:   len(slices.DeleteFunc(errs, func(err error) bool { return err == nil })),
		readAt:   readAt,
	}
}

// Unpinned returns the hosts that have run a script that is not pinned, within the last minute.
func (l Log) Unpinned() []verify.Refusal {
	var unpinned []verify.Refusal
	for _, refusal := range l.Refusals {
		if !refusal.Resent && refusal.Age < verify.QuietTime {
			unpinned = append(unpinned, verify.Refusal{IP: refusal.IP, Count: refusal.Count, At: l.readAt.Add(-refusal.Age)})
		}
	}
	return unpinned
}

// refusedHosts adds up the log's recent entries by host and kind.
func refusedHosts(log []any, rule Rule, within time.Duration) []Refusal {
	hosts := map[Refusal]Refusal{}
	for _, item := range log {
		entry, _ := item.([]any)
		refusal, byFence := parseRefusal(pairs(entry), rule)
		if !byFence || refusal.Age > within {
			continue
		}
		kind := Refusal{IP: refusal.IP, Resent: refusal.Resent}
		if earlier, seen := hosts[kind]; seen {
			refusal.Count += earlier.Count
			refusal.Age = min(refusal.Age, earlier.Age)
		}
		hosts[kind] = refusal
	}
	sorted := slices.AppendSeq([]Refusal{}, maps.Values(hosts))
	slices.SortFunc(sorted, func(a, b Refusal) int { return cmp.Or(a.IP.Compare(b.IP), cmp.Compare(a.Age, b.Age)) })
	return sorted
}

// parseRefusal reads an entry of ACL LOG, and reports whether it is a fenced user's script call on a route key.
func parseRefusal(entry map[string]any, rule Rule) (Refusal, bool) {
	field := func(name string) string { return fmt.Sprint(entry[name]) }
	client := map[string]string{}
	for pair := range strings.FieldsSeq(field("client-info")) {
		name, value, _ := strings.Cut(pair, "=")
		client[name] = value
	}
	onRoute := field("reason") == "key" && strings.HasPrefix(field("object"), rule.Prefix)
	// In the context "lua" the script itself was allowed, and a command inside it was not.
	scriptCall := (client["cmd"] == eval || client["cmd"] == evalSHA) && field("context") != "lua"
	// A client on a Unix socket has no IP address, and cannot be named.
	addr, err := netip.ParseAddrPort(client["addr"])
	if err != nil || !onRoute || !scriptCall || !slices.Contains(rule.Users, field("username")) {
		return Refusal{}, false
	}
	count, _ := strconv.Atoi(field("count"))
	seconds, _ := strconv.ParseFloat(field("age-seconds"), 64)
	return Refusal{IP: addr.Addr().Unmap(), Resent: client["cmd"] == eval, Count: count, Age: time.Duration(seconds * float64(time.Second))}, true
}
