package prune

import (
	"slices"
	"strings"
	"testing"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/route"
	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/migrate/audit"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/migrate/spool"
	"example.com/routegate/verify"
	"example.com/routegate/verify/probe"
)

// records are named owner/sandbox. The publisher "live" lists the sandboxes "runs" and "moved".
var records = []string{"live/runs", "live/leak", "replaced/left", "waived/excused", "silent/stranded", "silent/moved", "writing/fresh", "/nobody"}

func fleet() verify.Roster {
	return verify.Roster{
		Complete:   true,
		Publishers: []verify.Publisher{{Instance: "live", Reports: true, Records: 2}, {Instance: "idle", Reports: true}},
		Lists: verify.Lists{"live": {Addr: "127.0.0.1:1", List: probe.List{Sandboxes: []probe.Sandbox{
			{ID: "runs", Execution: "runs"}, {ID: "moved", Execution: "moved"},
		}}}},
		Owners: map[route.Owner]verify.Standing{
			{ID: "live"}:     {State: verify.Current, Reports: true, Lister: "live"},
			{ID: "replaced"}: {State: verify.Replaced, Successor: "live"},
			{ID: "waived"}:   {State: verify.Waived},
			{ID: "silent"}:   {State: verify.Unknown},
			{ID: "writing"}:  {State: verify.Unknown, Active: true},
		},
	}
}

func TestChoose(t *testing.T) {
	for name, c := range map[string]struct {
		dead   []string
		only   string
		change func(*verify.Roster)
		// want are the sandboxes whose records go. If it is empty, nothing may be deleted.
		want string
	}{
		"by itself":                    {want: "leak left"},
		"with a filter":                {only: "replaced", want: "left"},
		"dead, but for what is listed": {dead: []string{"SILENT"}, want: "leak left stranded"},
		"two dead":                     {dead: []string{"silent", "waived"}, want: "leak left excused stranded"},
		"dead, and filtered out":       {dead: []string{"silent"}, only: "live", want: "leak"},
		"a name that no record has":    {dead: []string{"mistyped"}, want: "leak left"},
		"an address in place of an ID": {dead: []string{"127.0.0.9"}, change: func(r *verify.Roster) {
			r.Owners[route.Owner{ID: "lost", IP: "127.0.0.9"}] = verify.Standing{State: verify.Silent}
		}},
		"dead, but it answers":           {dead: []string{"silent", "live"}},
		"dead, but it answers and idles": {dead: []string{"idle"}},
		"dead, but it has just written":  {dead: []string{"writing"}},
		"a source of publishers failed":  {dead: []string{"silent"}, change: func(r *verify.Roster) { r.Complete = false }},
		"nobody answers":                 {dead: []string{"silent"}, change: func(r *verify.Roster) { r.Publishers = nil }},
		"another fleet answers":          {change: func(r *verify.Roster) { r.Publishers[0].Records = 0 }},
	} {
		t.Run(name, func(t *testing.T) {
			job := audit.Job{Records: new(spool.Spool), Roster: fleet(), Reread: func([]string, func(*scan.Record)) shards.Faults { return nil }}
			if c.change != nil {
				c.change(&job.Roster)
			}
			for _, name := range records {
				owner, id, _ := strings.Cut(name, "/")
				record := scan.Record{Key: id, Record: route.Record{Class: route.Legacy, OrchestratorID: owner, ExecutionID: id}}
				expect.NoError(t, job.Records.Add(shards.Node{}, []scan.Record{record}))
			}
			allows := func(o route.Owner, _ route.Class) bool { return c.only == "" || o.ID == c.only }
			choice := Choose(audit.Run(t.Context(), job), allows, c.dead)

			var doomed []string
			expect.NoError(t, job.Records.Each(func(entries []spool.Entry) error {
				for _, e := range entries {
					if choice.MayDelete() && choice.Dooms(&e) {
						doomed = append(doomed, e.Key)
					}
				}
				return nil
			}))
			expect.Equal(t, "deleted", strings.Join(doomed, " "), c.want)
			if findings := choice.Findings(""); job.Roster.Complete {
				blocks := slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Level != finding.Warn })
				expect.Equal(t, "a finding blocks", blocks, !choice.MayDelete())
			}
		})
	}
}
