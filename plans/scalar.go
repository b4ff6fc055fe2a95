package plans

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/gate"
	"example.com/routegate/lua"
)

// scalar reads one kind of value. Its errors read "cause; fix", and do not
// repeat text that could be a misplaced secret.
type scalar struct {
	read func(text string) (reflect.Value, error)
	// What the schema can say about the value.
	pattern  string
	choices  []string
	min, max int
}

// scalars holds every kind that an as tag can name. Paths resolve against dir.
func scalars(dir string) map[string]scalar {
	asTyped := func(text string) (string, error) { return text, nil }
	probes := []ProbeType{ProbeGRPC, ProbeHTTP, ProbeHeartbeat}
	moments := []LifecycleWrites{OnUpgrade, AfterGate}
	return map[string]scalar{
		"text":     trimmed(asTyped),
		"argument": exact(asTyped),
		"sentence": exact(parseSentence),
		"path":     trimmed(func(text string) (string, error) { return resolvePath(dir, text) }),
		"prefix":   exact(func(text string) (string, error) { return text, cmp.Or(CheckPrefix(text), checkPrintable(text)) }),
		"version":  trimmed(parseVersion),

		"format":     matching(`^1$`, asTyped, "this routegate reads only format 1; write version: 1, or upgrade routegate for a newer plan"),
		"sha1":       matching(`^[0-9a-fA-F]{40}$`, lowerCase, "not 40 hex digits"),
		"commit":     matching(`^[0-9a-fA-F]{7,64}$`, lowerCase, "not a commit; write 7 to 64 hex digits, one commit a list item"),
		"variable":   matching(`^[A-Za-z_][A-Za-z0-9_]*$`, asTyped, "not the name of an environment variable; write the name alone, without $, and never the secret itself"),
		"json-field": matching(`^[^.]+(\.[^.]+)*$`, asTyped, "not a field name; join nested names with single dots, as in build.version"),
		"namespace":  matching(`^(\*|[A-Za-z0-9_-]+)$`, asTyped, `not one namespace; write a name, or "*" for all`),
		"job-prefix": matching(`^[^*\s]+$`, asTyped, "not the start of a job ID; write it without spaces or *, as in orchestrator"),

		"switch":           trimmed(parseSwitch),
		"contract":         oneOf(lua.Contracts(), lua.Contracts()),
		"probe":            oneOf(probes, probes),
		"lifecycle-writes": oneOf(moments, moments),
		"replicas":         oneOf([]string{"required", "optional"}, []bool{false, true}),
		"pod-address":      oneOf([]string{"host_ip", "pod_ip"}, []bool{false, true}),

		"count":    between(0, math.MaxInt32),
		"positive": between(1, math.MaxInt32),
		"port":     between(1, math.MaxUint16),

		"duration": trimmed(ParseDuration),
		"timeout":  trimmed(parseTimeout),
		"date":     trimmed(parseDeadline),

		"address":   trimmed(parseAddress),
		"host":      trimmed(parseHost),
		"host:port": trimmed(parseHostPort),
		"network":   trimmed(parseNetwork),
		"url-path":  trimmed(parseURLPath),
		"nomad-url": trimmed(parseNomadURL),
		"redis-url": trimmed(parsePlanURL),
	}
}

func exact[T any](parse func(string) (T, error)) scalar {
	return scalar{read: func(text string) (reflect.Value, error) {
		value, err := parse(text)
		return reflect.ValueOf(value), err
	}}
}

// trimmed reads one line of printable text, without the space around it.
func trimmed[T any](parse func(string) (T, error)) scalar {
	return exact(func(text string) (value T, err error) {
		text = strings.TrimSpace(text)
		if err := checkPrintable(text); err != nil {
			return value, err
		}
		return parse(text)
	})
}

func matching(pattern string, parse func(string) (string, error), complaint string) scalar {
	form := regexp.MustCompile(pattern)
	s := trimmed(func(text string) (string, error) {
		if !form.MatchString(text) {
			return "", errors.New(complaint)
		}
		return parse(text)
	})
	s.pattern = pattern
	return s
}

func oneOf[Name ~string, T any](names []Name, values []T) scalar {
	var choices []string
	for _, name := range names {
		choices = append(choices, string(name))
	}
	s := trimmed(func(text string) (value T, err error) {
		for i, choice := range choices {
			if fold(text) == fold(choice) {
				return values[i], nil
			}
		}
		return value, fmt.Errorf("not a known value; write %s", either(choices))
	})
	s.choices = choices
	return s
}

// either gives "a, b or c".
func either(words []string) string {
	last := len(words) - 1
	return strings.Join(words[:last], ", ") + " or " + words[last]
}

// grouped matches 10,000 and 10_000. A dot is left out: 1.000 could be one or a thousand.
var grouped = regexp.MustCompile(`^[1-9]\d{0,2}([,_]\d{3})+$`)

func between(least, most int) scalar {
	s := trimmed(func(text string) (int, error) {
		if grouped.MatchString(text) {
			text = strings.ReplaceAll(fold(text), ",", "")
		}
		n, err := strconv.Atoi(text)
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("not a whole number in range; write digits only, from %d to %d", least, most)
		}
		return n, nil
	})
	s.min, s.max = least, most
	return s
}

func checkPrintable(text string) error {
	if strings.Contains(text, "\ufffd") {
		return errors.New("not valid UTF-8; save the plan as UTF-8")
	}
	if strings.ContainsFunc(text, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }) {
		return errors.New("holds a line break or a control character; write one line of plain text")
	}
	return nil
}

func lowerCase(text string) (string, error) { return strings.ToLower(text), nil }

func parseVersion(text string) (string, error) {
	if err := gate.CheckVersion(text); err != nil {
		return "", fmt.Errorf("%w; write major.minor at least, such as 0.17 or v0.17.0, with no operator before it", err)
	}
	return text, nil
}

// parseSentence joins the lines of a block of prose.
func parseSentence(text string) (string, error) {
	text = strings.Join(strings.Fields(text), " ")
	return text, checkPrintable(text)
}

func parseSwitch(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "t", "yes", "y", "on", "1":
		return true, nil
	case "false", "f", "no", "n", "off", "0":
		return false, nil
	}
	return false, errors.New("neither true nor false; write one of the two")
}

func resolvePath(dir, path string) (string, error) {
	if strings.Contains(path, "-----BEGIN") {
		return "", errors.New("holds PEM data, not a path; save it as a file and name that")
	}
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("%w; write the path without ~", err)
		}
		return filepath.Join(home, rest), nil
	}
	if filepath.IsAbs(path) {
		return path, nil
	}
	return filepath.Join(dir, path), nil
}

// CheckPrefix refuses a key prefix that is empty or would take in routegate's
// own keys. A prefix is literal: it may hold glob characters.
func CheckPrefix(prefix string) error {
	if prefix == "" {
		return fmt.Errorf("an empty prefix would take every key for a route record; give the start of the records' keys, such as %q", catalog.DefaultPrefix)
	}
	if shared := min(len(prefix), len(gate.KeyPrefix)); prefix[:shared] == gate.KeyPrefix[:shared] {
		return fmt.Errorf("the prefix overlaps routegate's own keys, which start with %q; give more of the records' keys, such as %q", gate.KeyPrefix, catalog.DefaultPrefix)
	}
	return nil
}
