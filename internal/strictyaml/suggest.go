package strictyaml

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

var plainKey = regexp.MustCompile(`^[A-Za-z][\w. -]{0,39}$`)

// shownKey quotes a key after a space, unless it may be part of a secret, as
// are both odd keys of {password:one,two}.
func shownKey(e entry) string {
	hasNoValue := e.value.Tag == "!!null" && e.value.Value == ""
	if hasNoValue || !plainKey.MatchString(e.key.Value) {
		return ""
	}
	return fmt.Sprintf(" %q", e.key.Value)
}

// unknownKey reports a key that is not among keys, and returns the one meant, or "".
func (d *Decoder) unknownKey(e entry, keys []string, parent *Place) string {
	at, name := d.placeOf(e.key, ""), e.key.Value
	if slices.Contains(keys, name+"_env") {
		d.Report(at, parent.child(name)+" would keep a secret in the "+d.format.Noun,
			fmt.Sprintf("name an environment variable with %s_env, or a file with %s_file", name, name))
		return ""
	}
	meant := Closest(name, keys)
	if meant != "" {
		d.Report(at, fmt.Sprintf("%s has an unknown key %q", parent, name), "did you mean "+meant+"?")
		return meant
	}
	d.Report(at, fmt.Sprintf("%s has an unknown key%s", parent, shownKey(e)), d.unknownKeyFix(name, keys))
	return ""
}

func (d *Decoder) unknownKeyFix(name string, keys []string) string {
	beforeColon, _, hasColon := strings.Cut(name, ":")
	var sameName []string
	for _, path := range d.keyPaths {
		if path == name || strings.HasSuffix(path, "."+name) {
			sameName = append(sameName, path)
		}
	}
	switch {
	case strings.Contains(name, "\u00a0"):
		return "type plain spaces in place of its no-break spaces"
	case hasColon && slices.Contains(keys, beforeColon):
		return "put a space after " + beforeColon + ":"
	case len(sameName) == 1:
		return "check its indentation: there is a key " + sameName[0]
	}
	return "its keys are " + strings.Join(keys, ", ")
}

// Closest returns the candidate that word is most likely a slip for, or "".
func Closest(word string, candidates []string) string {
	if !plainKey.MatchString(word) {
		return ""
	}
	best, least := "", min(len(word)/3+1, 3)+1
	for _, candidate := range candidates {
		distance := levenshtein.ComputeDistance(fold(word), fold(candidate))
		if distance < least {
			best, least = candidate, distance
		}
	}
	return best
}

// fold makes minVersion, Min-Version and min_version the same.
func fold(word string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune("_- ", r) {
			return -1
		}
		return r
	}, strings.ToLower(word))
}
