package verify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
	"example.com/routegate/internal/route"
)

const subjectRoster = "publishers"

// wording is how a problem is put. For one publisher, one follows its name and many follows "3 publishers".
// For the roster, one is the whole message. A %s in one stands for the detail, or for the subject.
type wording struct {
	code      finding.Code
	one, many string
	hint      string
}

const hintWaive = "If it is gone for good, add a waiver for its address to the plan."

var wordings = map[problemKind]wording{
	noAnswer: {finding.PublisherUnreachable, "did not answer", "did not answer",
		"If it is restarting, wait for it with --wait. " + hintWaive},
	garbage: {finding.PublisherUnreadable, "gave no readable answer", "gave no readable answer",
		"Check the probe's type, port, path, token and TLS settings. If another service has that address now, take it out of the inventory. No waiver covers it."},
	noHeartbeat: {finding.PublisherNoHeartbeat, "has no live heartbeat", "have no live heartbeat",
		"Upgrade it to a build that sends heartbeats. " + hintWaive},
	unresolved: {finding.PublisherUnreachable, "has a name that does not resolve", "have names that do not resolve", "Correct the name. " + hintWaive},
	notDialled: {finding.PublisherNotDialled, "is in neither the inventory nor owner_networks", "are in neither the inventory nor owner_networks",
		"Add it to the inventory, or its network to owner_networks. " + hintWaive},
	noPort: {finding.PublisherNoAddress, "has no port", "have no port", "Set the probe's port in the plan."},
	unchecked: {finding.PublisherUnchecked, "was not checked", "were not checked",
		"The cause is on this machine. Allow more time or more open files, and run again."},
	noAddressYet: {finding.PublisherNoAddress, "has no address yet", "have no address yet",
		"Wait for it with --wait. If it will never run, remove it or add a waiver that names it."},
	noUsableAddress: {finding.PublisherNoAddress, "is named in Redis with no usable address", "are named in Redis with no usable address",
		"Add its host to the inventory. If it is gone for good, add a waiver for its instance ID."},
	sharedAddress: {finding.PublisherSharedAddress, "has more workloads than answers", "share an address with another, which answers in their place",
		"Wait for the old one to end, or narrow the selector or job prefix. If one is gone for good, add a waiver that names it."},
	hostStillSends: {finding.PublisherStillWriting, "seems to be gone, but its host still sends commands to Redis",
		"seem to be gone, but their hosts still send commands to Redis",
		"Stop what runs there, or let the probe reach it. If another service has that address now, take it out of the inventory and the waivers."},
	justStopped: {finding.PublisherUnreachable, "was not current, and has just stopped answering", "were not current, and have just stopped answering",
		"If it is restarting, this clears once it answers."},

	outdated: {finding.PublisherOutdated, "runs %s", "run %s", "Upgrade every outdated publisher, or wait for the deploy with --wait."},
	undecided: {finding.PublisherUndecided, "cannot be judged: %s", "cannot be judged: %s",
		"Check the fields that the probe reads. If the build has the fix, list its commit under commits."},
	writesLegacy: {finding.PublisherUndecided, "counts as current, but writes legacy records, so min_version or commits is probably wrong",
		"count as current, but write legacy records, so min_version or commits is probably wrong",
		"Set them to the first build that has the fix. If a fixed build waits for the gate, set lifecycle_writes: after_gate."},
	badHeartbeat: {finding.PublisherUnreadable, "has an unreadable heartbeat", "have unreadable heartbeats",
		"Upgrade routegate if the format is newer. Otherwise correct the publisher, or delete its entry once it is gone."},
	stoppedNotCurrent: {finding.PublisherSilent, "stopped its heartbeat before it was current", "stopped their heartbeats before they were current",
		"It may have lost only its connection. " + hintWaive},
	stillWrites: {finding.PublisherStillWriting, "has stopped answering, but wrote a record or heartbeat in the last minute",
		"have stopped answering, but wrote records or heartbeats in the last minute",
		"If it has just stopped or restarted, this clears in a minute: wait with --wait. Otherwise stop it: it may have given up its port, or be cut off from here."},
	ambiguous: {finding.PublisherAmbiguous, "may still be running", "may still be running",
		"Give the plan each publisher's own address and the probe's port. If it is gone for good, add a waiver for its instance ID."},
	replaced: {finding.PublisherReplaced, "has been replaced", "have been replaced, and left records behind", "`routegate prune` shows what can be removed."},
	waived:   {finding.PublisherWaived, "is waived", "are waived", "Keep it from starting again with an old build."},
	silent: {finding.PublisherSilent, "is silent, with no sign of an old build", "are silent, with no sign of an old build",
		"It does not block, and does not count towards at_least."},

	tooLarge: {code: finding.RosterTooLarge, one: fmt.Sprintf("the roster has more than %d addresses", maxAddresses),
		hint: "Narrow the inventory and owner_networks to the publishers that share this Redis."},
	cutShort: {code: finding.RosterIncomplete, one: "the round ended before every publisher was checked",
		hint: "Run again, with a longer --timeout if that ended it."},
	sourceFailed: {code: finding.InventoryFailed, one: "the inventory source %s failed",
		hint: "Fix the source and run again: the publishers that it lists were not checked."},
	sourceEmpty: {code: finding.InventoryEmpty, one: "the inventory source %s lists no publishers",
		hint: "Check its selector, prefix, namespace or contents, or remove it from the plan."},
	noInventory: {code: finding.InventoryNone, one: "the plan has no inventory and connections were not searched, so an idle old publisher would be missed",
		hint: "Add an inventory. Or search connections, which takes find_by_connection, a probe port, CLIENT LIST and no NAT. To do without both, write inventory: []."},
	wrongPrefix: {code: finding.RosterWrongPrefix,
		one:  "E2B's API service writes and deletes the records under " + apiPrefix + ", so asking orchestrators says nothing of them",
		hint: "Set records.prefix to sandbox:routing:, which holds the orchestrators' routes."},
	nobody: {code: finding.RosterEmpty, one: "no inventory source, heartbeat or record names a publisher",
		hint: "Add an inventory to the plan, and check the Redis address and the record prefix."},
	noMatch: {code: finding.RosterNoMatch, one: "--only %s matches no publisher", hint: "Correct the address, or add the publisher to the inventory."},
	noPortToSearch: {code: finding.RedisUnseen, one: "connections were not searched: the probe has no port, and the inventory does not use just one",
		hint: "Set publishers.probe.port, so that a publisher which the inventory misses can be asked."},
	noInstanceField: {code: finding.PublisherUnreadable, one: "no reply has the field %s, which instance_field names",
		hint: "Correct publishers.probe.instance_field, or remove it. Without an instance ID, publishers are told apart by address alone."},
	behindNAT: {code: finding.RedisUnseen, one: "connections were not seen: no publisher's host is among Redis's clients, as behind NAT or a sidecar",
		hint: "Keep the inventory complete: an idle publisher that it misses goes unseen."},
}

