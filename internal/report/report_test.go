package report

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"example.com/routegate/internal/finding"
	"example.com/routegate/migrate"
	"example.com/routegate/verify"
)

func TestALargeFleetFitsOnAScreen(t *testing.T) {
	r := Report{View: Preflight, Result: migrate.Result{Command: "preflight", Verdict: finding.Failed, Gate: &migrate.Gate{}}}
	for i := range 3000 {
		addr, version := fmt.Sprintf("127.0.%d.%d:5008", i/250, i%250), "0.16.1"
		if i >= 2000 {
			version = fmt.Sprint("0.15.", i)
		}
		r.Publishers = append(r.Publishers, verify.Publisher{Addr: addr, State: verify.Outdated})
		r.Findings = append(r.Findings, finding.Finding{
			Level: finding.Fail, Code: finding.PublisherOutdated, Subject: addr, Note: "draining",
			Message: addr + " runs " + version, Group: "publishers run " + version, Hint: "Upgrade them.",
		})
	}
	finding.Sort(r.Findings)
	text := string(r.Render(Text, Style{Width: 80}))
	lines := strings.Split(strings.TrimSpace(text), "\n")
	for _, line := range lines {
		if utf8.RuneCountInString(line) > 80 {
			t.Errorf("too wide: %s", line)
		}
	}
	flat := strings.Join(strings.Fields(text), " ")
	if len(lines) > 24 || lines[0] != "FAIL  preflight" || lines[len(lines)-1] != "Not ready. The gate stays closed." ||
		!strings.Contains(flat, "2,000 publishers run 0.16.1: 127.0.0.0:5008 (draining),") ||
		!strings.Contains(flat, "and 1,995 more") || !strings.Contains(flat, "and 997 more like that") || strings.Count(flat, "Upgrade them.") != 1 {
		t.Errorf("got:\n%s", text)
	}
	if coloured := string(r.Render(Text, Style{Colour: true})); strings.Contains(text, "\x1b") || !strings.HasPrefix(coloured, "\x1b[1;31mFAIL") {
		t.Error("want colour only when it is asked for")
	}
}

func TestShareNeverRoundsToAllOrNone(t *testing.T) {
	for fraction, want := range map[float64]string{0: "0.0%", 1e-7: "under 0.1%", 0.27: "27.0%", 0.99999: "99.9%", 1: "100.0%"} {
		if got := share(fraction); got != want {
			t.Errorf("share(%v) = %s, want %s", fraction, got, want)
		}
	}
}
