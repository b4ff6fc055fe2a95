package plans

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/routegate/internal/mistake"
)

var durationTerm = regexp.MustCompile(`^((?:\d+\.?\d*|\.\d+)(?:e[+-]\d+)?) *(\pL+)(?:,? +(?:and +)?)?`)

// ParseDuration reads numbers with units, in any letter case: 90s, 1m30s, 1.5h,
// 2d, "5 min", "1 hour 30 minutes". Only 0 may go without a unit.
func ParseDuration(text string) (time.Duration, error) {
	rest := strings.ToLower(strings.TrimSpace(text))
	if strings.HasPrefix(rest, "-") {
		return 0, mistake.New("a duration cannot be negative", "write it like 90s, 5m or 2d")
	}
	if strings.Trim(rest, "0123456789.") == "" {
		number, err := strconv.ParseFloat(rest, 64)
		if err == nil && number == 0 {
			return 0, nil
		}
		if err == nil {
			return 0, mistake.New(fmt.Sprintf("%.20s has no unit, so it is ambiguous", rest), fmt.Sprintf("write %.20ss for seconds or %.20[1]sm for minutes", rest))
		}
	}
	var total time.Duration
	for {
		term := durationTerm.FindStringSubmatch(rest)
		if term == nil || unitOf(term[2]) == 0 {
			return 0, mistake.New("not a duration", "write it like 90s, 1m30s, 2h or 2d")
		}
		// Too many digits give infinity, which the next line refuses.
		number, _ := strconv.ParseFloat(term[1], 64)
		length := math.Round(number * float64(unitOf(term[2])))
		if length+float64(total) > float64(maxDuration) {
			return 0, mistake.New("the duration is longer than ten years", "write a shorter one")
		}
		total += time.Duration(length)
		rest = rest[len(term[0]):]
		if rest == "" {
			return total, nil
		}
	}
}

const (
	day = 24 * time.Hour
	// maxDuration leaves callers room to add and double durations without overflow.
	maxDuration = 3653 * day
)

// unitOf returns 0 for a word that is no unit.
func unitOf(word string) time.Duration {
	switch word {
	case "ns":
		return time.Nanosecond
	case "us", "µs", "μs":
		return time.Microsecond
	case "ms", "msec", "msecs", "millisecond", "milliseconds":
		return time.Millisecond
	case "s", "sec", "secs", "second", "seconds":
		return time.Second
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour
	case "d", "day", "days":
		return day
	case "w", "week", "weeks":
		return 7 * day
	}
	return 0
}

func parseTimeout(text string) (time.Duration, error) {
	timeout, err := ParseDuration(text)
	if err == nil && timeout == 0 {
		return 0, mistake.New("nothing can answer within 0s", "write a longer time, or remove the key for the default")
	}
	return timeout, err
}

var (
	clockPart      = regexp.MustCompile(`^(.+?)(?:T|,? +)(\d\d?:\d\d.*)$`)
	dateSeparators = regexp.MustCompile(`(?:(\d)(?:ST|ND|RD|TH))?[-/., ]+`)
	errNotDate     = mistake.New("not a date", "write it like 2027-02-01, or 2027-02-01T18:00:00Z with a time")
)

// parseDeadline returns the last instant that a date, with or without a time,
// covers. The zone is UTC unless the text gives an offset.
func parseDeadline(text string) (time.Time, error) {
	date, clock := strings.ToUpper(text), ""
	parts := clockPart.FindStringSubmatch(date)
	if parts != nil {
		date, clock = parts[1], strings.ReplaceAll(parts[2], " ", "")
	}
	days := readings(dateSeparators.ReplaceAllString(date, "$1 "),
		"2006 1 2", "20060102", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "2 1 2006", "1 2 2006")
	switch {
	case len(days) == 0:
		return time.Time{}, errNotDate
	case len(days) > 1:
		return time.Time{}, mistake.New(fmt.Sprintf("%.20s is ambiguous", date), "write "+days[0].Format(time.DateOnly)+" or "+days[1].Format(time.DateOnly))
	case clock == "":
		return days[0].Add(day - time.Nanosecond), nil
	}
	// Other zone names need an offset, as in Go's "+0100 CET": CST is three zones, and Go would read it as UTC.
	for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", "-0700MST", "UTC", "GMT"} {
		for _, layout := range []string{"15:04:05", "15:04", "3:04:05PM", "3:04PM"} {
			t, err := time.Parse(time.DateOnly+" "+layout+zone, days[0].Format(time.DateOnly)+" "+clock)
			if err == nil {
				return t.UTC(), nil
			}
		}
	}
	return time.Time{}, mistake.New("the time or its zone cannot be read", "write it like 2027-02-01T18:00:00Z, or with an offset such as +01:00")
}

// readings returns the distinct days that the layouts make of text.
func readings(text string, layouts ...string) []time.Time {
	var days []time.Time
	for _, layout := range layouts {
		t, err := time.Parse(layout, text)
		if err == nil && !slices.ContainsFunc(days, t.Equal) {
			days = append(days, t)
		}
	}
	return days
}