// short says why an address gave no answer, in a few words.
func (p problem) short() string {
	if p.kind == noAnswer || p.kind == ambiguous {
		return p.detail
	}
	return "it " + wordings[p.kind].one
}

var levelOf = map[State]finding.Level{
	Silent: finding.Warn, Replaced: finding.Warn, Waived: finding.Warn, Unknown: finding.Unknown, Outdated: finding.Fail,
}

// Findings puts the roster into words. They pass exactly if it is Ready.
// flags are those that another command needs to reach the same plan and Redis.
func (r Roster) Findings(flags string) []finding.Finding {
	findings := r.GapFindings()
	for _, p := range r.Publishers {
		findings = append(findings, r.findingsAbout(p, flags)...)
	}
	for _, h := range r.refusals {
		findings = append(findings, h.finding())
	}
	for _, w := range r.unusedWaivers {
		findings = append(findings, w.finding())
	}
	if r.unownedLegacy {
		findings = append(findings, finding.Finding{
			Level: finding.Fail, Code: finding.RecordsLegacyAfterOpen, Subject: sourceRecords,
			Message: "legacy records that name no owner are still written although the gate is open",
			Hint:    "Find their writer, and upgrade or stop it. This clears a minute after its last write.",
		})
	}
	findings = append(findings, r.countFindings()...)
	finding.Sort(findings)
	return findings
}

