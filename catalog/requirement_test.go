package catalog_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"

	"example.com/routegate/catalog"
	"example.com/routegate/lua"
)

func TestJudge(t *testing.T) {
	const stamped = "v0.16.202609130627-59497eb9134"
	for _, row := range []struct {
		min, listed, version, commit string
		want                         catalog.Standing
		text                         string
	}{
		{"0.17.0", "", "0.16.1", "", catalog.Outdated, "0.16.1, below 0.17.0"},
		{"0.17.0", "", "0.17", "", catalog.Current, ""},
		{"0.17.0", "", "0.17.0-rc.1", "", catalog.Outdated, ""},
		{"0.17.0", "", "0.17.0+build.5\n", "", catalog.Current, ""},
		{"0.2.10", "", "v0.11.0", "", catalog.Current, ""},
		{"0.2.10", "", "garbage", "", catalog.Undecided, `version "garbage" is not a version`},
		{"1.10", "", "1.9.0", "", catalog.Outdated, ""},
		{"1.0", "", "2", "", catalog.Undecided, ""},
		{"1.0", "", "1234567", "", catalog.Undecided, ""},
		{"1.0", "", "1.2.3.4", "", catalog.Undecided, ""},
		{"1.0", "", "", "", catalog.Undecided, "no version is reported"},
		{"1.0", "", "99999999999999999999999.0", "", catalog.Current, ""},
		{"1.0", "", "2.0.0-" + strings.Repeat("a", 300), "", catalog.Undecided, ""},
		{"1.0", "", "\x1b[2J", "", catalog.Undecided, `version "\x1b[2J" is not a version`},

		{"0.16.2", "", stamped, "", catalog.Undecided, ""},
		{"0.16", "", stamped, "", catalog.Undecided, ""},
		{stamped, "", "0.16.2", "", catalog.Undecided, ""},
		{"0.16.20260914", "", stamped, "", catalog.Undecided, ""},
		{"0.15.9", "", stamped, "", catalog.Current, ""},
		{"0.17.0", "", stamped, "", catalog.Outdated, ""},
		{"0.16.202609120000", "", stamped, "", catalog.Current, ""},
		{"0.16.202609140000", "", stamped, "", catalog.Outdated, ""},

		{"", "9f3c2ab", "", "9F3C2AB77", catalog.Current, ""},
		{"", "9F3C2AB77", "garbage", "9f3c2ab", catalog.Current, ""},
		{"", "9f3c2ab", "9.9.9", "1111111", catalog.Outdated, "commit 1111111, which is not listed"},
		{"", "9f3c2ab", "9.9.9", "9f3c2a", catalog.Undecided, ""},
		{"", "9f3c2ab", "9.9.9", "9f3c2ab-dirty", catalog.Undecided, ""},
		{"", "9f3", "", "9f3c2ab", catalog.Outdated, ""},
		{"0.17.0", "9f3c2ab", "0.2.0", "9f3c2ab", catalog.Current, ""},
		{"0.17.0", "9f3c2ab", "0.2.0", "1111111", catalog.Outdated, "0.2.0, below 0.17.0"},
		{"0.17.0", "9f3c2ab", "0.2.0", "", catalog.Undecided, "no commit is reported, and the version is 0.2.0, below 0.17.0"},
		{"0.17.0", "9f3c2ab", "0.17.0", "", catalog.Current, ""},
		{"0.17.0", "9f3c2ab", "", "1111111", catalog.Undecided, ""},

		{"", "", "9.9.9", "9f3c2ab", catalog.Undecided, ""},
		{"latest", "", "9.9.9", "", catalog.Undecided, ""},
	} {
		r := catalog.Requirement{MinVersion: row.min, Commits: strings.Fields(row.listed)}
		got, text := r.Judge(catalog.Build{Version: row.version, Commit: row.commit})
		if got != row.want || text == "" || row.text != "" && text != row.text {
			t.Errorf("%+v: got %s, %q", row, got, text)
		}
	}
}

func TestReportedScriptsMustMatchThePins(t *testing.T) {
	type shas = map[lua.Contract]string
	r := catalog.Requirement{MinVersion: "1.0", Commits: []string{"9f3c2ab"}, Scripts: shas{lua.OwnerDelete: "abc"}}
	for _, row := range []struct {
		reported shas
		want     catalog.Standing
	}{
		{nil, catalog.Current},
		{shas{lua.OwnerDelete: "ABC", lua.LegacyDelete: "def"}, catalog.Current},
		{shas{lua.OwnerDelete: "abd"}, catalog.Outdated},
		{shas{lua.OwnerDelete: ""}, catalog.Outdated},
	} {
		got, _ := r.Judge(catalog.Build{Version: "2.0", Commit: "9f3c2ab", Scripts: row.reported})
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
		want := catalog.Current
		if semver.MustParse(have).LessThan(semver.MustParse(minimum)) {
			want = catalog.Outdated
		}
		check(t, catalog.CheckVersion(have))
		got, _ := catalog.Requirement{MinVersion: minimum}.Judge(catalog.Build{Version: have})
		equal(t, have+" against "+minimum, got, want)
	}
}
