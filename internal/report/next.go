package report

import (
	"example.com/routegate/internal/finding"
	"example.com/routegate/migrate"
)

// nextStep is a report's last line: where things stand, and what to do now.
func nextStep(r migrate.Result) string {
	if r.Verdict == finding.Passed {
		return afterPass(r)
	}
	text := "Not ready."
	if r.Verdict == finding.Undecided {
		text = "Not everything could be checked."
	}
	switch g := r.Gate; {
	case r.Command == "explain" && r.Verdict == finding.Failed:
		return "There is no such route."
	case r.Command == "rollback" && g == nil:
		return "The gate may still be open. Resolve the findings above, and run this again."
	case g == nil, r.Command == "status":
		return text + " Resolve the findings above, and run this again."
	case r.Command == "rollback" && !g.Enabled:
		return "The gate is closed, but not every publisher is known to have applied that. Follow it with `routegate status`."
	case !g.Enabled:
		return text + " The gate stays closed."
	case g.Changed:
		return "The gate is open, but not every publisher is known to have applied that. Follow it with `routegate status`."
	case r.Verdict == finding.Undecided:
		return text + " The gate is open: resolve the findings above."
	default:
		return "The gate is open, and its guarantee does not hold. Resolve the findings above, or run `routegate rollback`."
	}
}

func afterPass(r migrate.Result) string {
	const drain = "Follow the last legacy records with `routegate scan --max-legacy 0 --wait 25h`."
	switch r.Command {
	case "validate":
		return "The plan is valid. Check it against the fleet with `routegate preflight`."
	case "scan":
		if r.Records.Total == 0 {
			return "No records were found at all. Check that this is the right Redis and prefix."
		}
		if r.Records.Legacy == 0 {
			return "No legacy records were found."
		}
		return "Legacy records drain once no publisher writes them. `routegate preflight` shows whether the fleet is ready."
	case "pin":
		return "Every node has the scripts loaded. A node that restarts loses them: check with `routegate pin --check`."
	case "verify":
		if len(r.Only) > 0 {
			return "This wave is current; the rest of the fleet was not checked."
		}
		return "No publisher that was checked stands in the way. `routegate preflight` makes every check."
	case "explain":
		return "The record was only read."
	case "rollback":
		return "The gate is closed, and stays so until `routegate apply --after-rollback`."
	case "status":
		if r.Gate.RolledBack {
			return "The rollback holds until `routegate apply --after-rollback`."
		}
		return "This is the stored state only. `routegate preflight` checks the fleet."
	}
	switch {
	case r.Gate.Changed:
		return "The gate is open. " + drain
	case r.Gate.Enabled:
		return "The gate is open already, and every check still holds."
	case r.Gate.RolledBack:
		return "Ready. Open the gate with `routegate apply --after-rollback`."
	default:
		return "Ready. Open the gate with `routegate apply`."
	}
}
