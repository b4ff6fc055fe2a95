package prose

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Safe makes foreign text fit to show on one line: whatever is not printable,
// from an escape sequence to a bidirectional override, is spelled out.
func Safe(text string) string {
	var safe strings.Builder
	for i, r := range text {
		switch {
		case r == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)):
			fmt.Fprintf(&safe, `\x%02x`, text[i])
		case strconv.IsPrint(r):
			safe.WriteRune(r)
		default:
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}

// Clip is Safe, cut to a number of characters.
func Clip(text string, most int) string {
	runes := []rune(Safe(text[:min(len(text), utf8.UTFMax*(most+1))]))
	if len(runes) > most {
		return string(runes[:most-3]) + "..."
	}
	return string(runes)
}

// Word makes foreign text one word of a shell command.
func Word(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(Safe(text), "'", `'\''`) + "'"
}

var plainWord = regexp.MustCompile(`^[\w./:@%+,-]+$`)
