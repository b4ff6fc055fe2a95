package fence

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
	"example.com/routegate/migrate/shards"
)

// Refusal is a host whose scripts the fence has refused on route keys. The log does not say which script.
type Refusal struct {
	IP netip.Addr `json:"ip"`
	// Count is how many refusals the nodes' logs still hold under this host. It can fall, since a node keeps only its
	// latest entries (128 by default). Redis merges the refusals on one key within a minute, under the last host.
	Count int `json:"count"`
	// Age is the time since the last of them.
	Age time.Duration `json:"-"`
}

// maxLogEntries bounds what is read from a node whose acllog-max-len is large.
const maxLogEntries = "2048"

// Refusals reads ACL LOG on every usable node, and returns the refused hosts by address.
// Nodes whose log cannot be read give one warning between them.
func Refusals(ctx context.Context, nodes []shards.Node, rule Rule) ([]Refusal, []finding.Finding) {
	logs := make([][]any, len(nodes))
	unread := eachNode(nodes, func(i int) []finding.Finding {
		var err error
		logs[i], err = acl(ctx, nodes[i].Client, "log", maxLogEntries).Slice()
		if err != nil {
			return []finding.Finding{nodes[i].Problem(err)}
		}
		return nil
	})
	refusals := refusedHosts(slices.Concat(logs...), rule)
	if len(unread) == 0 {
		return refusals, nil
	}
	return refusals, []finding.Finding{{
		Level: finding.Warn, Code: finding.FenceLogUnseen, Subject: "ACL LOG",
		Message: fmt.Sprintf("ACL LOG cannot be read on %s, so deletes that the fence refuses there go unseen", prose.Count(len(unread), "node")),
		Hint:    "Grant +acl|log, if the service allows it.",
	}}
}

// refusedHosts adds up the log's entries by host.
func refusedHosts(log []any, rule Rule) []Refusal {
	hosts := map[netip.Addr]Refusal{}
	for _, item := range log {
		entry, _ := item.([]any)
		refusal, byFence := parseRefusal(pairs(entry), rule)
		if !byFence {
			continue
		}
		earlier, seen := hosts[refusal.IP]
		if seen {
			refusal.Count += earlier.Count
			refusal.Age = min(refusal.Age, earlier.Age)
		}
		hosts[refusal.IP] = refusal
	}
	return slices.SortedFunc(maps.Values(hosts), func(a, b Refusal) int { return a.IP.Compare(b.IP) })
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
	return Refusal{IP: addr.Addr().Unmap(), Count: count, Age: time.Duration(seconds * float64(time.Second))}, true
}
