package shards

import (
	"strings"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
)

var codes = map[Cause]finding.Code{
	OtherError: finding.RedisError, Unreachable: finding.RedisUnreachable, BadTLS: finding.RedisTLS, BadLogin: finding.RedisAuth,
	Denied: finding.RedisDenied, Unavailable: finding.RedisUnavailable, OutOfMemory: finding.RedisOutOfMemory,
	Unsettled: finding.RedisUnsettled, Mismatch: finding.RedisMismatch,
}

// Findings are unknown, or warnings for replicas that the plan makes optional.
func (fs Faults) Findings() []finding.Finding {
	var findings []finding.Finding
	for _, f := range fs {
		level := finding.Unknown
		if f.Optional {
			level = finding.Warn
		}
		findings = append(findings, finding.Finding{
			Level: level, Code: codes[f.Cause], Subject: f.Node, Message: f.Error(), Hint: f.Hint, Group: "Redis nodes, each of which " + f.What,
		})
	}
	return findings
}

// Warnings name each primary that hides its replicas or its failovers.
func (t Topology) Warnings() []finding.Finding {
	var findings []finding.Finding
	for _, n := range t.Nodes {
		if n.Err != nil || n.Role != Primary {
			continue
		}
		var gaps []string
		if n.ReplicasHidden() {
			gaps = append(gaps, "hides its replicas, so their scripts cannot be checked")
		}
		if n.info["master_replid"] == "" {
			gaps = append(gaps, "has no replication ID, so a failover shows only if its counters jump")
		}
		if len(gaps) == 0 {
			continue
		}
		what := strings.Join(gaps, ", and ")
		findings = append(findings, finding.Finding{
			Level: finding.Warn, Code: finding.RedisUnseen, Subject: n.Addr,
			Message: "Redis " + n.Addr + " " + what, Group: "Redis nodes, each of which " + what,
			Hint: "Avoid the service's maintenance window, and keep `routegate watch --repin` running to load the scripts again after a failover.",
		})
	}
	return findings
}

// Findings are warnings.
func (e Evictions) Findings() []finding.Finding {
	var findings []finding.Finding
	for addr, keys := range e {
		findings = append(findings, finding.Finding{
			Level: finding.Warn, Code: finding.RecordsEvicted, Subject: addr,
			Message: "Redis " + addr + " evicted " + prose.Count(int(keys), "key") + " while routegate was connected, and routes may be among them",
			Hint:    "Raise its maxmemory or free some memory: a sandbox whose route is evicted gets no traffic. `routegate audit` names those.",
		})
	}
	return findings
}
