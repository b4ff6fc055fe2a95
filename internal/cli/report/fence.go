package report

import (
	"maps"
	"slices"
	"strings"

	"example.com/routegate/migrate/fence"
)

// fenceReview gives a dry run what it takes to review the fence: the commands, what each part means, and the users afterwards.
func fenceReview(r Report) []table {
	if r.Fence == nil || !r.DryRun || len(r.Fence.Commands) == 0 {
		return nil
	}
	commands := tabulate(r.Fence.Commands, func(command string) []string { return []string{command} }, "To raise the fence")
	commands.verbatim = true
	return []table{commands.uncut(), ruleParts(r.Fence).uncut(), resultingUsers(r.Fence).uncut()}
}

func ruleParts(f *fence.Section) table {
	rows := [][]string{{"-eval -evalsha", "Takes away the right to run any script on any key"}}
	for _, sha := range slices.Sorted(maps.Keys(f.Scripts)) {
		if strings.Contains(strings.Join(f.Commands, " "), sha) {
			rows = append(rows, []string{"+evalsha|" + sha, "Allows " + f.Scripts[sha]})
		}
	}
	rows = append(rows,
		[]string{"(-@all +eval +evalsha ~...)", "Gives that right back for every key that is not a route, so that other services go on as before"},
		[]string{"%R~routegate:fence", "Allows nothing. It marks the part in brackets as routegate's"},
	)
	return tabulate(rows, slices.Clone, "Part of the rule", "Meaning")
}

// resultingUsers is for a vendor's API, which replaces a user's rules: the change alone would lock the user out.
func resultingUsers(f *fence.Section) table {
	users := tabulate(f.Results, func(u fence.UserRules) []string { return []string{u.User, u.Rules} }, "User", "Whole rule set, without its passwords")
	users.verbatim = true
	return users
}
