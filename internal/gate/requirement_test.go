package gate_test

import (
	"slices"
	"strings"
	"testing"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/internal/testbed/gatetest"
	"example.com/routegate/lua"
)

func TestMinimumVersionChanges(t *testing.T) {
	for _, row := range []struct {
		from, to, change string
		lowers           bool
	}{
		{"0.17.0", "v0.17", "", false},
		{"0.17.0", "0.17.0 (1a2b3c4)", "raise min_version from 0.17.0 to 0.17.0 (1a2b3c4)", false},
		{"0.17.0 (1a2b3c4)", "0.17.0", "lower min_version from 0.17.0 (1a2b3c4) to 0.17.0", true},
		{"0.17.0 (1a2b3c4)", "v0.17.0(1a2b3c4)", "", false},
		{"0.17.0", "0.18.0", "raise min_version from 0.17.0 to 0.18.0", false},
		{"0.17.0", "0.17.0-3-g1a2b3c4", "raise min_version from 0.17.0 to 0.17.0-3-g1a2b3c4", false},
		{"0.18.0", "0.17.0", "lower min_version from 0.18.0 to 0.17.0", true},
		{"0.17.0+b.9", "0.17.0", "lower min_version from 0.17.0+b.9 to 0.17.0", true},
		{"0.16.2", "0.16.20260913", "change min_version from 0.16.2 to 0.16.20260913", true},
		{"0.17.0", "", "drop min_version 0.17.0", true},
		{"", "0.17.0", "set min_version to 0.17.0", false},
		{"", "", "", false},
	} {
		old, next := gate.NewRequirement(row.from, nil, nil), gate.NewRequirement(row.to, nil, nil)
		name := row.from + " to " + row.to
		lowers, why := next.Lowers(old)
		expect.Equal(t, name, strings.Join(next.Changes(old), "; "), row.change)
		expect.Equal(t, name+" is equal", next.Equal(old), row.change == "")
		expect.Equal(t, name+" lowers", lowers, row.lowers)
		expect.Equal(t, name+" says why", why != "", row.lowers)
	}
}

func TestCommitsAndPinsAreSets(t *testing.T) {
	owner, legacy := gatetest.Builtin(lua.OwnerDelete), gatetest.Builtin(lua.LegacyDelete)
	old := gate.NewRequirement("1.0", []string{"9f3c2ab", "1111111"}, []lua.Script{owner, legacy})
	expect.Equal(t, "reordered", old.Equal(gate.NewRequirement("1.0", []string{"1111111", "9F3C2AB"}, []lua.Script{legacy, owner, owner})), true)

	next := gate.NewRequirement("1.0", []string{"9f3c2ab"}, []lua.Script{gatetest.ChangedScript, owner})
	expect.Equal(t, "changes", next.Changes(old), []string{
		"stop accepting the commit 1111111",
		"stop accepting the legacy-delete script " + legacy.SHA1(),
		"accept the owner-delete script " + gatetest.ChangedScript.SHA1(),
	})
	both := slices.Sorted(slices.Values([]string{owner.SHA1(), gatetest.ChangedScript.SHA1()}))
	expect.Equal(t, "pins", next.Pins(), map[lua.Contract][]string{lua.OwnerDelete: both})
	expect.Equal(t, "SHAs", next.SHAs(), both)
}
