package gatekeeper

import (
	"errors"
	"fmt"
	"strings"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/migrate/shards"
)

const otherEnvironmentHint = "Nothing was changed. Check the Redis address in this report, and where it came from."

func about(level finding.Level, code finding.Code, message, hint string) finding.Finding {
	return finding.Finding{Level: level, Code: code, Subject: gate.StateKey, Message: message, Hint: hint}
}

// Findings has one for each trouble.
func (ts Troubles) Findings() []finding.Finding {
	var findings []finding.Finding
	for _, t := range ts {
		f := finding.Finding{
			Level: finding.Unknown, Code: finding.GateUnreadable, Subject: gate.StateKey, Message: t.Err.Error(), Hint: "Find out what wrote the key.",
		}
		switch {
		case t.Fault != nil:
			f = shards.Faults{*t.Fault}.Findings()[0]
		case t.harmless:
			f.Level = finding.Warn
		case errors.Is(t.Err, gate.ErrNewer):
			f.Code, f.Hint = finding.GateNewer, "Use the release of routegate that wrote it."
		case errors.Is(t.Err, ErrOtherEnvironment):
			f.Level, f.Code, f.Hint = finding.Fail, finding.GateOtherEnvironment, otherEnvironmentHint
		case errors.Is(t.Err, gate.ErrUnreadable):
			f.Hint += " `routegate rollback` replaces it with a closed gate."
		}
		findings = append(findings, f)
	}
	return findings
}

// ReadFindings say only whether the gate can be read, and is that of the plan's environment.
func (c Check) ReadFindings() []finding.Finding {
	findings := c.Troubles.Findings()
	if c.Foreign {
		message := fmt.Sprintf("the plan is for the environment %q, and this Redis belongs to %q", c.intent.Environment, c.Environment())
		findings = append(findings, about(finding.Fail, finding.GateOtherEnvironment, message, otherEnvironmentHint))
	}
	return findings
}

// Findings say whether the gate lets a command open it, or leave it open.
func (c Check) Findings() []finding.Finding {
	findings := c.ReadFindings()
	if c.Reading == nil || c.Foreign {
		return findings
	}
	if c.Vanished {
		findings = append(findings, Vanished(finding.Fail, c.Intended()))
	} else if c.Lost != nil {
		findings = append(findings, Vanished(finding.Warn, c.Intended()))
	}
	if c.RolledBack {
		findings = append(findings, Superseded(c.Intended()))
	}
	if c.Lowers != "" {
		findings = append(findings, about(finding.Fail, finding.GateOtherPlan, "this plan asks for less than the open gate does: "+c.Lowers,
			"The plan may be out of date. To lower the requirement on purpose, run `routegate apply --downgrade`."))
	} else if len(c.Pending) > 0 && !c.intent.Applies {
		findings = append(findings, about(finding.Warn, finding.GateOtherPlan,
			"this plan has not been applied yet; it would "+strings.Join(c.Pending, ", and "),
			"Once every check passes, `routegate apply` makes that change. The gate stays open."))
	}
	if c.EvictedUnder != "" {
		findings = append(findings, about(finding.Warn, finding.GateEvictable,
			fmt.Sprintf("%s has the eviction policy %s, which can drop the gate", c.node, c.EvictedUnder),
			"Use noeviction or a volatile-* policy, or keep `routegate watch` running."))
	}
	return findings
}

// Vanished says that Redis has lost a change.
func Vanished(level finding.Level, lost gate.State) finding.Finding {
	hint := "`routegate apply` opens it again. Until then, a publisher that starts takes the gate as Redis has it."
	if !lost.Enabled {
		hint = "The rollback still holds. Run `routegate rollback` to store it again."
	}
	return vanished(level, lost, hint)
}

// Forgotten says that Redis has lost a change of which no trace is left in it.
func Forgotten(lost gate.State) finding.Finding {
	return vanished(finding.Fail, lost, "Only this watcher remembers it. Run `routegate apply` or `routegate rollback` again, whichever was last.")
}

func vanished(level finding.Level, lost gate.State, hint string) finding.Finding {
	return about(level, finding.GateVanished, fmt.Sprintf("the gate was at epoch %d, and Redis has lost that change", lost.Epoch), hint)
}

// Superseded says that the gate does not stand as a command wants it, because of someone's change.
func Superseded(state gate.State) finding.Finding {
	if !state.RolledBack {
		return about(finding.Fail, finding.GateContended,
			fmt.Sprintf("the gate has changed again since, and is at epoch %d", state.Epoch), "`routegate status` shows who changed it.")
	}
	message := "the gate was rolled back"
	if state.By != "" {
		message = fmt.Sprintf("%s rolled the gate back: %s", state.By, state.Reason)
	}
	return about(finding.Fail, finding.GateRolledBack, message, "Once that is resolved, run `routegate apply --after-rollback`; add --dry-run to check first.")
}

// Closed is the warning that follows a rollback.
func Closed() finding.Finding {
	return about(finding.Warn, finding.GateRolledBack,
		"closing the gate brings the original race back: a late delete by an old build can again remove a replacement's route",
		"Publishers that follow the gate write legacy records again. Unmodified E2B publishers never read it.")
}

// Findings say why a change may not hold.
func (w Written) Findings() []finding.Finding {
	findings := w.Troubles.Findings()
	if w.Contended {
		findings = append(findings, about(finding.Unknown, finding.GateContended,
			"the fleet, the gate or its node kept changing between the check and the write", "Run apply again, with --wait."))
	}
	if w.Unconfirmed {
		findings = append(findings, about(finding.Unknown, finding.GateUnconfirmed,
			"the gate may or may not have changed", "Run `routegate status`, or simply run this again."))
	}
	if w.UnreplicatedOn != "" {
		findings = append(findings, about(finding.Warn, finding.GateUnreplicated,
			"the replicas of "+w.UnreplicatedOn+" have not confirmed the change, so a failover could undo it",
			"Check their replication, and run `routegate status` after any failover."))
	}
	return findings
}

// NotApplied names the publishers that lag behind the gate.
func NotApplied(lagging []gate.Heartbeat, state gate.State) []finding.Finding {
	var findings []finding.Finding
	for _, h := range lagging {
		f := finding.Finding{
			Level: finding.Unknown, Code: finding.GateUnacknowledged, Subject: h.Instance, Note: h.Addr,
			Message: fmt.Sprintf("publisher %s at %s has not applied epoch %d", h.Instance, h.Addr, state.Epoch),
			Group:   fmt.Sprintf("publishers have not applied epoch %d", state.Epoch),
			Hint:    "Check its log; `routegate status` shows when it has.",
		}
		if h.Err == nil && !h.Live {
			f.Message, f.Group = f.Message+", and is silent", "silent "+f.Group
			f.Hint = "It may be stalled. It is waited for until a minute after its last heartbeat."
		}
		findings = append(findings, f)
	}
	return findings
}

// Uncounted says that the history lacks the final count of a run, if there were troubles in writing it.
func Uncounted(troubles Troubles) []finding.Finding {
	if len(troubles) == 0 {
		return nil
	}
	return append(troubles.Findings(), finding.Finding{
		Level: finding.Unknown, Code: finding.PruneUnrecorded, Subject: gate.NotesKey,
		Message: "the history does not have the final count of this run", Hint: "Keep this report and the backup in its place.",
	})
}
