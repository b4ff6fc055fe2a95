package prune

import (
	"cmp"
	"context"
	"errors"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
	"example.com/routegate/migrate/audit"
	"example.com/routegate/migrate/shards"
)

// The errors that end a run, besides a shards.Fault and a local file's.
type (
	// aliveError is an owner that was given as dead. what follows its name.
	aliveError  struct{ owner, what string }
	backupError struct {
		path string
		err  error
	}
	// foreignError is a backup that does not belong here.
	foreignError struct{ path, what, hint string }
)

func (e aliveError) Error() string {
	return "the owner " + e.owner + " was given as dead, and " + e.what
}
func (e backupError) Error() string  { return "the backup could not be written: " + e.err.Error() }
func (e foreignError) Error() string { return e.what }

// errStopped means that the job's After ended the run, and has the reason.
var errStopped = errors.New("the run was stopped")

// ofNode takes an error for the node's, unless it is nil or one of this package's.
func ofNode(node *shards.Node, err error) error {
	switch err.(type) { //nolint:errorlint // none of them is ever wrapped
	case nil, aliveError, backupError, shards.Fault:
		return err
	}
	return node.Fault(err)
}

// Findings explain the error that ended a prune or a restore. One that the command's own end caused has none.
func Findings(ctx context.Context, err error) []finding.Finding {
	if err == nil || errors.Is(err, errStopped) || (ctx.Err() != nil && errors.Is(err, ctx.Err())) {
		return nil
	}
	if fault, ok := errors.AsType[shards.Fault](err); ok {
		return shards.Faults{fault}.Findings()
	}
	f := finding.Finding{Level: finding.Unknown, Code: finding.BackupFailed, Subject: "backup", Message: err.Error(), Hint: "Put that right, and run this again."}
	if alive, ok := errors.AsType[aliveError](err); ok {
		f.Level, f.Code, f.Subject = finding.Fail, finding.PruneOwnerAlive, alive.owner
		f.Hint = "Put its other records back with `routegate prune --restore FILE --owner " + prose.Word(alive.owner) + "`."
	}
	if backup, ok := errors.AsType[backupError](err); ok {
		f.Subject = cmp.Or(backup.path, f.Subject)
		f.Hint = "Nothing more was deleted. Run this again with --backup FILE, in a folder that can be written and has room."
	}
	if foreign, ok := errors.AsType[foreignError](err); ok {
		f.Level, f.Code, f.Subject, f.Hint = finding.Fail, finding.BackupForeign, foreign.path, foreign.hint
	}
	return []finding.Finding{f}
}

// Findings block exactly if the choice may delete nothing.
func (c Choice) Findings(flags string) []finding.Finding {
	findings := c.audit.Doubts()
	if c.audit.Sound() && !c.audit.Roster.AnyReports() {
		findings = append(findings, audit.NoneReports())
	}
	for name, why := range c.Refused {
		findings = append(findings, finding.Finding{
			Level: finding.Fail, Code: finding.PruneOwnerAlive, Subject: name, Message: name + " cannot be taken for dead: " + why,
			Hint: "Leave it out of --dead. `routegate prune" + flags + "` removes the orphans that hosts confirm, and names the instances that may be dead.",
		})
	}
	for o := range c.dead {
		if life := c.audit.Roster.Owners[o].HostLife; life != "" && len(c.Refused) == 0 {
			findings = append(findings, finding.Finding{
				Level: finding.Warn, Code: finding.PruneOwnerAlive, Subject: o.Name(), Message: o.Name() + " is given as dead, but " + life,
				Hint: "Check that the process has ended. If it has not, `routegate prune --restore` puts its routes back.",
			})
		}
	}
	for _, name := range c.Unmatched {
		findings = append(findings, finding.Finding{
			Level: finding.Warn, Code: finding.PruneKept, Subject: name, Message: "no record names the instance " + name,
			Hint: "--dead takes an orchestrator_id. `routegate list" + flags + "` shows them.",
		})
	}
	if c.OtherFleet {
		findings = append(findings, finding.Finding{
			Level: finding.Unknown, Code: finding.PruneKept, Subject: "publishers",
			Message: "no publisher that answers owns a record, so the plan may be for another fleet than this Redis",
			Hint:    "Check the plan against the Redis address. If the owners are really gone, name them with --dead.",
		})
	}
	return findings
}
