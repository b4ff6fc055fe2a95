package fence

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/verify"
)

const subjectFence = "fence"

// Findings judge a review. gateOpen says whether the gate is meant to be open.
func (r Review) Findings(purpose Purpose, gateOpen bool) []finding.Finding {
	p := r.Plan
	findings := slices.Concat(r.Kept.troubles(), r.Proposed.troubles())
	for _, c := range r.Kept.Needed {
		// The standing fence may be beyond repair, and about to be replaced.
		replaced := purpose.Applies && (p.Differs() || c.Kind == Lift)
		asPlanned := slices.Contains(p.Planned.users(), c.User) && r.Proposed.Reached()
		switch {
		case c.Kind == Lift && (replaced || asPlanned):
			findings = append(findings, c.leftUp(finding.Warn))
		case c.Kind == Load && (p.Standing == nil || slices.Contains(shasOf(slices.Concat(p.plan.Scripts, lua.Shipped())), c.SHA)):
			// The check of the plan's scripts reports those, and the library resends its own.
		case !replaced:
			findings = append(findings, c.finding())
		}
	}
	// Under an open gate, only apply may find the plan's users or prefix still unfenced.
	overdue := gateOpen && !purpose.Applies && !p.Standing.covers(p.Planned)
	for _, c := range r.Proposed.Needed {
		if c.Kind != Load && (c.Err != nil || overdue) {
			findings = append(findings, c.finding())
		}
	}
	if r.Log != nil {
		findings = append(findings, r.Log.findings()...)
	}
	return findings
}

// Findings have one for each change that is still needed, and for each fault.
func (s Status) Findings() []finding.Finding {
	findings := s.troubles()
	for _, c := range s.Needed {
		findings = append(findings, c.finding())
	}
	return findings
}

// Strays warn of each fence that the gate does not ask for.
func (s Status) Strays() []finding.Finding {
	var findings []finding.Finding
	for _, c := range s.Needed {
		if c.Kind == Lift {
			findings = append(findings, c.leftUp(finding.Warn))
		}
	}
	return findings
}

func (s Status) troubles() []finding.Finding {
	return append(s.Faults.Findings(), RecordFindings(s.RecordErr)...)
}

// RecordFindings explain an error from reading or writing the record. There are none for nil.
func RecordFindings(err error) []finding.Finding {
	if fault, ofNode := errors.AsType[shards.Fault](err); ofNode {
		return shards.Faults{fault}.Findings()
	}
	if err == nil {
		return nil
	}
	f := finding.Finding{Level: finding.Unknown, Code: finding.FenceRecord, Subject: RecordKey, Message: err.Error(), Hint: "`routegate status` shows the gate."}
	if stored, ok := errors.AsType[recordError](err); ok {
		f.Hint = stored.hint
	}
	return []finding.Finding{f}
}

// about words a finding about a node that has something.
func (c Change) about(level finding.Level, code finding.Code, has, hint string) finding.Finding {
	return finding.Finding{
		Level: level, Code: code, Subject: c.Node, Note: string(c.Role),
		Message: fmt.Sprintf("%s (%s) has %s", c.Node, c.Role, has), Group: "nodes have " + has, Hint: hint,
	}
}

func (c Change) finding() finding.Finding {
	const repair = "Run `routegate apply`, and keep `routegate watch --repin` running."
	switch {
	case c.Kind == Lift:
		return c.leftUp(finding.Fail)
	case c.Kind == Load && c.Err != nil:
		return c.about(finding.Fail, finding.ScriptMissing, fmt.Sprintf("lost the pinned script %.7s, and %v", c.SHA, c.Err),
			"Behind the fence, every delete that uses it fails. Run `routegate apply` with the plan that pins it.")
	case c.Kind == Load:
		return c.about(finding.Fail, finding.ScriptMissing, fmt.Sprintf("lost the pinned script %.7s", c.SHA),
			"Behind the fence, every delete that uses it fails. "+repair)
	case c.Kind == Refit:
		hint := "Run `routegate apply`."
		if c.Err != nil {
			hint = "Simplify the user's rules: " + c.Err.Error() + "."
		}
		return c.about(finding.Warn, finding.FenceStale,
			"a fence that no longer fits the other rules of the user "+c.User+", so scripts on other keys may be refused", hint)
	case c.Err != nil:
		why := fmt.Sprintf("cannot fence the user %s: %v", c.User, c.Err)
		return finding.Finding{
			Level: finding.Fail, Code: finding.FenceImpossible, Subject: c.Node, Note: string(c.Role),
			Message: c.Node + " " + why, Group: "nodes " + why, Hint: hintFor(c.Err),
		}
	case c.Kind == Mend:
		return c.about(finding.Fail, finding.FenceStale,
			"lost the fence's selector for the user "+c.User+", so every script of the other services on that user is refused", repair)
	}
	return c.about(finding.Fail, finding.FenceMissing, "no fence with the right pins for the user "+c.User,
		repair+" A restart loses the fence unless the node's ACL is saved.")
}

