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
	// A major number as long as a year, or another as long as a date, is not a count of releases.
	yearDigits, timestampDigits = 4, 8
	identifiers                 = `[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*`
)

var (
	// versionSyntax is SemVer with an optional v and patch number, and then an optional remark in brackets.
	versionSyntax = regexp.MustCompile(
		`^([vV]?(\d+)\.(\d+)(?:\.(\d+))?(?:-(` + identifiers + `))?(?:\+(` + identifiers + `))?)( *\([ -~]*\))?$`)
	// longSyntax is major.minor.patch with further parts that SemVer lacks, as in 1.2.3.4 or 1.2.3_build7.
	longSyntax = regexp.MustCompile(`^[vV]?(\d+)\.(\d+)\.(\d+)([._~+-][0-9A-Za-z._~+-]+)(?: *\([ -~]*\))?$`)
	// describeSyntax is what git describe puts in the place of a pre-release, as in 27-g1a2b3c4 or rc1-27-g1a2b3c4.
	describeSyntax = regexp.MustCompile(`^(?:(.+)-)?(\d+)-g([0-9a-f]{4,})(?:-dirty)?$`)
	commitInText   = regexp.MustCompile(`\bg?[0-9a-f]{7,}\b`)
	wholeCommit    = regexp.MustCompile(`^g?[0-9a-f]{7,}$`)
	digitsOrOthers = regexp.MustCompile(`\d+|\D+`)
	digitRuns      = regexp.MustCompile(`\d+`)
	firstWord      = regexp.MustCompile(`^([a-z]+|\d+)`)
)

// stages ranks the words that are known to mark a pre-release. Any other
// suffix, such as hotfix.1, 12 or a commit, may as well follow its release.
var stages = map[string]int{"dev": 1, "nightly": 1, "pre": 1, "preview": 1, "snapshot": 1, "alpha": 2, "beta": 3, "rc": 4}

// version keeps its numbers as digits without leading zeros, so none can overflow.
type version struct {
	text                string // without the remark
	major, minor, patch string
	preRelease, build   string // as SemVer reads them
	remark              string
	// furtherParts follow the patch number, and have no known order. Only a reported version has them.
	furtherParts string
	// builtFrom is the commit in the remark, or else the one that the build reports beside its version.
	builtFrom string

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
		preRelease: parts[5], tagSuffix: parts[5], build: parts[6], remark: strings.TrimSpace(parts[7]),
	}
	v.builtFrom = strings.TrimPrefix(commitInText.FindString(v.remark), "g")
	described := describeSyntax.FindStringSubmatch(v.preRelease)
	if described != nil {
		v.tagSuffix, v.commitsAfterTag, v.commit = described[1], significant(described[2]), described[3]
	}
	return v, nil
}

// parseReported also accepts further parts after the patch number, which a minimum may not have.
func parseReported(text string) (version, error) {
	v, err := parseVersion(text)
	parts := longSyntax.FindStringSubmatch(strings.TrimSpace(text))
	if err == nil || parts == nil || len(text) > maxVersionLength {
		return v, err
	}
	return version{text: parts[0], major: significant(parts[1]), minor: significant(parts[2]), patch: significant(parts[3]), furtherParts: parts[4]}, nil
}

func (v version) String() string { return strings.TrimSpace(v.text + " " + v.remark) }

// reaches reports whether v is the minimum or later. The error says why the two have no order.
func (v version) reaches(minimum version) (bool, error) {
	for _, compare := range []func(a, b version) (int, error){compareReleases, compareFurtherParts, compareTagSuffixes, matchRemark, compareCommitsAfterTag} {
		order, err := compare(v, minimum)
		if order != 0 || err != nil {
			return order > 0, err
		}
	}
	if !buildReaches(v.build, minimum.build) {
		return false, errors.New("SemVer ignores what follows the +, and that is not the same or a later build")
	}
	if v.remark != "" && v.remark != minimum.remark && !commitInText.MatchString(v.remark) {
		return false, errors.New("the remark in brackets names no commit, and may mark a pre-release")
	}
	return true, nil
}

