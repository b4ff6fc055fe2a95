package cli

import (
	"strings"
	"testing"

	"example.com/routegate/internal/finding"
	"example.com/routegate/migrate"
	"example.com/routegate/verify"
)

func waitingOn(state verify.State) migrate.Result {
	return migrate.Result{
		Verdict: finding.Failed, Findings: []finding.Finding{{Message: "not ready"}},
		Publishers: []verify.Publisher{{Addr: "127.0.1.1:5008", Version: "0.16.1", State: state, Reports: true}},
	}
}

func TestAPipeGetsALineOnlyWhenTheFleetChanges(t *testing.T) {
	var out strings.Builder
	p := &progress{out: &out, lineGap: firstLineGap}
	for _, state := range []verify.State{verify.Outdated, verify.Outdated, verify.Current, verify.Current} {
		p.waiting(waitingOn(state))
	}
	p.clear()
	want := "Waiting: 0 of 1 current; 1 on 0.16.1 (outdated); old hosts have 0 routes left; not ready\n" +
		"Waiting: 1 of 1 current; 1 on 0.16.1; not ready\n"
	if out.String() != want {
		t.Errorf("got:\n%s", &out)
	}
}

func TestATerminalErasesEachPictureWhole(t *testing.T) {
	var out strings.Builder
	p := &progress{out: &out, width: 80}
	p.waiting(waitingOn(verify.Outdated))
	p.waiting(waitingOn(verify.Current))
	p.clear()
	down, up := strings.Count(out.String(), "\n"), strings.Count(out.String(), "\x1b[A\r\x1b[K")
	if down == 0 || up != down || !strings.HasSuffix(out.String(), "\x1b[K") {
		t.Errorf("%d lines down, and %d erased: %q", down, up, &out)
	}
}
