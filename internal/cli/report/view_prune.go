package report

import (
	"fmt"
	"strings"

	"example.com/routegate/internal/prose"
	"example.com/routegate/migrate"
)

// Prune shows the orphans by owner, and what became of them.
var Prune = View{tables: orphanTables, passed: afterPrune, blocked: func(r Report) string {
	if r.Prune == nil || r.Prune.Deleted+r.Prune.Unconfirmed == 0 {
		return "Nothing was deleted. " + runAgain
	}
	if r.Prune.BackupLost {
		return "The backup is no longer in its place. Unless you find it, the records that were deleted cannot be restored."
	}
	return "Every record that was deleted is in the backup. " + runAgain
}}

// Restore says what became of a backup's records.
var Restore = View{
	passed: func(r Report) string { return "Restored " + prose.Count(r.Prune.Restoration.Restored, "record") + "." },
	blocked: func(r Report) string {
		done := r.Prune.Restoration
		if done.Restored+done.Unconfirmed == 0 {
			return "Nothing was restored. " + runAgain
		}
		return "The restore did not finish. " + runAgain
	},
}

func orphanTables(r Report) []table {
	if r.Prune == nil {
		return nil
	}
	owners := tabulate(r.Prune.Owners, func(o migrate.PrunedOwner) []string {
		proof := "the host's list"
		if o.Dead {
			proof = "--dead"
		}
		return []string{o.ID, o.IP, proof, prose.Number(o.Orphans), prose.Number(o.NeverExpire), prose.Number(o.Deleted)}
	}, "Owner", "Address", "Shown by", "Orphans", "Never expire", "Deleted")
	owners.whole = !r.DryRun // what was deleted is evidence
	return []table{owners}
}

func afterPrune(r Report) string {
	left := ""
	if r.Prune.Kept {
		left = " The warnings above say what is left out."
	}
	switch {
	case r.Prune.Orphans == 0:
		return "There is nothing to prune." + left
	case r.DryRun:
		return "Nothing was changed. Add --yes to delete " + prose.Count(r.Prune.Orphans, "record") + "." + left
	case r.Prune.Deleted == 0:
		return "Nothing was deleted: every orphan had gone or changed by then." + left
	default:
		return "Deleted " + prose.Count(r.Prune.Deleted, "record") + ". To undo that, give the backup to `routegate prune --restore`." + left
	}
}

// part is a count, and the words that follow it.
type part struct {
	count int
	what  string
}

// partsLine always has the first part, and the others unless they are zero.
func partsLine(parts ...part) string {
	var texts []string
	for i, p := range parts {
		if i == 0 || p.count > 0 {
			texts = append(texts, prose.Number(p.count)+" "+p.what)
		}
	}
	return strings.Join(texts, ", ")
}

func pruneSections(r Report) []section {
	p := r.Prune
	var sections []section
	add := func(label, text string) {
		if text != "" {
			sections = append(sections, section{label, []string{prose.Safe(text)}})
		}
	}
	var filters []string
	for _, class := range p.Filter.Classes {
		filters = append(filters, "class "+string(class))
	}
	for _, owner := range p.Filter.Owners {
		filters = append(filters, "owner "+owner)
	}
	add("Only", strings.Join(filters, ", "))

	if p.Deletion != nil {
		add("Orphans", partsLine(part{p.Orphans, "chosen"}, part{p.NeverExpire, "of them with no expiry"}))
	}
	if p.Deletion != nil && !r.DryRun {
		add("Pruned", partsLine(part{p.Deleted, "deleted"}, part{p.Changed, "written again and left"}, part{p.Gone, "already gone"},
			part{p.PutBack, "put back"}, part{p.Unconfirmed, "unconfirmed"}, part{p.Orphans - p.Handled(), "not reached"}))
		add("Script", "exact-delete "+p.ScriptSHA1)
	}
	add("Backup", p.Backup)
	if p.Deletion != nil {
		add("SHA-256", p.BackupSHA256)
	}
	if done := p.Restoration; done != nil {
		add("Made", fmt.Sprintf("%s by %s, with %s", stamp(done.From.CreatedAt), done.From.By, prose.Count(done.Records, "record")))
		add("Restore", partsLine(part{done.Restored, "restored"}, part{done.Expired, "expired"}, part{done.Existing, "with a key that exists"},
			part{done.Unselected, "not selected"}, part{done.Unconfirmed, "unconfirmed"}))
	}
	return sections
}
