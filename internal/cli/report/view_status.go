package report

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/routegate/internal/prose"
	"example.com/routegate/migrate/gatekeeper"
)

// Status shows the gate's history, and which publishers have applied its state.
var Status = View{
	tables: func(r Report) []table {
		if r.Gate == nil {
			return nil
		}
		return []table{historyTable(r.Gate.History), acknowledgementTable(r.Gate.Acknowledgements)}
	},
	passed: func(r Report) string {
		if r.Gate.RolledBack {
			return "The rollback holds until `routegate apply --after-rollback`."
		}
		return "This is the stored state only. `routegate preflight` checks the fleet."
	},
}

func historyTable(history []gatekeeper.HistoryEntry) table {
	return tabulate(history, func(e gatekeeper.HistoryEntry) []string {
		what := historyAction(e) + " by " + prose.Clip(e.By, longestName)
		if e.Plan != "" {
			what += " with " + prose.Clip(e.Plan, longestName)
		}
		if len(e.Waivers) > 0 {
			what += " and " + prose.Count(len(e.Waivers), "waiver")
		}
		if e.Reason != "" {
			what += ": " + e.Reason
		}
		return []string{fmt.Sprint(e.Epoch), stamp(e.At), what}
	}, "Epoch", "When", "Change")
}

func historyAction(e gatekeeper.HistoryEntry) string {
	switch e.Kind {
	case gatekeeper.KindOpen:
		return "opened"
	case gatekeeper.KindUpdate:
		return "updated"
	case gatekeeper.KindRollback:
		return "closed"
	case gatekeeper.KindPrune:
		return prose.Count(e.Pruned, "record") + " pruned"
	case gatekeeper.KindRestore:
		return prose.Count(e.Restored, "record") + " restored"
	default:
		return string(e.Kind) // written by a later release
	}
}

// acknowledgementTable lists first the publishers that have not applied the gate's state.
func acknowledgementTable(acks []gatekeeper.Acknowledgement) table {
	acks = slices.Clone(acks)
	slices.SortStableFunc(acks, func(a, b gatekeeper.Acknowledgement) int { return cmp.Compare(one(a.Applied), one(b.Applied)) })
	return tabulate(acks, func(a gatekeeper.Acknowledgement) []string {
		return []string{prose.Clip(a.Instance, 40), prose.Clip(a.Addr, 40), appliedCell(a)}
	}, "Publisher", "Address", "Applied")
}

func appliedCell(a gatekeeper.Acknowledgement) string {
	if a.Err != nil {
		return "unreadable"
	}
	text := "yes"
	if !a.Applied {
		text = fmt.Sprint("no, at epoch ", a.Epoch)
	}
	if !a.Live {
		text += "; silent since " + stamp(a.Seen)
	}
	return text
}