// GapFindings say only what the roster may lack. They pass exactly if it is Complete.
func (r Roster) GapFindings() []finding.Finding {
	var findings []finding.Finding
	for _, gap := range r.gaps {
		findings = append(findings, gap.finding(finding.Unknown))
	}
	for _, remark := range r.remarks {
		findings = append(findings, remark.finding(finding.Warn))
	}
	return findings
}

func (p problem) finding(level finding.Level) finding.Finding {
	words := wordings[p.kind]
	message := strings.Replace(words.one, "%s", p.subject, 1)
	if p.detail != "" {
		message += ": " + p.detail
	}
	return finding.Finding{Level: level, Code: words.code, Subject: cmp.Or(p.subject, subjectRoster), Message: message, Hint: words.hint}
}

func (r Roster) findingsAbout(p Publisher, flags string) []finding.Finding {
	var findings []finding.Finding
	if p.problem.kind != none && !p.awaitsDeploy {
		words := wordings[p.problem.kind]
		if p.State != Replaced && !p.Reports {
			words.hint = strings.TrimSpace(words.hint + " " + r.DeadHint(p.Owners, flags))
		}
		findings = append(findings, p.finding(levelOf[p.State], words, p.problem.detail))
	}
	if p.legacyAfterOpen {
		findings = append(findings, p.finding(finding.Fail, wording{finding.RecordsLegacyAfterOpen,
			"writes legacy records although the gate is open", "write legacy records although the gate is open",
			"Upgrade or stop it. This clears once it writes lifecycle IDs, or is gone."}, ""))
	}
	if p.severalAddresses {
		findings = append(findings, p.finding(finding.Warn, wording{finding.PublisherDuplicate,
			"answers at several addresses, and counts once", "answer at several addresses, and count once",
			"If a load balancer answers there, list each publisher's own address instead."}, fmt.Sprint(p.Aliases[:min(len(p.Aliases), 10)])))
	}
	return findings
}

// DeadHint gives the command that removes the records of those owners that prune --dead would accept, or "" if there are none.
func (r Roster) DeadHint(owners []route.Owner, flags string) string {
	const mostOwners = 5
	var dead []string
	var life string
	for _, o := range owners {
		standing := r.Owners[o]
		mayBeDead := (!standing.Reports || standing.ByAddress) && !standing.Active
		if mayBeDead && standing.printable && standing.Records > 0 && len(dead) < mostOwners {
			dead, life = with(dead, " --dead "+prose.Word(o.Name())), cmp.Or(life, standing.HostLife)
		}
	}
	if len(dead) == 0 {
		return ""
	}
	hint := "Once you know that the process has ended, remove its routes with `routegate prune" + flags + strings.Join(dead, "") + " --reason 'why' --yes`"
	if life != "" {
		hint += " (but " + life + ")"
	}
	return hint + "."
}

// Name is how findings refer to the publisher.
func (p Publisher) Name() string {
	if name := cmp.Or(p.Addr, p.Instance); name != "" || len(p.Workloads) == 0 {
		return name
	}
	return p.Workloads[0]
}

// Why says in a few words what came of asking the publisher.
func (p Publisher) Why() string {
	if p.problem.kind == none {
		return "runs " + cmp.Or(p.Version, p.Commit)
	}
	one := wordings[p.problem.kind].one
	if strings.Contains(one, "%s") || p.problem.detail == "" {
		return strings.Replace(one, "%s", p.problem.detail, 1)
	}
	if p.problem.kind == silent {
		one = "is silent"
	}
	return one + " (" + p.problem.detail + ")"
}

func (p Publisher) finding(level finding.Level, words wording, detail string) finding.Finding {
	if strings.Contains(words.one, "%s") {
		words.one, words.many, detail = strings.Replace(words.one, "%s", detail, 1), strings.Replace(words.many, "%s", detail, 1), ""
	}
	message := p.Name()
	var notes []string
	// Where no answer came from the instance itself, a waiver may need its ID.
	if !p.Reports && p.Instance != "" && p.Instance != p.Name() {
		message += " (instance " + p.Instance + ")"
	}
	if p.Reports && p.Status != "" && p.Status != "healthy" {
		message += " (" + p.Status + ")"
		notes = append(notes, p.Status)
	}
	message += " " + words.one
	if detail != "" {
		message += " (" + detail + ")"
	}
	if detail != "" && p.State != Replaced {
		notes = append(notes, mask(nil).clean(detail, maxNote))
	}
	if p.Records > 0 && !p.Reports {
		records := prose.Count(p.Records, "record")
		message += ", and owns " + records
		notes = append(notes, records)
	}
	var inDeploy finding.InDeploy
	if words.code == finding.PublisherOutdated {
		inDeploy = finding.ClearsAsProgress
	} else if !p.Reports && level != finding.Fail {
		inDeploy = finding.ComesAndGoes
	}
	return finding.Finding{
		Level: level, Code: words.code, Subject: p.Name(), Message: message, Hint: words.hint, InDeploy: inDeploy,
		Group: "publishers " + words.many, Note: strings.Join(notes, ", "),
	}
}

