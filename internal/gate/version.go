package gate

import (
	"cmp"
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

var versionSyntax = regexp.MustCompile(`^[vV]?(\d+)\.(\d+)(?:\.(\d+))?(?:-(` + identifiers + `))?(?:\+` + identifiers + `)?$`)

// version keeps its numbers as digits without leading zeros, so none can overflow.
type version struct {
	major, minor, patch string
	preRelease          []string
}

// CheckVersion reports why text cannot serve as a version. A version is
// major.minor at least, may start with v, and is otherwise SemVer.
func CheckVersion(text string) error {
	_, err := parseVersion(text)
	return err
}

func parseVersion(text string) (version, error) {
	parts := versionSyntax.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil || len(text) > maxVersionLength {
		return version{}, fmt.Errorf("%.64q is not a version", text)
	}
	v := version{major: significant(parts[1]), minor: significant(parts[2]), patch: significant(parts[3])}
	if parts[4] != "" {
		v.preRelease = strings.Split(parts[4], ".")
	}
	return v, nil
}

// compare orders as SemVer does. Patch numbers that count different things have no order.
func (v version) compare(w version) (order int, ordered bool) {
	if order := cmp.Or(compareNumbers(v.major, w.major), compareNumbers(v.minor, w.minor)); order != 0 {
		return order, true
	}
	if len(v.patch) != len(w.patch) && max(len(v.patch), len(w.patch)) >= timestampDigits {
		return 0, false
	}
	return cmp.Or(compareNumbers(v.patch, w.patch), comparePreReleases(v.preRelease, w.preRelease)), true
}

func comparePreReleases(a, b []string) int {
	if a == nil || b == nil {
		return cmp.Compare(len(b), len(a)) // a release follows its pre-releases
	}
	return slices.CompareFunc(a, b, func(x, y string) int {
		switch {
		case numeric(x) && numeric(y):
			return compareNumbers(significant(x), significant(y))
		case numeric(x):
			return -1
		case numeric(y):
			return 1
		}
		return strings.Compare(x, y)
	})
}

func compareNumbers(a, b string) int {
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

func significant(digits string) string { return strings.TrimLeft(digits, "0") }

func numeric(identifier string) bool { return strings.Trim(identifier, "0123456789") == "" }
