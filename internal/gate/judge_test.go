package gate_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/internal/testbed/gatetest"
	"example.com/routegate/lua"
)

func TestJudge(t *testing.T) {
	const stamped = "v0.16.202609130627-59497eb9134"
	for _, row := range []struct {
		min, listed, version, commit string
		want                         gate.Standing
		text                         string
	}{
		{"0.17.0", "", "0.16.1", "", gate.Outdated, "0.16.1, below 0.17.0"},
		{"0.17.0", "", "0.17", "", gate.Current, ""},
		{"0.17.0", "", "0.17.0-rc.1", "", gate.Outdated, ""},
		{"0.17.0", "", "0.17.0+build.5\n", "", gate.Current, ""},
		{"0.2.10", "", "v0.11.0", "", gate.Current, ""},
		{"0.2.10", "", "garbage", "", gate.Undecided, `version "garbage" is not a version`},
		{"1.10", "", "1.9.0", "", gate.Outdated, ""},
		{"1.0", "", "2", "", gate.Undecided, ""},
		{"1.0", "", "1234567", "", gate.Undecided, ""},
		{"1.0", "", "", "", gate.Undecided, "no version is reported"},
		{"1.0", "", "1.0.0-rc.99999999999999999999999", "", gate.Outdated, ""},
		{"1.0", "", "2.0.0-" + strings.Repeat("a", 300), "", gate.Undecided, ""},
		{"1.0", "", "\x1b[2J", "", gate.Undecided, `version "\x1b[2J" is not a version`},

		{"0.16.2", "", stamped, "", gate.Undecided, ""},
		{"0.16", "", stamped, "", gate.Undecided, ""},
		{stamped, "", "0.16.2", "", gate.Undecided, ""},
		{"0.16.20260914", "", stamped, "", gate.Undecided, ""},
		{"0.15.9", "", stamped, "", gate.Current, ""},
		{"0.17.0", "", stamped, "", gate.Outdated, ""},
		{"0.16.202609120000", "", stamped, "", gate.Current, ""},
		{"0.16.202609140000", "", stamped, "", gate.Outdated, ""},

		{"0.16.202609130627", "", stamped, "", gate.Current, ""},
		{"0.16.202609130627", "", "0.16.202609130627-59497019134", "", gate.Current, ""},
		{"0.16.202609130627", "", "0.16.202609130627-rc1", "", gate.Outdated, ""},
		{"0.17.0", "", "0.17.0-59497eb9134", "", gate.Current, ""},
		{"0.17.0", "", "0.17.0-20260913", "", gate.Outdated, ""},

		{"1.0", "", "1.2.3.4", "", gate.Current, "1.2.3.4, at least 1.0"},
		{"1.2.2", "", "v1.2.3_build7", "", gate.Current, ""},
		{"1.2.2", "", "1.2.3-rc_1 (1a2b3c4)", "", gate.Current, ""},
		{"1.2.4", "", "1.2.3.9", "", gate.Outdated, "1.2.3.9, below 1.2.4"},
		{"1.10", "", "1.9.0_build7", "", gate.Outdated, ""},
		{"1.2.3", "", "1.2.3.4", "", gate.Undecided, "version 1.2.3.4 cannot be ordered against 1.2.3: .4 may put it before or after that release"},
		{"1.2.3-rc1", "", "1.2.3_build7", "", gate.Undecided, ""},
		{"0.16.2", "", "0.16.202609130627.1", "", gate.Undecided, ""},
		{"0.16.202609120000", "", "0.16.202609130627.1", "", gate.Current, ""},
		{"0.17.0", "", "2026.09.13.1", "", gate.Undecided, ""},
		{"1.2.4", "", "1.2.39f3c2ab", "", gate.Undecided, ""},
		{"1.0", "", "1.2_build7", "", gate.Undecided, ""},
		{"1.0", "", "1.2.3.\x1b[2J", "", gate.Undecided, ""},
		{"1.0", "", "1.2.3." + strings.Repeat("4", 300), "", gate.Undecided, ""},
		{"1.2.3.4", "", "2.0.0", "", gate.Undecided, `the minimum version "1.2.3.4" is not a version`},

		{"0.16.1-12-g5d6e7f8", "", "v0.16.1-5-g9a8b7c6", "", gate.Outdated, ""},
		{"0.16.1-12-g5d6e7f8", "", "v0.16.1", "", gate.Outdated, ""},
		{"0.16.1-12-g5d6e7f8", "", "v0.16.1-12-g5d6e7f8aa", "", gate.Current, ""},
		{"0.16.1-12-g5d6e7f8", "", "v0.16.1-12-g9a8b7c6", "", gate.Undecided, ""},
		{"0.16.1-12-g5d6e7f8", "", "v0.16.1-100-g9a8b7c6-dirty", "", gate.Current, ""},
		{"0.16.1-12-g5d6e7f8", "", "0.16.2", "", gate.Current, ""},
		{"0.17.0", "", "v0.17.0-27-g1a2b3c4", "", gate.Current, ""},
		{"0.17.0", "", "v0.17.0-0-g1a2b3c4", "", gate.Current, ""},
		{"0.17.0", "", "v0.17.0-rc1-27-g1a2b3c4", "", gate.Outdated, ""},
		{"0.17.0-rc1", "", "v0.17.0-rc1-27-g1a2b3c4", "", gate.Current, ""},
		{"0.17.0-rc10", "", "0.17.0-rc9", "", gate.Undecided, ""},
		{"0.17.0-rc9", "", "0.17.0-rc10", "", gate.Undecided, ""},
		{"0.17.0-rc2", "", "0.17.0-rc3", "", gate.Current, ""},
		{"0.17.0-RC2", "", "0.17.0-rc1", "", gate.Undecided, ""},
		{"0.17.0-1a2b3c4", "", "0.17.0-9a8b7c6", "", gate.Undecided, ""},
		{"0.17.0+build.9", "", "0.17.0+build.5", "", gate.Undecided, ""},
		{"0.17.0+build.9", "", "0.17.0", "", gate.Undecided, ""},
		{"0.17.0+build.9", "", "0.17.0+other.10", "", gate.Undecided, ""},
		{"0.17.0+build.9", "", "0.17.0+build.10", "", gate.Current, ""},
		{"0.17.0+build.9", "", "0.17.1+build.1", "", gate.Current, ""},
		{"0.17.0+1a2b3c4", "", "0.17.0+9a8b7c6", "", gate.Undecided, ""},
		{"0.18.2", "", "0.18.2 (1a2b3c4)", "", gate.Current, "0.18.2 (1a2b3c4), at least 0.18.2"},
		{"0.18.3", "", "0.18.2 (1a2b3c4)", "", gate.Outdated, ""},
		{"0.18.2", "", "0.18.2 (beta)", "", gate.Undecided, ""},
		{"0.18.1", "", "0.18.2 (beta)", "", gate.Current, ""},
		{"0.18.1", "", "0.18.2 (\x1b[2J)", "", gate.Undecided, ""},

		{"", "9f3c2ab", "", "9F3C2AB77", gate.Current, ""},
		{"", "9F3C2AB77", "garbage", "9f3c2ab", gate.Current, ""},
		{"", "9f3c2ab", "9.9.9", "1111111", gate.Outdated, "commit 1111111, which is not listed"},
		{"", "9f3c2ab", "9.9.9", "9f3c2a", gate.Undecided, ""},
		{"", "9f3c2ab", "9.9.9", "9f3c2ab-dirty", gate.Undecided, ""},
		{"", "9f3", "", "9f3c2ab", gate.Outdated, ""},
		{"0.17.0", "9f3c2ab", "0.2.0", "9f3c2ab", gate.Current, ""},
		{"0.17.0", "9f3c2ab", "0.2.0", "1111111", gate.Outdated, "0.2.0, below 0.17.0"},
		{"0.17.0", "9f3c2ab", "0.2.0", "", gate.Undecided, "no commit is reported, and the version is 0.2.0, below 0.17.0"},
		{"0.17.0", "9f3c2ab", "0.17.0", "", gate.Current, ""},
		{"0.17.0", "9f3c2ab", "", "1111111", gate.Undecided, ""},

		{"", "", "9.9.9", "9f3c2ab", gate.Undecided, ""},
		{"latest", "", "9.9.9", "", gate.Undecided, ""},
	} {
		r := gate.Requirement{MinVersion: row.min, Commits: strings.Fields(row.listed)}
		got, text := r.Judge(gate.Build{Version: row.version, Commit: row.commit})
		rightText := text != "" && text == cmp.Or(row.text, text)
		if got != row.want || !rightText {
			t.Errorf("%+v: got %s, %q", row, got, text)
		}
	}
}

