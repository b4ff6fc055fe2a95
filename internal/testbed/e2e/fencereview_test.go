package e2e_test

import (
	"encoding/json"
	"regexp"
	"testing"

	"example.com/routegate/lua"
)

// aclArguments splits a rule set into the arguments of ACL SETUSER.
var aclArguments = regexp.MustCompile(`\([^)]*\)|\S+`)

func TestTheDryRunAndTheTicketLetTheFenceBeReviewed(t *testing.T) {
	withFence(t, func(f stockFleet) {
		f.server.Do("ACL", "SETUSER", "app", "on", ">"+password, "~*", "&news", "+@all", "-flushall", "(+get ~own:*)")
		f.topKeys = []string{"fence: {users: [default, app]}"}
		hash := f.server.Do("ACL", "GETUSER", "app")
		hash = regexp.MustCompile(`[0-9a-f]{64}`).FindString(hash)

		text := f.run("apply", "--dry-run", "--format", "text").exits(0).omits(password, hash)
		text.says("ACL SETUSER app -eval -evalsha", "Takes away the right", "Gives that right back", "Allows nothing", "on +@all -flushall -eval -evalsha")
		for _, script := range append(lua.Shipped(), scriptWithFix) {
			if !regexp.MustCompile(`\+evalsha\|` + script.SHA1() + ` +Allows ` + string(script.Contract)).MatchString(text.stdout) {
				text.fail("want a label for %s", script.SHA1())
			}
		}

		// A vendor's API replaces the user's rules with the whole set.
		var printed struct {
			Fence struct {
				Users []struct{ User, Rules string } `json:"resulting_users"`
			}
		}
		dryRun := f.run("apply", "--dry-run").exits(0).omits(password, hash)
		check(t, json.Unmarshal([]byte(dryRun.stdout), &printed))
		app := printed.Fence.Users[0]
		f.run("apply", "--format", "markdown").exits(0).omits(password, hash).says(app.Rules)

		// The ticket of a run that has no user to change has the rule too.
		f.run("apply", "--format", "markdown").exits(0).says("Whole rule set", "+evalsha|"+scriptWithFix.SHA1())

		f.server.Do(append([]string{"ACL", "SETUSER", "copy", ">" + password}, aclArguments.FindAllString(app.Rules, -1)...)...)
		if got, want := f.server.Do("ACL", "GETUSER", "copy"), f.server.Do("ACL", "GETUSER", "app"); got != want {
			t.Errorf("the printed rules make %s, and apply makes %s", got, want)
		}
		// That user has a fence which the gate does not ask for.
		f.run("apply", "--format", "text").exits(0).says("up on 1 of 1 node, for app, default")
	})
}