// reachesBySemVer is the only ordering that the first release of the publisher library knows.
func (v version) reachesBySemVer(minimum version) bool {
	order, err := compareReleases(v, minimum)
	readable := err == nil && v.remark == "" && v.furtherParts == ""
	return readable && cmp.Or(order, comparePreReleases(v.preRelease, minimum.preRelease)) >= 0
}

func compareReleases(a, b version) (int, error) {
	for _, part := range []struct {
		name, a, b string
		dateDigits int
	}{
		{"major", a.major, b.major, yearDigits}, {"minor", a.minor, b.minor, timestampDigits}, {"patch", a.patch, b.patch, timestampDigits},
	} {
		dated := max(len(part.a), len(part.b)) >= part.dateDigits
		if dated && len(part.a) != len(part.b) {
			return 0, fmt.Errorf("a %s number is a timestamp", part.name)
		}
		if part.a != part.b {
			return compareNumbers(part.a, part.b), nil
		}
	}
	return 0, nil
}

func compareFurtherParts(v, _ version) (int, error) {
	if v.furtherParts != "" {
		return 0, fmt.Errorf("%s may put it before or after that release", v.furtherParts)
	}
	return 0, nil
}

// compareTagSuffixes puts v after the minimum only where SemVer and a person would agree.
// SemVer puts rc9 after rc10, snapshot after rc, and a release after its hotfix.
func compareTagSuffixes(v, minimum version) (int, error) {
	if minimum.tagSuffix == "" && v.endsInCommit() {
		return 0, nil
	}
	order := comparePreReleases(v.tagSuffix, minimum.tagSuffix)
	bothHaveOne := v.tagSuffix != "" && minimum.tagSuffix != ""
	switch {
	case order == 0:
		return 0, nil
	case bothHaveOne && beforeCommit(v.tagSuffix) == beforeCommit(minimum.tagSuffix):
		return 0, errors.New("they differ only in a commit")
	case bothHaveOne && order != compareNaturally(v.tagSuffix, minimum.tagSuffix):
		return 0, errors.New("their pre-releases have one order in SemVer, and another when read as words and numbers")
	case order > 0 && !v.suffixMayFollow(minimum):
		return 0, fmt.Errorf("only SemVer's rule for pre-releases puts it after -%s", minimum.tagSuffix)
	}
	return order, nil
}

// endsInCommit reports whether all that follows the version is a commit, which is no pre-release.
// Digits alone are one only after a timestamp: elsewhere they may be a date.
func (v version) endsInCommit() bool {
	return wholeCommit.MatchString(v.preRelease) && (!numeric(v.preRelease) || len(v.patch) >= timestampDigits)
}

// suffixMayFollow reports whether v continues the minimum's series, as p2 does p1, or is a later stage than a known pre-release.
func (v version) suffixMayFollow(minimum version) bool {
	word, minimumWord := seriesOf(v.tagSuffix), seriesOf(minimum.tagSuffix)
	knownPreRelease := stages[minimumWord] > 0
	if v.tagSuffix == "" {
		sameTimestamp := len(v.patch) >= timestampDigits // it names the build, whatever follows it
		return knownPreRelease || sameTimestamp
	}
	laterStage := knownPreRelease && stages[word] > stages[minimumWord]
	return word == minimumWord || laterStage
}

// seriesOf returns the word that a suffix starts with, "0" for any number, and "" for a commit.
func seriesOf(suffix string) string {
	return digitRuns.ReplaceAllString(firstWord.FindString(strings.ToLower(beforeCommit(suffix))), "0")
}

// matchRemark requires the minimum's remark, if it has one, or the commit in it. Remarks have no order.
func matchRemark(v, minimum version) (int, error) {
	bothNameOne := v.builtFrom != "" && minimum.builtFrom != ""
	sameBuild := bothNameOne && sameCommit(v.builtFrom, minimum.builtFrom)
	if minimum.remark == "" || v.remark == minimum.remark || sameBuild {
		return 0, nil
	}
	return 0, errors.New("the minimum names one build of that version in brackets, and this may be an earlier one")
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