func TestReportedScriptsMustMatchThePins(t *testing.T) {
	type shas = map[lua.Contract]string
	r := gate.Requirement{MinVersion: "1.0", Commits: []string{"9f3c2ab"}, Scripts: shas{lua.OwnerDelete: "abc"}}
	r.ScriptSets = map[lua.Contract][]string{lua.LifecycleDelete: {"111", "222"}}
	exact := gatetest.Builtin(lua.ExactDelete).SHA1()
	for _, row := range []struct {
		reported shas
		want     gate.Standing
	}{
		{nil, gate.Current},
		{shas{lua.OwnerDelete: "ABC", lua.LegacyDelete: "def"}, gate.Current},
		{shas{lua.OwnerDelete: "abd"}, gate.Outdated},
		{shas{lua.OwnerDelete: ""}, gate.Outdated},
		{shas{lua.LifecycleDelete: "222"}, gate.Current},
		{shas{lua.LifecycleDelete: "333", lua.OwnerDelete: "abc"}, gate.Outdated},
		{shas{lua.LegacyDelete: "def"}, gate.Outdated},
		{shas{lua.LegacyDelete: "def", lua.ExactDelete: exact}, gate.Outdated},
		{shas{lua.OwnerDelete: "abc", lua.ExactDelete: exact}, gate.Current},
		{shas{lua.ExactDelete: exact}, gate.Current},
	} {
		got, _ := r.Judge(gate.Build{Version: "2.0", Commit: "9f3c2ab", Scripts: row.reported})
		expect.Equal(t, fmt.Sprint(row.reported), got, row.want)
	}
}

func TestPlainVersionsOrderAsSemVer(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	stage := func() string { return pick("alpha", "beta", "rc") }
	identifier := func() string { return pick("0", "2", "10", "rc", "beta", "alpha") }
	version := func() string {
		return pick("", "v") + pick("0", "1") + "." + pick("9", "10") + pick("", ".0", ".0", ".2", ".11") +
			pick("", "-"+stage(), "-"+stage()+"."+identifier())
	}
	for range 10_000 {
		have, minimum := version()+pick("", "", "+b.7"), version()
		want := gate.Current
		if semver.MustParse(have).LessThan(semver.MustParse(minimum)) {
			want = gate.Outdated
		}
		expect.NoError(t, gate.CheckVersion(have))
		got, _ := gate.Requirement{MinVersion: minimum}.Judge(gate.Build{Version: have})
		expect.Equal(t, have+" against "+minimum, got, want)
	}
}
