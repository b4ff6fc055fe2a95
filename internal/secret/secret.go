// Package secret keeps passwords and tokens out of output.
package secret

import (
	"regexp"
	"strings"
)

const mask = "[redacted]"

// Value is a password or token. It prints as a mask; convert it to a string
// only to send it to the server that it is meant for.
type Value string

func (Value) String() string   { return mask }
func (Value) GoString() string { return mask }

// MarshalText masks the value in JSON and YAML.
func (Value) MarshalText() ([]byte, error) { return []byte(mask), nil }

// Clean makes a secret of the text of a file or a variable. It drops what editors
// and echo add: a byte order mark, and line endings at the end. Spaces stay, since
// a password may have them.
func Clean(text string) Value {
	return Value(strings.TrimRight(strings.TrimPrefix(text, "\ufeff"), "\r\n"))
}

// credentials finds what a library may have sent, or been given, without routegate seeing it:
// an Authorization header, and the user part of a URL.
var credentials = regexp.MustCompile(`\b((?:Bearer|Basic) )[\w.~+/=-]+|(://)[^\s/]*(@)`)

// Scrub masks the secrets in text that a server or another program wrote.
// Call it before cutting the text short, or half a secret may survive.
func Scrub(text string, secrets ...Value) string {
	for _, s := range secrets {
		if s != "" {
			text = strings.ReplaceAll(text, string(s), mask)
		}
	}
	if !strings.ContainsAny(text, " @") {
		return text
	}
	return credentials.ReplaceAllString(text, "${1}${2}"+mask+"${3}")
}
