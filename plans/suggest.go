package plans

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"
)

var plainKey = regexp.MustCompile(`^[A-Za-z][\w. -]{0,39}$`)

// shownKey quotes a key after a space, unless it may be part of a secret, as
// are both odd keys of {password:one,two}.
func shownKey(e entry) string {
	if e.value.Tag == "!!null" && e.value.Value == "" || !plainKey.MatchString(e.key.Value) {
		return ""
	}
	return fmt.Sprintf(" %q", e.key.Value)
}

// unknownKey reports a key that is not among keys, and returns the one meant, or "".
func (d *decoder) unknownKey(e entry, keys []string, parent *place) string {
	at, name := placeOf(e.key, ""), e.key.Value
	if slices.Contains(keys, name+"_env") {
		d.report(at, parent.child(name)+" would keep a secret in the plan",
			fmt.Sprintf("name an environment variable with %s_env, or a file with %s_file", name, name))
		return ""
	}
	message := fmt.Sprintf("%s has an unknown key%s", parent, shownKey(e))
	if meant := closest(name, keys); meant != "" {
		d.report(at, fmt.Sprintf("%s has an unknown key %q", parent, name), "did you mean "+meant+"?")
		return meant
	}
	if strings.Contains(name, "\u00a0") {
		d.report(at, message, "type plain spaces in place of its no-break spaces")
	} else if before, _, joined := strings.Cut(name, ":"); joined && slices.Contains(keys, before) {
		d.report(at, message, "put a space after "+before+":")
	} else if home := homeOf(name); home != "" {
		d.report(at, message, "check its indentation: there is a key "+home)
	} else {
		d.report(at, message, "its keys are "+strings.Join(keys, ", "))
	}
	return ""
}

// homeOf returns the path of the only key of that name, or "".
func homeOf(name string) string {
	home := ""
	for _, path := range allKeyPaths() {
		if path == name || strings.HasSuffix(path, "."+name) {
			if home != "" {
				return ""
			}
			home = path
		}
	}
	return home
}

var allKeyPaths = sync.OnceValue(func() []string { return keyPaths(reflect.TypeFor[document](), "") })

// closest returns the candidate that word is most likely a slip for, or "".
func closest(word string, candidates []string) string {
	if !plainKey.MatchString(word) {
		return ""
	}
	best, least := "", min(len(word)/3+1, 3)+1
	for _, candidate := range candidates {
		if distance := levenshtein.ComputeDistance(fold(word), fold(candidate)); distance < least {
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
