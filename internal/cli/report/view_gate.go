package report

import (
	"example.com/routegate/migrate"
	"example.com/routegate/migrate/scan"
)

// Preflight says whether the gate can open, or still holds. It also serves watch.
var Preflight = View{passed: afterChecksPass, blocked: afterChecksBlock}

// Apply says what became of the gate.
var Apply = View{
	tables: fenceReview,
	passed: func(r Report) string {
		wouldChange := !r.Gate.Enabled || len(r.Gate.Pending) > 0
		switch {
		case r.DryRun && wouldChange:
			return "Ready. Nothing was written: run this again without --dry-run."
		case !r.Gate.Changed:
			return afterChecksPass(r)
		case hasOrphans(r.Records):
			return "The gate is open. `routegate prune` shows the records whose sandbox is gone."
		case r.Records != nil && r.Records.LegacyWithoutExpiry > 0:
			return "The gate is open. Some legacy records never expire: find their sandboxes with `routegate list --class legacy`."
		case r.Records != nil && r.Records.Legacy > 0:
			return "The gate is open. Follow the last legacy records with `routegate scan --max-legacy 0 --wait 25h`."
		default:
			return "The gate is open. Keep checking the fleet with `routegate watch`."
		}
	},
	blocked: func(r Report) string {
		switch {
		case r.GateUnconfirmed:
			return "The gate may have changed. Check it with `routegate status`."
		case r.Gate == nil || !r.Gate.Changed:
			return afterChecksBlock(r)
		case !r.Gate.Enabled:
			return "The gate was opened, and has been closed again. See who did that with `routegate status`."
		case r.Gate.Awaits:
			return "The gate is open, but not every publisher is known to have applied that. Follow it with `routegate status`."
		default:
			return "The gate is open, but this run did not finish. " + runAgain
		}
	},
}

// Rollback says whether the gate is closed.
var Rollback = View{
	passed: func(Report) string {
		return "The gate is closed, and stays so until `routegate apply --after-rollback`."
	},
	blocked: func(r Report) string {
		switch {
		case r.Gate == nil && r.Fence != nil:
			return "The gate may still be open. The fence was lifted where that was possible, and `routegate watch --repin` may raise it again. " + runAgain
		case r.Gate == nil:
			return "The gate may still be open. " + runAgain
		case r.Gate.Enabled:
			return "The gate is open. " + runAgain
		case r.FenceLeft:
			return "The gate is closed, but the fence may still be up. " + runAgain
		case r.Gate.Awaits:
			return "The gate is closed, but not every publisher is known to have applied that. Follow it with `routegate status`."
		default:
			return "The gate is closed. " + runAgain
		}
	},
}

func afterChecksPass(r Report) string {
	switch {
	case r.BeforeDeploy && r.Gate.Promise == migrate.PromiseBroken:
		return "Ready to deploy, and it is urgent: a publisher is older than the open gate allows."
	case r.BeforeDeploy:
		return "Ready to deploy. Afterwards, run `routegate apply` with --wait."
	case r.Gate.Enabled && len(r.Gate.Pending) > 0:
		return "Ready. Give the open gate this plan with `routegate apply`."
	case r.Gate.Enabled && onlyLifecycle(r.Records) && r.OrphansKnown && !hasOrphans(r.Records):
		return "The migration is done: the gate is open, every check holds, and no legacy record or orphan is left."
	case r.Gate.Enabled && onlyLifecycle(r.Records):
		return "The gate is open already, every check still holds, and no legacy record is left. `routegate audit` looks for orphans."
	case r.Gate.Enabled:
		return "The gate is open already, and every check still holds."
	case r.Gate.RolledBack:
		return "Ready. Open the gate with `routegate apply --after-rollback`."
	default:
		return "Ready. Open the gate with `routegate apply`."
	}
}

func hasOrphans(c *scan.Census) bool { return c != nil && c.Orphaned != nil && *c.Orphaned > 0 }

func onlyLifecycle(c *scan.Census) bool { return c != nil && c.Total > 0 && c.Lifecycle == c.Total }

func afterChecksBlock(r Report) string {
	switch {
	case r.Gate == nil, r.Gate.Foreign:
		return notPassed(r) + " " + runAgain
	case !r.Gate.Enabled:
		return notPassed(r) + " The gate stays closed."
	case r.Gate.Promise == migrate.PromiseBroken:
		return "The gate is open, and its guarantee does not hold. Resolve the findings above."
	case r.Gate.Promise == migrate.PromiseHolds:
		return notPassed(r) + " The gate stays open, and its guarantee holds. " + runAgain
	default:
		return notPassed(r) + " The gate is open: resolve the findings above."
	}
}
