package gate_test

import (
	"testing"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/internal/testbed/gatetest"
	"example.com/routegate/lua"
)

func TestAVersionIsCurrentOnlyOnEveryReading(t *testing.T) {
	for want, pairs := range map[gate.Standing][][2]string{
		gate.Undecided: {
			{"0.16.1 (5d6e7f8)", "0.16.1 (9a8b7c6)"}, {"0.16.1 (5d6e7f8)", "0.16.1"}, {"0.16.1 (5d6e7f8)", "0.16.1-3-g9a8b7c6"},
			{"0.16.1 (hotfix)", "0.16.1"}, {"0.16.1-5d6e7f8", "0.16.1"}, {"0.16.1-12", "0.16.1"}, {"0.16.1-12", "0.16.1-59497eb"},
			{"0.17.0", "2026.09.13"}, {"0.17.0", "0.20260913.0"},
			{"0.17.0-hotfix.1", "0.17.0"}, {"0.17.0-p1", "0.17.0"}, {"0.17.0-r2", "0.17.0"}, {"0.17.0-p1", "0.17.0-rc1"},
			{"0.17.0-rc10", "0.17.0-snapshot"}, {"0.17.0-beta", "0.17.0-dev"},
		},
		gate.Current: {
			{"0.16.1 (5d6e7f8)", "0.16.1 (5d6e7f8aa)"}, {"0.16.1 (5d6e7f8)", "0.16.2"}, {"0.16.1 (hotfix)", "0.16.1 (hotfix)"},
			{"0.16.1-12", "0.16.1-13"}, {"0.17.0-p1", "0.17.0-p2"}, {"0.17.0-hotfix.1", "0.17.1"},
			{"0.17.0-pre", "0.17.0"}, {"0.17.0-dev.3", "0.17.0"}, {"0.17.0-RC1", "0.17.0"}, {"0.17.0-beta2", "0.17.0-rc1"},
			{"2025.12.01", "2026.09.13"}, {"99.0", "100.0"},
			{"v0.16.202609130627-59497eb9134", "v0.16.202609130627"}, {"v0.16.202609130627-59497eb9134", "v0.16.202609140000-19497eb9134"},
		},
		gate.Outdated: {{"0.16.1 (5d6e7f8)", "0.16.0 (5d6e7f8)"}, {"0.17.0-p2", "0.17.0-p1"}, {"0.17.0", "0.17.0-snapshot"}},
	} {
		for _, pair := range pairs {
			got, _ := gate.NewRequirement(pair[0], nil, nil).Judge(gate.Build{Version: pair[1]})
			expect.Equal(t, pair[1]+" against the minimum "+pair[0], got, want)
		}
	}
}

func TestAReportedCommitMeetsTheMinimumsRemark(t *testing.T) {
	required := gate.NewRequirement("0.16.1 (5d6e7f8)", nil, lua.Builtins())
	expect.Equal(t, "what the first library reads", required.MinVersion, "0.16.1")
	firstLibrary := map[lua.Contract]string{lua.OwnerDelete: gatetest.Builtin(lua.OwnerDelete).SHA1(), lua.LegacyDelete: gatetest.Builtin(lua.LegacyDelete).SHA1()}
	for commit, want := range map[string]gate.Standing{"5D6E7F8aa": gate.Current, "9a8b7c6": gate.Undecided} {
		got, _ := required.Judge(gate.Build{Version: "0.16.1", Commit: commit, Scripts: firstLibrary})
		expect.Equal(t, commit, got, want)
	}
}

func TestNoPassForAVersionThatItsOwnLibraryMisreads(t *testing.T) {
	owner := gatetest.Builtin(lua.OwnerDelete).SHA1()
	first := map[lua.Contract]string{lua.OwnerDelete: owner, lua.LegacyDelete: gatetest.Builtin(lua.LegacyDelete).SHA1()}
	later := map[lua.Contract]string{lua.OwnerDelete: owner, lua.ExactDelete: gatetest.Builtin(lua.ExactDelete).SHA1()}
	required := gate.NewRequirement("0.16.202609130627", []string{"9f3c2ab"}, lua.Builtins())
	for version, want := range map[string]struct{ earlier, present gate.Standing }{
		"0.16.202609130627-59497eb9134": {gate.Undecided, gate.Current},
		"0.16.202609140000-59497eb9134": {gate.Current, gate.Current},
		"0.16.202609120000-59497eb9134": {gate.Outdated, gate.Outdated},
		"0.17.0.4":                      {gate.Undecided, gate.Current},
		"0.17.0_build7":                 {gate.Undecided, gate.Current},
		"0.15.0.4":                      {gate.Outdated, gate.Outdated},
	} {
		judge := func(commit string, scripts map[lua.Contract]string, rules int) gate.Standing {
			standing, _ := required.Judge(gate.Build{Version: version, Commit: commit, Scripts: scripts, Rules: rules})
			return standing
		}
		expect.Equal(t, version+" on the first release", judge("1111111", first, 0), want.earlier)
		expect.Equal(t, version+" on the second release", judge("1111111", later, 0), want.earlier)
		expect.Equal(t, version+" on this release", judge("1111111", later, gate.Rules), want.present)
		expect.Equal(t, version+" without the library", judge("1111111", nil, 0), want.present)
		expect.Equal(t, version+" with its commit listed", judge("9f3c2ab", later, 0), gate.Current)
	}
}