func hintFor(err error) string {
	switch {
	case errors.Is(err, errNoACL):
		return "Take fence out of the plan. `routegate watch --heal` puts back the routes that an old build deletes."
	case errors.Is(err, errNoSelectors):
		return "Upgrade to Redis 7 or Valkey, or take fence out of the plan."
	case errors.Is(err, errOtherDatabase):
		return "Give this environment's publishers a Redis user of their own."
	case errors.Is(err, errRightsChanged):
		return "Nothing was changed. Set the user's rules as they should be with no fence, such as with +eval +evalsha, and run this again."
	case errors.Is(err, errNoUser), errors.Is(err, errNoPins):
		return "Check that fence.users names the users that publishers log in as, and that each may run EVALSHA on route keys on every node. " +
			"A user that has left the plan stays fenced until `routegate apply --downgrade`."
	}
	return "Give publishers a user of their own, or simplify this one's rules; docs/fence.md says which rules can be fenced."
}

func (c Change) leftUp(level finding.Level) finding.Finding {
	hint := "A restart brings back a saved ACL. `routegate watch --repin` lifts it, and so does `routegate rollback`, which also closes the gate. Then save the node's ACL."
	if c.Err != nil {
		hint = "It cannot be lifted: " + c.Err.Error() + ". " + hintFor(c.Err)
	}
	return c.about(level, finding.FenceLeft,
		"a fence for the user "+c.User+" that the gate does not ask for, and refuses every delete by a script that is not pinned and loaded", hint)
}

// Findings say where a fence may be left.
func (l Lifted) Findings() []finding.Finding {
	const again = "run `routegate rollback` again."
	findings := RecordFindings(l.RecordErr)
	left := func(addr, why, hint string) {
		findings = append(findings, finding.Finding{
			Level: finding.Unknown, Code: finding.FenceLeft, Subject: addr, Message: "the fence may be left on " + addr + ": " + why, Hint: hint,
		})
	}
	for _, f := range l.Faults {
		hint := f.Hint + " Then " + again
		for _, c := range l.Needed {
			if c.Node == f.Node && c.Kind == Lift && c.Err == nil {
				hint += " Or lift it by hand: " + c.Command()
			}
		}
		left(f.Node, f.Error(), hint)
	}
	for _, c := range l.Needed {
		faulty := slices.ContainsFunc(l.Faults, func(f shards.Fault) bool { return f.Node == c.Node })
		switch {
		case c.Kind != Lift, faulty && c.Err == nil:
		case c.Err != nil:
			left(c.Node, fmt.Sprintf("for the user %s, %v", c.User, c.Err), hintFor(c.Err))
		default:
			left(c.Node, "something else keeps changing the user "+c.User, "Stop that, and "+again)
		}
	}
	for _, at := range l.PinsOnly {
		findings = append(findings, Change{Node: at.Addr, Role: at.Role}.about(finding.Warn, finding.FenceLeft,
			"rules that routegate did not write, which still hold the user "+at.User+" to the pinned scripts", "Change them where they were set, before an old build returns."))
	}
	for _, f := range l.Unreached {
		left(f.Node, f.Error(), "Once it answers, "+again)
	}
	for _, addr := range l.Unlisted {
		left(addr, "it was fenced, and is no longer listed", "Once it answers, "+again+" If it is gone for good, delete the key "+RecordKey+".")
	}
	return findings
}

func (l Log) findings() []finding.Finding {
	var findings []finding.Finding
	if l.Unread > 0 {
		findings = append(findings, l.unread())
	}
	resent := 0
	for _, refusal := range l.Refusals {
		if refusal.Resent {
			resent += refusal.Count
		}
	}
	if resent > 0 {
		findings = append(findings, finding.Finding{
			Level: finding.Warn, Code: finding.PublisherRefused, Subject: subjectFence,
			Message: "in the last hour, the fence refused " + prose.Count(resent, "delete") + " sent with EVAL, as publishers do once a node has lost their script",
			Hint:    "Publishers never try again, so `routegate prune` has to remove those routes. `routegate watch --repin` reloads a lost script at once.",
		})
	}
	return findings
}

func (l Log) unread() finding.Finding {
	return finding.Finding{
		Level: finding.Warn, Code: finding.FenceLogUnseen, Subject: "ACL LOG",
		Message: fmt.Sprintf("ACL LOG cannot be read on %s, so deletes that the fence refuses there go unseen", prose.Count(l.Unread, "node")),
		Hint:    "Grant +acl|log, if the service allows it.",
	}
}

