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
	// encoding/json lets through DEL, C1 controls and bidirectional overrides, which terminals act on.
	escaped := make([]byte, 0, plain.Len())
	for _, c := range plain.String() {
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
