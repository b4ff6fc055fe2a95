package prose

import (
	"cmp"
	"strings"
)

// Compare orders names as people do, with node-9 before node-10. Only equal texts compare equal.
func Compare(a, b string) int {
	for a != "" && b != "" {
		// Compare two whole numbers, of which the longer is the larger, or else one byte of each.
		x, y := leadingDigits(a), leadingDigits(b)
		if x == 0 || y == 0 {
			x, y = 1, 1
		}
		order := cmp.Or(x-y, strings.Compare(a[:x], b[:y]))
		if order != 0 {
			return order
		}
		a, b = a[x:], b[y:]
	}
	return len(a) - len(b)
}

func leadingDigits(text string) int {
	n := 0
	for n < len(text) && '0' <= text[n] && text[n] <= '9' {
		n++
	}
	return n
}