// Findings say how a trial went, unless a delete worked and none was refused.
func (t Tried) Findings() []finding.Finding {
	const putBack = " The ACL was put back. `routegate prune` removes the routes of the refused deletes."
	var findings []finding.Finding
	for _, refusal := range t.Refusals {
		f := finding.Finding{
			Level: finding.Unknown, Code: finding.PublisherRefused, Subject: refusal.IP.String(),
			Message: fmt.Sprintf("the new fence refused %s from %s, and it is not known which publisher that is", prose.Count(refusal.Count, "delete"), refusal.IP),
			Group:   "hosts had deletes refused by the new fence, and it is not known which publishers they are",
			Hint:    "Either the plan pins other scripts than the fleet runs, byte for byte, or an old build runs behind that address." + putBack,
		}
		if i := slices.IndexFunc(t.stock, func(p verify.Publisher) bool { return slices.Contains(p.IPs, refusal.IP) }); i >= 0 {
			f.Level, f.Subject = finding.Fail, t.stock[i].Addr
			f.Message = "the new fence refused the deletes of " + f.Subject + ", which is current: the plan pins other scripts than it runs"
			f.Group = "current publishers had their deletes refused by the new fence: the plan pins other scripts than they run"
			f.Hint = "Pin their script, byte for byte: `routegate init --from-go FILE` finds it." + putBack
		}
		findings = append(findings, f)
	}
	if t.Unread > 0 {
		findings = append(findings, t.unread())
	}
	if !t.DeleteWorked && !t.Failed() {
		findings = append(findings, finding.Finding{
			Level: finding.Warn, Code: finding.ScriptUnused, Subject: subjectFence,
			Message: "no delete was seen in the fence's trial of " + prose.Span(longestTrial) + ", so it is not known that publishers run the pinned scripts",
			Hint:    "Keep `routegate watch --repin` running: it names a publisher whose deletes are refused.",
		})
	}
	return findings
}

// Findings all fail.
func (o Objections) Findings() []finding.Finding {
	const outOfDate = "The plan may be wrong or out of date. "
	var findings []finding.Finding
	object := func(code finding.Code, message, hint string) {
		findings = append(findings, finding.Finding{Level: finding.Fail, Code: code, Subject: subjectFence, Message: message, Hint: hint})
	}
	if stock := o.OnlyBuiltInPins; len(stock) > 0 {
		object(finding.FenceImpossible,
			fmt.Sprintf("the plan pins only built-in scripts, so the fence would stop every delete of %s without heartbeats, such as %s",
				prose.Count(len(stock), "publisher"), stock[0].Addr),
			"Pin the scripts that their release runs: `routegate init --from-go FILE` finds them.")
	}
	if o.ForeignKeys > 0 {
		object(finding.FenceImpossible,
			fmt.Sprintf("the prefix %q also covers %s that may be another service's, whose scripts the fence would refuse",
				o.plan.Planned.Prefix, prose.Count(o.ForeignKeys, "key")),
			"`routegate list --class unverifiable` names them. Correct the prefix, or set records.max_unverifiable if they are damaged routes.")
	}
	if o.MovesPrefix {
		object(finding.GateOtherPlan, fmt.Sprintf("this plan would take the fence off the keys under %q", o.plan.Standing.Prefix),
			outOfDate+"To move the fence on purpose, run `routegate apply --downgrade`.")
	}
	if o.DropsPin != "" {
		object(finding.GateOtherPlan, fmt.Sprintf("this plan would have the fence refuse the script %s, which publishers may be running", o.DropsPin),
			outOfDate+"To change a script, add the new one, deploy, and then remove the old one. `routegate apply --downgrade` removes any.")
	}
	for addr, users := range o.UnfencedUsers {
		what := "in to Redis as " + strings.Join(users, ", ") + ", which the fence does not cover"
		findings = append(findings, finding.Finding{
			Level: finding.Fail, Code: finding.FenceMissing, Subject: addr,
			Message: addr + " logs " + what, Group: "publishers log " + what, Hint: "Name the publishers' user in fence.users.",
		})
	}
	return findings
}

// NotAllowedYet fails a deploy of scripts that the standing fence would refuse.
func NotAllowedYet(scripts []lua.Script) []finding.Finding {
	var findings []finding.Finding
	for _, script := range scripts {
		findings = append(findings, finding.Finding{
			Level: finding.Fail, Code: finding.GateOtherPlan, Subject: script.SHA1(),
			Message: fmt.Sprintf("the fence would refuse the %s script %.7s, and with it every delete of the new build", script.Contract, script.SHA1()),
			Hint:    "First add that script beside the old one in a plan with the min_version that the gate has, and run `routegate apply`.",
		})
	}
	return findings
}

// Done says in words that a change was made.
func (c Change) Done() string {
	switch c.Kind {
	case Load:
		return c.Node + " lacked a script, and was given it again"
	case Lift:
		return c.Node + " had a fence for " + c.User + " that the gate does not ask for, and it was lifted"
	case Raise:
		return c.Node + " lacked the fence for " + c.User + ", and was given it again"
	}
	return c.Node + " had a fence that did not fit the user " + c.User + ", and it was mended"
}
