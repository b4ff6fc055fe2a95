package report

import (
	"slices"
	"strings"
	"time"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/prose"
	"example.com/routegate/migrate"
	"example.com/routegate/migrate/gatekeeper"
	"example.com/routegate/verify"
)

// This file makes a Markdown report stand alone as evidence for a change
// ticket. It applies to every result that has a Ticket, and leaves no row out.

// exhibit is a table of evidence. noun names what a row is.
type exhibit struct {
	noun string
	table
}

// ticketSections say when, by whom, why and under which plan a change was made.
func ticketSections(r Report) []section {
	if r.Ticket == nil {
		return nil
	}
	var sections []section
	add := func(label, text string) {
		if text != "" {
			sections = append(sections, section{label, []string{prose.Safe(text)}})
		}
	}
	add("When", stamp(r.At))
	add("By", r.Ticket.By)
	add("Reason", r.Ticket.Reason)
	add("Changes", strings.Join(r.Ticket.Changes, "; "))
	if r.Ticket.Downgrade {
		add("Flags", "--downgrade")
	}
	add("Plan digest", r.Ticket.PlanDigest)
	add("Minimum version", r.Ticket.Requirement.Minimum())
	add("Accepted commits", strings.Join(r.Ticket.Requirement.Commits, ", "))
	return sections
}

func exhibits(r Report) []exhibit {
	if r.Ticket == nil {
		return nil
	}
	var nodes []migrate.TargetNode
	if r.Redis != nil {
		nodes = r.Redis.Nodes
	}
	all := []exhibit{
		{"Redis node", tabulate(nodes, func(n migrate.TargetNode) []string { return []string{n.Addr, string(n.Role)} }, "Redis node", "Role")},
		{"script", requiredScripts(r.Ticket.Requirement)},
		{"waiver", tabulate(r.Ticket.Waivers, func(w gatekeeper.Waiver) []string {
			return []string{w.Publisher, w.Until.UTC().Format(time.RFC3339), w.Reason}
		}, "Waived", "Until", "Reason")},
		{"publisher", everyPublisher(r)},
	}
	if r.Fence != nil && !r.DryRun {
		all = append(all, exhibit{"user", resultingUsers(r.Fence)})
	}
	return slices.DeleteFunc(all, func(e exhibit) bool { return e.size == 0 })
}

func requiredScripts(requirement gate.Requirement) table {
	var rows [][]string
	for contract, shas := range requirement.Pins() {
		for _, sha := range shas {
			rows = append(rows, []string{string(contract), sha})
		}
	}
	slices.SortFunc(rows, slices.Compare)
	return tabulate(rows, slices.Clone, "Script", "SHA-1")
}

// everyPublisher lists the publishers that were asked. A command that asks none knows those that send heartbeats.
func everyPublisher(r Report) table {
	if r.Publishers == nil && r.Gate != nil {
		return tabulate(r.Gate.Acknowledgements, func(a gatekeeper.Acknowledgement) []string {
			return []string{a.Addr, a.Instance, a.Version, a.Commit, appliedCell(a)}
		}, "Publisher", "Instance", "Version", "Commit", "Applied")
	}
	return tabulate(r.Publishers, func(p verify.Publisher) []string {
		return []string{p.Addr, p.Instance, p.Version, p.Commit, string(p.State)}
	}, "Publisher", "Instance", "Version", "Commit", "State")
}
