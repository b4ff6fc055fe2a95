package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"unicode/utf16"
)

func renderJSON(r Report, indent string) []byte {
	var plain bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(r); err != nil {
		panic(err) // every value in a result was decoded from JSON or computed here
	}
	return printableJSON(plain.String())
}

// printableJSON escapes what encoding/json lets through and terminals act on: DEL, C1 controls and bidirectional overrides.
func printableJSON(text string) []byte {
	escaped := make([]byte, 0, len(text))
	for _, c := range text {
		switch {
		case c < 0x7f:
			escaped = append(escaped, byte(c))
		case strconv.IsPrint(c):
			escaped = append(escaped, string(c)...)
		default:
			for _, unit := range utf16.AppendRune(nil, c) {
				escaped = fmt.Appendf(escaped, `\u%04x`, unit)
			}
		}
	}
	return escaped
}
