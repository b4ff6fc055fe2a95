package report

import "example.com/routegate/migrate/pin"

// Pin lists the scripts.
var Pin = View{
	tables: func(r Report) []table { return []table{scriptTable(r.Scripts)} },
	passed: func(r Report) string {
		if r.Redis != nil && r.Redis.ReplicasHidden {
			return "Every visible node has the scripts loaded. A hidden replica may lack them once it is promoted: keep `routegate watch --repin` running."
		}
		return "Every node has the scripts loaded. A node that restarts loses them: check with `routegate pin --check`."
	},
}

// Validate lists the scripts of one plan, or the verdict of each of several.
var Validate = View{
	tables: func(r Report) []table {
		if len(r.Plans) == 1 {
			return []table{scriptTable(r.Scripts)}
		}
		return []table{tabulate(r.Plans, func(p Plan) []string {
			return []string{string(p.Verdict), p.Environment, p.File}
		}, "Verdict", "Environment", "Plan").uncut()}
	},
	passed: func(r Report) string {
		if len(r.Plans) == 1 {
			return "The plan is valid. Check it against the fleet with `routegate preflight`."
		}
		return "The plans are valid. Check each against its fleet with `routegate preflight --plan FILE`."
	},
}

func scriptTable(scripts []pin.Script) table {
	return tabulate(scripts, func(s pin.Script) []string { return []string{string(s.Contract), s.SHA1} }, "Script", "SHA-1")
}
