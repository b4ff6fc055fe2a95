package catalog_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"

	"example.com/routegate/internal/gate"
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
		{"1.0", "", "1.2.3.4", "", gate.Undecided, ""},
		{"1.0", "", "", "", gate.Undecided, "no version is reported"},
		{"1.0", "", "99999999999999999999999.0", "", gate.Current, ""},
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
		if got != row.want || text == "" || row.text != "" && text != row.text {
			t.Errorf("%+v: got %s, %q", row, got, text)
		}
	}
}

func TestReportedScriptsMustMatchThePins(t *testing.T) {
	type shas = map[lua.Contract]string
	r := gate.Requirement{MinVersion: "1.0", Commits: []string{"9f3c2ab"}, Scripts: shas{lua.OwnerDelete: "abc"}}
	for _, row := range []struct {
		reported shas
		want     gate.Standing
	}{
		{nil, gate.Current},
		{shas{lua.OwnerDelete: "ABC", lua.LegacyDelete: "def"}, gate.Current},
		{shas{lua.OwnerDelete: "abd"}, gate.Outdated},
		{shas{lua.OwnerDelete: ""}, gate.Outdated},
	} {
		got, _ := r.Judge(gate.Build{Version: "2.0", Commit: "9f3c2ab", Scripts: row.reported})
		equal(t, fmt.Sprint(row.reported), got, row.want)
	}
}

func TestVersionsOrderAsSemVer(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	identifier := func() string { return pick("0", "2", "10", "rc", "RC", "rc2", "rc10", "2a", "a-b") }
	version := func() string {
		return pick("", "v") + pick("0", "1") + "." + pick("9", "10") + pick("", ".0", ".0", ".2", ".11") +
			pick("", "-"+identifier(), "-"+identifier()+"."+identifier()) + pick("", "", "+b.7")
	}
	for range 10_000 {
		have, minimum := version(), version()
		want := gate.Current
		if semver.MustParse(have).LessThan(semver.MustParse(minimum)) {
			want = gate.Outdated
		}
		check(t, gate.CheckVersion(have))
		got, _ := gate.Requirement{MinVersion: minimum}.Judge(gate.Build{Version: have})
		equal(t, have+" against "+minimum, got, want)
	}
}
