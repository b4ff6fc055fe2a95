package plans

import (
	"testing"
	"time"
)

func TestParseDuration(t *testing.T) {
	for want, texts := range map[time.Duration][]string{
		0:                      {"0", "0.0", "0s"},
		500 * time.Millisecond: {"500ms", "0.5s", ".5 sec"},
		90 * time.Second:       {"90s", "1m30s", "1m 30s", "1.5m", " 90 Seconds ", "1 minute, 30 seconds", "1 min and 30 secs"},
		time.Hour:              {"1H", "1 hour", "60 mins", "1hr"},
		14 * 24 * time.Hour:    {"14d", "2 weeks", "13d24h"},
	} {
		for _, text := range texts {
			if got, err := ParseDuration(text); got != want || err != nil {
				t.Errorf("ParseDuration(%q) = %v, %v; want %v", text, got, err, want)
			}
		}
	}
	for want, texts := range map[string][]string{
		"ambiguous":      {"90", "1.5"},
		"negative":       {"-1s", "-5"},
		"not a duration": {"", ".", "s", "1m30", "1m-30s", "1,5h", "1 month", "00:05", "1e3s", "inf", "soon"},
		"ten years":      {"9999999999999999999999h", "3000d3000d"},
	} {
		for _, text := range texts {
			_, err := ParseDuration(text)
			wantError(t, err, want)
		}
	}
}

func TestParseDeadline(t *testing.T) {
	for want, texts := range map[string][]string{
		"2027-02-01T23:59:59.999999999Z": {
			"2027-02-01", "2027-2-1", "2027/02/01", "2027.02.01", "20270201", "1 Feb 2027", "01-FEB-2027", "1. february 2027",
			"Feb 1, 2027", "February 1st, 2027",
		},
		"2027-02-13T23:59:59.999999999Z": {"13/02/2027", "2/13/2027", "13.02.2027"},
		"2027-10-10T23:59:59.999999999Z": {"10/10/2027", "10 Oct 2027"},
		"2027-08-01T18:00:00Z": {
			"2027-08-01T18:00:00Z", "2027-08-01t18:00:00.000z", "2027-08-01 18:00", "2027-08-01 18:00:00 UTC", "2027-08-01T20:00+02:00",
			"2027-08-01 13:00:00 -0500", "1 August 2027, 6:00 pm",
		},
	} {
		for _, text := range texts {
			if got, err := parseDeadline(text); got.Format(time.RFC3339Nano) != want || err != nil {
				t.Errorf("parseDeadline(%q) = %v, %v; want %s", text, got, err, want)
			}
		}
	}
	for want, texts := range map[string][]string{
		"ambiguous":        {"01/02/2027", "1.2.2027", "01-02-2027 18:00"},
		"not a date":       {"2027-02-30", "2027-02", "27-02-01", "1/2/27", "never", "7d", "1801440000"},
		"time or its zone": {"2027-02-01 18:00 CST", "2027-02-01T25:00"},
	} {
		for _, text := range texts {
			_, err := parseDeadline(text)
			wantError(t, err, want)
		}
	}
}
