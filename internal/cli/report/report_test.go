package report

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/migrate"
	"example.com/routegate/migrate/pin"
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

func TestAllLeavesNothingOut(t *testing.T) {
	r := Report{View: Verify, Result: migrate.Result{Verdict: finding.Failed}}
	for i := range 30 {
		addr := fmt.Sprintf("127.0.0.%d:5008", i)
		r.Publishers = append(r.Publishers, verify.Publisher{Addr: addr, State: verify.Outdated})
		r.Findings = append(r.Findings, finding.Finding{Level: finding.Fail, Subject: addr, Message: addr + " is old", Group: "are old"})
	}
	for format, want := range map[Format]int{Text: 60, Markdown: 60} {
		got := strings.Count(string(r.Render(format, Style{All: true})), ":5008")
		if got != want {
			t.Errorf("%s names %d publishers, want %d", format, got, want)
		}
	}
}

func TestAReportWithoutAViewRendersAndIsRecognised(t *testing.T) {
	for _, verdict := range []finding.Verdict{finding.Passed, finding.Failed, finding.Undecided} {
		for _, format := range Formats() {
			text := Report{Result: migrate.Result{Command: "new", Verdict: verdict}}.Render(format, Style{})
			if !Recognise(text[:min(len(text), OpeningBytes)]) {
				t.Errorf("not recognised:\n%s", text)
			}
		}
	}
	for _, text := range []string{"", "PASSWORD", "127.0.0.1\n", "version: 1\n", `{"version": 1}`, `{"schema": 1, "hosts": []}`, "# hosts\n"} {
		if Recognise([]byte(text)) {
			t.Errorf("%q is taken for a report", text)
		}
	}
}

func TestScriptsOfOneContractShareASeries(t *testing.T) {
	r := Report{Result: migrate.Result{Command: "pin", Scripts: []pin.Script{
		{Contract: "owner-delete", Nodes: []pin.Placement{{Loaded: true}, {}, {Loaded: true}}},
		{Contract: "owner-delete", Nodes: []pin.Placement{{}, {}, {Loaded: true}}},
	}}}
	text := string(r.Render(Prometheus, Style{}))
	const want = `routegate_script_missing_nodes{command="pin",plan="",contract="owner-delete"} 2`
	if !strings.Contains(text, want) || strings.Count(text, "owner-delete") != 1 {
		t.Errorf("want only %s in:\n%s", want, text)
	}
}

func TestTheLastLineFitsTheGate(t *testing.T) {
	open, closed := gate.State{Enabled: true}, gate.State{}
	for _, c := range []struct {
		view View
		gate migrate.Gate
		code finding.Code
		want string
	}{
		{Preflight, migrate.Gate{State: open}, "", "open already"},
		{Preflight, migrate.Gate{State: open, Pending: []string{"raise"}}, "", "`routegate apply`"},
		{Preflight, migrate.Gate{State: open, Promise: migrate.PromiseHolds}, finding.PublisherOutdated, "its guarantee holds"},
		{Preflight, migrate.Gate{State: open, Promise: migrate.PromiseBroken}, finding.PublisherOutdated, "does not hold"},
		{Apply, migrate.Gate{State: closed}, finding.GateUnconfirmed, "may have changed"},
		{Apply, migrate.Gate{State: open, Changed: true, Awaits: true}, finding.GateUnacknowledged, "not every publisher"},
		{Rollback, migrate.Gate{State: closed, Changed: true}, finding.FenceLeft, "fence may still be up"},
		{Rollback, migrate.Gate{State: open}, finding.GateOtherEnvironment, "The gate is open."},
	} {
		r := Report{View: c.view, Result: migrate.Result{Gate: &c.gate, GateUnconfirmed: c.code == finding.GateUnconfirmed, FenceLeft: c.code == finding.FenceLeft}}
		if c.code != "" {
			r.Findings = []finding.Finding{{Level: finding.Fail, Code: c.code}}
		}
		r.Verdict = finding.Judge(r.Findings)
		if !strings.Contains(nextStep(r), c.want) {
			t.Errorf("got %q, want %q in it", nextStep(r), c.want)
		}
	}
}
