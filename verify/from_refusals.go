package verify

import (
	"fmt"
	"net/netip"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
)

const sourceRefusals = "refusals"

func fromRefusals(refusals []Refusal, now time.Time) []sighting {
	var found []sighting
	for _, refusal := range refusals {
		found = append(found, sighting{
			source: sourceRefusals, addr: addrOf(refusal.IP), wholeHost: true,
			origin: peerOfRedis, ask: askAlways, certainty: always, lastCommand: now.Add(-refusal.Age), refusal: &refusal,
		})
	}
	return found
}

// judgeRefusals names each host whose deletes the fence has refused.
func judgeRefusals(s survey, hosts map[netip.Addr]*host) []finding.Finding {
	var findings []finding.Finding
	for ip, h := range hosts {
		if h.refusal == nil || len(h.processes) == 0 {
			continue
		}
		deletes := prose.Count(h.refusal.Count, "delete")
		f := finding.Finding{
			Level: finding.Warn, Code: finding.PublisherRefused, Subject: ip.String(),
			Message: fmt.Sprintf("the fence refused %s from %s", deletes, ip),
			Hint:    "Those routes stay until they expire or are pruned. Stop the old build, then run routegate prune.",
			Group:   "hosts have had deletes refused by the fence", Note: deletes,
		}
		started := h.started(s.began)
		explained := !h.allCurrent || h.refusedAt.Before(started)
		if !explained {
			f.Level = finding.Fail
			if started.IsZero() {
				f.Level = finding.Unknown
			}
			f.Message += ", which answers as current: the plan probably pins other scripts than it runs"
			f.Hint = "Run routegate rollback, or add its script to the plan and apply; if an old process drains there, stop it. " +
				"Those routes stay until they expire or are pruned."
			f.Group = "hosts answer as current, and have had deletes refused by the fence"
		}
		findings = append(findings, f)
	}
	return findings
}