func (h refusedHost) finding() finding.Finding {
	const leftRoutes = "`routegate prune` removes the routes that were left."
	deletes := prose.Count(h.Count, "delete")
	f := finding.Finding{
		Level: finding.Warn, Code: finding.PublisherRefused, Subject: h.IP.String(), Note: deletes,
		Message: fmt.Sprintf("the fence refused %s from %s, by a script that is not pinned", deletes, h.IP),
		Group:   "hosts have had deletes refused by the fence", Hint: "Stop the old build. " + leftRoutes,
	}
	const pinIt = "If a current publisher runs that script, add it to the plan and run `routegate apply`, or lift the fence with `routegate rollback`. "
	switch h.cause {
	case refusalPending:
		f.Hint = "This plan may pin its script. To pin it before the deploy is done, apply the plan with the min_version that the gate has. " + leftRoutes
	case refusalOfCurrent:
		f.Level, f.Group = finding.Fail, "hosts answer as current, and have had deletes refused by the fence"
		f.Message += ", although it answers as current"
		f.Hint = pinIt + "If an old process drains there, stop it. " + leftRoutes
	case refusalUnattributed:
		f.Level, f.Group = finding.Unknown, "hosts have had deletes refused by the fence, and it is not known who sent them"
		f.Message += ", and it is not known which publisher sent it"
		f.Hint = pinIt + "If an old build runs there, or behind that address, stop it. " + leftRoutes
	}
	return f
}

func (w waiver) finding() finding.Finding {
	name := w.planned.Publisher
	f := finding.Finding{Level: finding.Warn, Code: finding.WaiverUnused, Subject: name, Hint: "Remove it from the plan."}
	switch {
	case w.expired:
		f.Code, f.Group, f.Note = finding.WaiverExpired, "waivers have expired", w.planned.Until.UTC().Format(time.RFC3339)
		f.Message = fmt.Sprintf("the waiver for %s expired at %s", name, f.Note)
		f.Hint = "Remove it from the plan, or extend it if the publisher is still gone."
	case w.outcome == namesAnswering:
		f.Message, f.Group = fmt.Sprintf("the waiver for %s does not apply: the publisher answers", name), "waivers name publishers that answer"
	case w.outcome == namesUndialled:
		f.Message = fmt.Sprintf("the waiver for %s does not apply: the publisher's address was not dialled", name)
		f.Group, f.Hint = "waivers name publishers that were not dialled", "Name its address in the waiver, or add its network to owner_networks."
	default:
		f.Message, f.Group = fmt.Sprintf("the waiver for %s excuses no publisher", name), "waivers excuse no publisher"
		f.Hint = "Check it against the publisher's address in this report, or remove it from the plan."
	}
	return f
}

func (r Roster) countFindings() []finding.Finding {
	c := r.count
	f := finding.Finding{
		Level: finding.Unknown, Code: finding.RosterTooFew, Subject: subjectRoster,
		Message: fmt.Sprintf("at_least asks for %s, and the round found %d", prose.Count(c.wanted, "current publisher"), c.current),
		Hint:    "Upgrade or start more publishers, or complete the inventory. Addresses that may be one publisher count once.",
	}
	othersAtFault := !r.Complete || slices.ContainsFunc(r.Publishers, Publisher.Blocks)
	switch {
	case c.enough(), c.wanted == 1 && othersAtFault:
		return nil
	case c.wanted == 1:
		f.Message = "no publisher answers as current"
	case !c.mayReach:
		f.Level = finding.Fail
	}
	return []finding.Finding{f}
}
