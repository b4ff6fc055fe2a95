// Package prose words numbers and times for people.
package prose

import (
	"fmt"
	"strconv"
	"time"
)

// Number groups digits by thousands.
func Number(n int) string {
	text := strconv.Itoa(n)
	for i := len(text) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// Count gives "1 node" or "1,200 nodes".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Span gives a duration in its two largest units, rounded up: "23h41m".
func Span(d time.Duration) string {
	seconds := int64((d + time.Second - 1) / time.Second)
	pair := func(large int64, largeUnit string, small int64, smallUnit string) string {
		if small == 0 {
			return fmt.Sprint(large, largeUnit)
		}
		return fmt.Sprint(large, largeUnit, small, smallUnit)
	}
	minutes := (seconds + 59) / 60
	hours := (minutes + 59) / 60
	switch {
	case seconds < 60:
		return fmt.Sprint(seconds, "s")
	case seconds < 3600:
		return pair(seconds/60, "m", seconds%60, "s")
	case minutes < 48*60:
		return pair(minutes/60, "h", minutes%60, "m")
	default:
		return pair(hours/24, "d", hours%24, "h")
	}
}
