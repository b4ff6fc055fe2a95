package gate

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	maxVersionLength = 256
	// A patch number this long is a date or a time, not a count of releases.
	timestampDigits = 8
	identifiers     = `[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*`
)

var (
	// versionSyntax is SemVer with an optional v and patch number, and then an optional remark in brackets.
	versionSyntax = regexp.MustCompile(
		`^([vV]?(\d+)\.(\d+)(?:\.(\d+))?(?:-(` + identifiers + `))?(?:\+(` + identifiers + `))?)( *\([ -~]*\))?$`)
	// describeSyntax is what git describe puts in the place of a pre-release, as in 27-g1a2b3c4 or rc1-27-g1a2b3c4.
	describeSyntax = regexp.MustCompile(`^(?:(.+)-)?(\d+)-g([0-9a-f]{4,})(?:-dirty)?$`)
	commitInText   = regexp.MustCompile(`\bg?[0-9a-f]{7,}\b`)
	digitsOrOthers = regexp.MustCompile(`\d+|\D+`)
	digitRuns      = regexp.MustCompile(`\d+`)
)

// version keeps its numbers as digits without leading zeros, so none can overflow.
type version struct {
	text                string // without the remark
	major, minor, patch string
	preRelease, build   string // as SemVer reads them
	remark              string

	// In v1.2.0-rc1-27-g1a2b3c4 these are rc1, 27 and 1a2b3c4. In any other
	// form of version, tagSuffix is the pre-release and the others are empty.
	tagSuffix, commitsAfterTag, commit string
}

// CheckVersion reports why text cannot serve as a version. A version is
// major.minor at least, may start with v, may end in a remark in brackets, and
// is otherwise SemVer.
func CheckVersion(text string) error {
	_, err := parseVersion(text)
	return err
}

func parseVersion(text string) (version, error) {
	parts := versionSyntax.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil || len(text) > maxVersionLength {
		return version{}, fmt.Errorf("%.64q is not a version", text)
	}
	v := version{
		text: parts[1], major: significant(parts[2]), minor: significant(parts[3]), patch: significant(parts[4]),
		preRelease: parts[5], tagSuffix: parts[5], build: parts[6], remark: parts[7],
	}
	described := describeSyntax.FindStringSubmatch(v.preRelease)
	if described != nil {
		v.tagSuffix, v.commitsAfterTag, v.commit = described[1], significant(described[2]), described[3]
	}
	return v, nil
}

// reaches reports whether v is the minimum or later. The error says why the two have no order.
func (v version) reaches(minimum version) (bool, error) {
	for _, compare := range []func(a, b version) (int, error){compareReleases, compareTagSuffixes, compareCommitsAfterTag} {
		order, err := compare(v, minimum)
		if order != 0 || err != nil {
			return order > 0, err
		}
	}
	if !buildReaches(v.build, minimum.build) {
		return false, errors.New("SemVer ignores what follows the +, and that is not the same or a later build")
	}
	if v.remark != "" && !commitInText.MatchString(v.remark) {
		return false, errors.New("the remark in brackets names no commit, and may mark a pre-release")
	}
	return true, nil
}

// reachesBySemVer is the only ordering that the first release of the publisher library knows.
func (v version) reachesBySemVer(minimum version) bool {
	order, err := compareReleases(v, minimum)
	readable := err == nil && v.remark == "" && minimum.remark == ""
	return readable && cmp.Or(order, comparePreReleases(v.preRelease, minimum.preRelease)) >= 0
}

func compareReleases(a, b version) (int, error) {
	order := cmp.Or(compareNumbers(a.major, b.major), compareNumbers(a.minor, b.minor))
	if order != 0 {
		return order, nil
	}
	timestamp := max(len(a.patch), len(b.patch)) >= timestampDigits
	if timestamp && len(a.patch) != len(b.patch) {
		return 0, errors.New("a patch number is a timestamp")
	}
	return compareNumbers(a.patch, b.patch), nil
}

// compareTagSuffixes orders pre-releases only where SemVer and a person would agree: SemVer puts rc10 before rc9.
func compareTagSuffixes(a, b version) (int, error) {
	order := comparePreReleases(a.tagSuffix, b.tagSuffix)
	if order == 0 || a.tagSuffix == "" || b.tagSuffix == "" {
		return order, nil
	}
	if beforeCommit(a.tagSuffix) == beforeCommit(b.tagSuffix) {
		return 0, errors.New("they differ only in a commit")
	}
	if order != compareNaturally(a.tagSuffix, b.tagSuffix) {
		return 0, errors.New("their pre-releases have one order in SemVer, and another when read as words and numbers")
	}
	return order, nil
}

func compareCommitsAfterTag(a, b version) (int, error) {
	order := compareNumbers(a.commitsAfterTag, b.commitsAfterTag)
	if order == 0 && a.commitsAfterTag != "" && !sameCommit(a.commit, b.commit) {
		return 0, errors.New("they are different commits at the same distance from one tag")
	}
	return order, nil
}

// buildReaches orders build metadata that differs in its numbers alone, such as build.5 and build.9.
func buildReaches(build, minimum string) bool {
	if minimum == "" || build == minimum {
		return true
	}
	sameWords := digitRuns.ReplaceAllString(build, "0") == digitRuns.ReplaceAllString(minimum, "0")
	return sameWords && compareNaturally(beforeCommit(build), beforeCommit(minimum)) > 0
}

// beforeCommit cuts text where a commit starts. Digits alone count as a number.
func beforeCommit(text string) string {
	for _, at := range commitInText.FindAllStringIndex(text, -1) {
		if !numeric(text[at[0]:at[1]]) {
			return text[:at[0]]
		}
	}
	return text
}

// comparePreReleases orders as SemVer does.
func comparePreReleases(a, b string) int {
	if a == "" || b == "" {
		return cmp.Compare(len(b), len(a)) // a release follows its pre-releases
	}
	return slices.CompareFunc(strings.Split(a, "."), strings.Split(b, "."), compareIdentifiers)
}

// compareNaturally ignores case, and orders each run of digits as a number.
func compareNaturally(a, b string) int {
	split := func(text string) []string { return digitsOrOthers.FindAllString(strings.ToLower(text), -1) }
	return slices.CompareFunc(split(a), split(b), compareIdentifiers)
}

func compareIdentifiers(a, b string) int {
	switch {
	case numeric(a) && numeric(b):
		return compareNumbers(significant(a), significant(b))
	case numeric(a):
		return -1
	case numeric(b):
		return 1
	}
	return strings.Compare(a, b)
}

func compareNumbers(a, b string) int {
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

func significant(digits string) string { return strings.TrimLeft(digits, "0") }

func numeric(identifier string) bool { return strings.Trim(identifier, "0123456789") == "" }
