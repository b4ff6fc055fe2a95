package heal

import (
	"fmt"
	"strings"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
	"example.com/routegate/migrate/shards"
)

// namedSandboxes is how many sandboxes a finding names.
const namedSandboxes = 3

// Findings say what the healer cannot heal. Only a missing permission blocks: the verdict is otherwise that of a preflight.
func (s Summary) Findings() []finding.Finding {
	var findings []finding.Finding
	warn := func(code finding.Code, subject, message, group, hint string) {
		findings = append(findings, finding.Finding{Level: finding.Warn, Code: code, Subject: subject, Message: message, Group: group, Hint: hint})
	}
	for _, f := range s.faults {
		f.What, f.Optional = "cannot be healed, since it "+f.What, f.Cause != shards.Denied
		findings = append(findings, shards.Faults{f}.Findings()...)
	}
	for addr, ids := range s.missing {
		warn(finding.RecordAbsent, addr,
			fmt.Sprintf("%s has %s that cannot be put back, such as that of %s",
				addr, prose.Count(len(ids), "missing route"), strings.Join(ids[:min(len(ids), namedSandboxes)], ", ")),
			"hosts have missing routes that cannot be put back",
			"Their record was never seen, or another is in its place. Those sandboxes answer 502 until they are restarted. `routegate audit` lists them.")
	}
	for addr, why := range s.unlisted {
		warn(finding.PublisherUnreadable, addr, "the routes of "+addr+" cannot be healed: it did not say what it runs ("+why+")",
			"publishers' routes cannot be healed: they did not say what they run", "Only stock E2B publishers can say that.")
	}
	if s.polled != nil {
		warn(finding.RedisUnseen, "healing", "healing is slower, and covers only the records that a scan has seen: "+s.polled.Error(), "",
			"If the service allows CLIENT TRACKING, grant the optional permissions in docs/redis.md.")
	}
	if s.full {
		warn(finding.RecordsOverLimit, "healing", fmt.Sprintf("the records take more than %d MiB, so new ones are not remembered and cannot be healed", MaxBytes>>20), "",
			"Check that the prefix matches route records only.")
	}
	return findings
}

// String is one line of watch's output. It holds foreign text.
func (r Repair) String() string {
	at := r.At.UTC().Format("15:04:05.000")
	if r.TakenBack {
		return fmt.Sprintf("%s took back the route of %s: it no longer runs on %s", at, r.SandboxID, r.Owner.IP)
	}
	line := fmt.Sprintf("%s put back the route of %s to %s after %s", at, r.SandboxID, r.Owner.IP, r.Missed.Round(time.Millisecond))
	if r.Sender != nil {
		line += fmt.Sprintf("; if that was a late delete, it likely came from %s (instance %s)", r.Sender.IP, r.Sender.ID)
	}
	return line
}
