package fence

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// globSpecials have a meaning in a key pattern unless a backslash precedes them.
const globSpecials = `*?[]\`

// otherKeys returns patterns that match exactly the keys that pattern matches and that do not start
// with prefix. For the pattern "a*" and the prefix "ab:" they are a, a[^b]*, ab and ab[^:]*.
func otherKeys(pattern, prefix string) ([]string, error) {
	head, rest := literalHead(pattern)
	var others []string
	switch {
	case !reachesRoutes(pattern, prefix):
		others = []string{pattern}
	case strings.HasPrefix(head, prefix):
		return nil, nil
	case rest == "*":
		for i := len(head); i < len(prefix); i++ {
			shared := escape(prefix[:i])
			others = append(others, shared, shared+"[^"+escape(prefix[i:i+1])+"]*")
		}
	default:
		return nil, fmt.Errorf("its key pattern ~%s can match both route keys and others, and cannot be split exactly", pattern)
	}
	for _, other := range others {
		if !fitsSelector(other) {
			return nil, fmt.Errorf("the fence needs the key pattern %q, which Redis cannot save in a selector", other)
		}
	}
	return others, nil
}

// fitsSelector reports whether a pattern in a selector reads back the same from an ACL file.
func fitsSelector(pattern string) bool {
	breaksWord := func(r rune) bool { return r == '"' || r == '\'' || r == ' ' || unicode.IsControl(r) }
	return utf8.ValidString(pattern) && !strings.ContainsFunc(pattern, breaksWord) && !strings.HasSuffix(pattern, ")")
}

// sampleRoute returns a route key that pattern matches, if the pattern is a literal and a final *.
func sampleRoute(pattern, prefix string) (key string, ok bool) {
	head, rest := literalHead(pattern)
	if rest != "*" || !reachesRoutes(pattern, prefix) {
		return "", false
	}
	// One of the two starts with the other, so the greater is the longer.
	return max(head, prefix) + "sample", true
}

func escape(literal string) string {
	var pattern strings.Builder
	for _, c := range []byte(literal) {
		if strings.IndexByte(globSpecials, c) >= 0 {
			pattern.WriteByte('\\')
		}
		pattern.WriteByte(c)
	}
	return pattern.String()
}

// literalHead splits a pattern at its first wildcard, and takes the escapes out of the head.
func literalHead(pattern string) (head, rest string) {
	var literal []byte
	for pattern != "" && !strings.ContainsAny(pattern[:1], "*?[") {
		var c byte
		c, pattern = cutLiteral(pattern)
		literal = append(literal, c)
	}
	return string(literal), pattern
}

func cutLiteral(pattern string) (c byte, rest string) {
	if pattern[0] == '\\' && len(pattern) > 1 {
		return pattern[1], pattern[2:]
	}
	return pattern[0], pattern[1:]
}

// reachesRoutes reports whether pattern can match a key that starts with prefix.
func reachesRoutes(pattern, prefix string) bool {
	for _, c := range []byte(prefix) {
		matched := false
		switch {
		case pattern == "":
		case pattern[0] == '*':
			return true
		case pattern[0] == '?':
			matched, pattern = true, pattern[1:]
		case pattern[0] == '[':
			matched, pattern = matchClass(pattern[1:], c)
		default:
			var literal byte
			literal, pattern = cutLiteral(pattern)
			matched = literal == c
		}
		if !matched {
			return false
		}
	}
	return true
}

// matchClass reads what follows a [ as Redis does, and reports whether the class takes c.
func matchClass(class string, c byte) (matched bool, rest string) {
	class, negated := strings.CutPrefix(class, "^")
	for class != "" && class[0] != ']' {
		var low, high byte
		isRange := class[0] != '\\' && len(class) >= 3 && class[1] == '-'
		if isRange {
			low, high, class = min(class[0], class[2]), max(class[0], class[2]), class[3:]
		} else {
			low, class = cutLiteral(class)
			high = low
		}
		if low <= c && c <= high {
			matched = true
		}
	}
	return matched != negated, strings.TrimPrefix(class, "]")
}
